"""Tokenizing a batch of texts directly to integer codes, without creating a string per token.

It takes 10 ms for 6,709 headlines, against 48 ms for the tokenizer followed by `encode_token`.

Most characters have the same category (space, letter or punctuation) in every context. It is found
by probing the word tokenizer, and cached. A text that contains any other character, and every text
at character or subword level, is split by the tokenizer itself before the kernel reads it.
"""

import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from textgen.classify.linear.jit import Kernel
from textgen.classify.preprocessing import TextPreprocessor
from textgen.parallel import map_in_threads
from textgen.text.chunks import batch_texts
from textgen.text.tokenizers import BasicTokenizer, is_word_token

# The code of an empty token. One at each end of a text lets an n-gram record its position there.
BOUNDARY_CODE = 2

_BATCH_CHARACTERS = 50_000  # small enough for a batch's n-grams to stay in the CPU cache

# Character categories.
_UNCLASSIFIED, _SPACE, _LETTER, _PUNCTUATION, _CONTEXT_DEPENDENT = range(5)
# Token kinds. A token has the kind of its first character that is not whitespace.
_BLANK_TOKEN, _NON_WORD_TOKEN, _WORD_TOKEN = range(3)

_SEPARATOR = "\ud800"  # a lone surrogate, which no normalized text contains
_SEPARATOR_CODE_POINT = ord(_SEPARATOR)
_APOSTROPHE_CODE_POINT = ord("'")
_SPACE_CHAR_CODE = ord(" ") + 1
_CRC_MASK = 0xFFFFFFFF  # the initial value and the final XOR of CRC-32
_CRC_TABLE = np.array([zlib.crc32(bytes([byte]), _CRC_MASK) ^ _CRC_MASK for byte in range(256)])

# Caches indexed by code point, which `_classify_character` fills on demand.
_categories = np.zeros(sys.maxunicode + 1, np.uint8)
_token_kinds = np.zeros(sys.maxunicode + 1, np.uint8)
_utf8_bytes = np.zeros(sys.maxunicode + 1, np.uint32)  # packed with the first byte lowest
_categories[_SEPARATOR_CODE_POINT] = _SPACE


class EncodedBatch(NamedTuple):
    """The codes of a batch of texts, concatenated. A text without tokens has no codes.

    Attributes:
        token_codes: `encode_token` of each token, with `BOUNDARY_CODE` around each text.
        char_codes: 1 + each code point of the tokens, with a space before and after each token.
        offsets: Of shape (texts + 1, 2): where each text starts in those two arrays.
    """

    token_codes: np.ndarray
    char_codes: np.ndarray
    offsets: np.ndarray


def encode_token(token: str) -> int:
    """Return the code of `token`, which is odd for a word. Saved models depend on this formula."""
    return 2 * zlib.crc32(token.encode(errors="replace")) + 2 + is_word_token(token.lstrip())


def map_encoded_batches[Result](
    function: Callable[[EncodedBatch], Result],
    texts: Sequence[str],
    preprocessor: TextPreprocessor,
    with_char_codes: bool,
) -> Iterator[Result]:
    """Encode `texts` in batches, in a thread pool, and yield `function(batch)` for each in order.

    Args:
        function: Runs in the same thread as the encoding, while the batch is in the CPU cache.
        texts: Raw texts.
        preprocessor: Defines the tokens.
        with_char_codes: If False, `EncodedBatch.char_codes` is empty.
    """

    def process_batch(batch: list[str]) -> Result:
        return function(_encode_batch(batch, preprocessor, with_char_codes))

    return map_in_threads(process_batch, list(batch_texts(texts, _BATCH_CHARACTERS)))


def _encode_batch(
    texts: Sequence[str], preprocessor: TextPreprocessor, with_char_codes: bool
) -> EncodedBatch:
    def pretokenize(text: str) -> str:
        """The leading separator tells the kernel to split this text only at separators."""
        return _SEPARATOR + _SEPARATOR.join(preprocessor.tokenize(text))

    is_word_level = isinstance(preprocessor.tokenizer, BasicTokenizer)
    prepared_texts = list(map(preprocessor.standardiser if is_word_level else pretokenize, texts))
    code_points, text_offsets = _concatenate_texts(prepared_texts, is_word_level)
    categories = _get_categories(code_points)
    if is_word_level and len(positions := np.flatnonzero(categories == _CONTEXT_DEPENDENT)):
        text_indices = text_offsets.searchsorted(positions, "right") - 1
        for index in set(text_indices.tolist()):
            prepared_texts[index] = pretokenize(texts[index])
        code_points, text_offsets = _concatenate_texts(prepared_texts, is_word_level)
        _get_categories(code_points)  # caches any character that the tokenizer introduced

    token_codes = np.empty(len(code_points) + len(texts), np.uint64)
    char_codes = np.empty(2 * len(code_points) if with_char_codes else 0, np.uint64)
    offsets = np.zeros((len(texts) + 1, 2), np.int64)
    lookup_tables = _categories, _token_kinds, _utf8_bytes, _CRC_TABLE
    _scan_tokens(code_points, text_offsets, *lookup_tables, token_codes, char_codes, offsets)
    token_count, char_count = offsets[-1]
    # The copies release the unused capacity, because training keeps every batch.
    return EncodedBatch(token_codes[:token_count].copy(), char_codes[:char_count].copy(), offsets)


def _concatenate_texts(texts: list[str], is_word_level: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the code points of `texts`, each followed by a separator, and each text's offset."""
    joined_text = _SEPARATOR.join([*texts, ""])
    if is_word_level:
        joined_text = joined_text.replace("’", "'")  # as the word tokenizer does
    code_points = np.frombuffer(joined_text.encode("utf-32-le", "surrogatepass"), np.uint32)
    separator_counts = np.arange(len(texts) + 1)
    return code_points, np.cumsum([0, *map(len, texts)]) + separator_counts


def _get_categories(code_points: np.ndarray) -> np.ndarray:
    """Return the category of each of `code_points`, after caching those that are new."""
    categories = _categories.take(code_points)
    if categories.all():  # none is _UNCLASSIFIED
        return categories
    for code_point in np.flatnonzero(np.bincount(code_points[categories == _UNCLASSIFIED])):
        _classify_character(chr(code_point))
    return _categories.take(code_points)


def _classify_character(character: str) -> None:
    code_point = ord(character)
    _utf8_bytes[code_point] = int.from_bytes(character.encode(errors="replace"), "little")
    if character.isspace():
        _token_kinds[code_point] = _BLANK_TOKEN
    else:
        _token_kinds[code_point] = _WORD_TOKEN if is_word_token(character) else _NON_WORD_TOKEN
    # Written last, because it tells other threads that this code point is cached.
    _categories[code_point] = _probe_category(character)


def _probe_category(character: str) -> int:
    if character in " \t\n\xa0":
        return _SPACE
    tokenize = BasicTokenizer().tokenize
    if character.isprintable() and tokenize(f"!{character}!") == ["!", character, "!"]:
        probe = f"a{character}{character}a"
        token_count = len(tokenize(probe))
        if token_count == 1:
            return _LETTER
        if token_count == len(probe):
            return _PUNCTUATION
    return _CONTEXT_DEPENDENT


@Kernel
def _scan_tokens(
    code_points: np.ndarray,
    text_offsets: np.ndarray,
    categories: np.ndarray,
    token_kinds: np.ndarray,
    utf8_bytes: np.ndarray,
    crc_table: np.ndarray,
    token_codes: np.ndarray,
    char_codes: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Fill `token_codes`, `char_codes` and `offsets`, which are the fields of `EncodedBatch`."""
    token_count = 0
    char_count = 0
    with_char_codes = len(char_codes) > 0
    for text_index in range(len(text_offsets) - 1):
        is_pretokenized = code_points[text_offsets[text_index]] == _SEPARATOR_CODE_POINT
        has_tokens = False
        previous_category = _SPACE
        crc = _CRC_MASK
        token_kind = _BLANK_TOKEN
        for position in range(text_offsets[text_index], text_offsets[text_index + 1]):
            code_point = np.int64(code_points[position])
            category = int(categories[code_point])
            if is_pretokenized and code_point != _SEPARATOR_CODE_POINT:
                category = _LETTER
            elif code_point == _APOSTROPHE_CODE_POINT and previous_category == _LETTER:
                is_inside_word = categories[code_points[position + 1]] == _LETTER
                category = _LETTER if is_inside_word else _PUNCTUATION

            # Emit the previous token if it has ended.
            if previous_category == _PUNCTUATION or (
                previous_category == _LETTER and category != _LETTER
            ):
                token_codes[token_count] = 2 * (crc ^ _CRC_MASK) + 2 + (token_kind == _WORD_TOKEN)
                token_count += 1
                crc = _CRC_MASK
                token_kind = _BLANK_TOKEN
                if with_char_codes:
                    char_codes[char_count] = _SPACE_CHAR_CODE
                    char_count += 1
            previous_category = category
            if category == _SPACE:
                continue

            if not has_tokens:
                has_tokens = True
                token_codes[token_count] = BOUNDARY_CODE
                token_count += 1
                if with_char_codes:
                    char_codes[char_count] = _SPACE_CHAR_CODE
                    char_count += 1

            # Append this character to the current token.
            if with_char_codes:
                char_codes[char_count] = code_point + 1
                char_count += 1
            if token_kind == _BLANK_TOKEN:
                token_kind = int(token_kinds[code_point])
            remaining_bytes = np.int64(utf8_bytes[code_point])
            while True:
                crc = crc_table[(crc ^ remaining_bytes) & 0xFF] ^ (crc >> 8)
                remaining_bytes >>= 8
                if not remaining_bytes:
                    break

        if has_tokens:
            token_codes[token_count] = BOUNDARY_CODE
            token_count += 1
        offsets[text_index + 1, 0] = token_count
        offsets[text_index + 1, 1] = char_count
