"""Conversion between text and token ids, and per-token features that constraints look up."""

import re
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textgen.data.token_sequence import concatenate_ranges
from textgen.generation.profile import CorpusProfile
from textgen.text.encoding import sanitize_text
from textgen.text.patterns import CLOSING_PUNCTUATION, SENTENCE_TERMINATORS, WORD_SEPARATOR_PATTERN
from textgen.text.tokenizers import Tokenizer, WordTokenizer, is_word_token
from textgen.text.vocabulary import NEWLINE_ID, UNKNOWN_ID, Vocabulary

_SEPARATOR = "\0"  # joins all tokens, so that one regex call processes the whole vocabulary
_NON_LETTERS = re.compile(r"[^\w\0]+|_")
_NON_WORD_CHARACTER = re.compile(WORD_SEPARATOR_PATTERN)


class EncodedText(NamedTuple):
    """A text and its tokens."""

    text: str  # exactly as it was given
    token_ids: np.ndarray
    unknown_tokens: list[str]  # those that are not in the vocabulary, without duplicates


class RaggedArray:
    """A variable-length row of integers for each token.

    Args:
        values: All rows, concatenated.
        lengths: The length of each row, with shape (vocab_size,).
    """

    def __init__(self, values: np.ndarray, lengths: np.ndarray) -> None:
        self.values = values
        self.lengths = lengths
        self.offsets = lengths.cumsum() - lengths

    @classmethod
    def from_code_points(cls, texts: Sequence[str]) -> RaggedArray:
        """Return an array with a row of Unicode code points for each of `texts`."""
        code_points = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return cls(code_points.astype(np.uint64), lengths)

    def __getitem__(self, token_ids: np.ndarray) -> np.ndarray:
        """Return the rows of `token_ids`, concatenated."""
        return self.values[concatenate_ranges(self.offsets[token_ids], self.lengths[token_ids])]

    @cached_property
    def padded_columns(self) -> np.ndarray:
        """The rows, padded with zeros and transposed, with shape (max_length, vocab_size)."""
        positions = np.arange(max(1, self.lengths.max()))[:, None]
        values_and_zero = np.append(self.values, np.uint64(0))
        return values_and_zero[np.where(positions < self.lengths, self.offsets + positions, -1)]


class TokenTable:
    """Encodes and decodes text, and holds features of each token as arrays indexed by token id.

    Args:
        tokenizer: The model's tokenizer.
        vocabulary: The model's vocabulary.
        profile: The properties of the model's training text.
    """

    def __init__(
        self, tokenizer: Tokenizer, vocabulary: Vocabulary, profile: CorpusProfile
    ) -> None:
        self.tokenizer = tokenizer
        self.vocabulary = vocabulary
        self.profile = profile
        self.tokens = vocabulary.tokens
        self.vocab_size = len(vocabulary)
        # Otherwise a word spans several tokens, and only the token after it shows that it is over.
        self.has_whole_word_tokens = profile.is_word_level or not profile.has_word_spaces

    def encode(self, text: str) -> EncodedText:
        """Encode `text`. An unknown token is replaced by a known variant, such as in lower case."""
        # Word and subword tokens include the space before them, so a trailing space is not encoded.
        visible_text = text if self.profile.level == "char" else text.rstrip(" ")
        tokens = self.tokenizer.tokenize(sanitize_text(visible_text))
        token_ids = self.vocabulary.encode([self._find_known_variant(token) for token in tokens])
        unknown_tokens = dict.fromkeys(
            self.tokenizer.detokenize([tokens[index]]).strip()
            for index in np.flatnonzero(token_ids == UNKNOWN_ID)
        )
        return EncodedText(text, token_ids, [token for token in unknown_tokens if token])

    def encode_exactly(self, text: str) -> list[int] | None:
        """Return token ids that decode to exactly `text`, or None if there are none."""
        token_ids: list[int] = self.vocabulary.encode(self.tokenizer.tokenize(text)).tolist()
        if UNKNOWN_ID not in token_ids:
            return token_ids
        if self.profile.level == "subword":  # the tokenizer's pieces never occurred in training
            return self._find_shortest_segmentation(text)
        return None

    def decode(self, token_ids: Sequence[int], prefix: EncodedText) -> str:
        """Return the text that `token_ids` add after `prefix`."""
        previous_id = prefix.token_ids[-1] if len(prefix.token_ids) else NEWLINE_ID
        tokens = map(self.tokens.__getitem__, token_ids)
        text = self.tokenizer.detokenize(tokens, self.tokens[previous_id])
        return text.removeprefix(" ") if prefix.text.endswith(" ") else text

    def append_tokens(self, prefix: EncodedText, token_ids: Sequence[int]) -> EncodedText:
        """Return `prefix` followed by `token_ids`."""
        text = prefix.text + self.decode(token_ids, prefix)
        all_token_ids = np.concatenate([prefix.token_ids, token_ids]).astype(np.int64)
        return EncodedText(text, all_token_ids, prefix.unknown_tokens)

    def build_mask(self, flags: Iterable[object]) -> np.ndarray:
        """Return the truth value of each of `flags`, as an array of shape (vocab_size,)."""
        return np.fromiter(map(bool, flags), bool, self.vocab_size)

    def mark_word_starts(self, token_ids: np.ndarray) -> np.ndarray:
        """Return whether each of `token_ids`, which start a line, is the first of a word."""
        if self.has_whole_word_tokens:
            return self.has_letters[token_ids]
        at_word_boundary = np.append(1, self.ends_word[token_ids[:-1]])[: len(token_ids)]
        return self.starts_word[at_word_boundary, token_ids]

    @cached_property
    def token_texts(self) -> list[str]:
        """The text of each token at the start of a line."""
        if self.tokenizer.name != WordTokenizer.name:
            return self.tokens
        return [
            token if is_word_token(token) else token.removesuffix(WordTokenizer.JOINER)
            for token in self.tokens
        ]

    @cached_property
    def letters(self) -> RaggedArray:
        """The code points of each token's letters and digits, case-folded."""
        all_letters = _NON_LETTERS.sub("", _SEPARATOR.join(self.token_texts).casefold())
        return RaggedArray.from_code_points(all_letters.split(_SEPARATOR))

    @cached_property
    def has_letters(self) -> np.ndarray:
        """Whether each token contains a letter or a digit."""
        return self.letters.lengths > 0

    @cached_property
    def starts_word(self) -> np.ndarray:
        """Whether a token starts a word, indexed by `[at_word_boundary, token_id]`.

        `at_word_boundary` is the previous token's `ends_word`. The shape is (2, vocab_size).
        """
        if self.has_whole_word_tokens:
            return np.stack([self.has_letters, self.has_letters])
        has_leading_separator = self.build_mask(map(_NON_WORD_CHARACTER.match, self.token_texts))
        return np.stack([self.has_letters & has_leading_separator, self.has_letters])

    @cached_property
    def ends_word(self) -> np.ndarray:
        """1 for each token that a word cannot continue past, else 0, for use as an index."""
        if self.has_whole_word_tokens:
            return np.ones(self.vocab_size, np.int64)
        last_characters = (text[-1:] or " " for text in self.token_texts)
        return self.build_mask(map(_NON_WORD_CHARACTER.match, last_characters)).astype(int)

    @cached_property
    def is_terminator(self) -> np.ndarray:
        """Whether each token ends a line or a sentence."""
        terminators = ("\n", *SENTENCE_TERMINATORS)
        return self.build_mask(
            text.lstrip(" ").startswith(terminators) for text in self.token_texts
        )

    @cached_property
    def closing_token_ids(self) -> np.ndarray:
        """The tokens that end a line or a sentence, or that close a quotation or a bracket."""
        closing_marks = tuple(CLOSING_PUNCTUATION)
        is_closing = self.build_mask(text.startswith(closing_marks) for text in self.token_texts)
        return np.flatnonzero((self.is_terminator | is_closing) & ~self.has_letters)

    @cached_property
    def symbols(self) -> RaggedArray:
        """Each token's n-gram symbols: a case-folded hash at word level, else its code points."""
        if not self.profile.is_word_level:
            return RaggedArray.from_code_points(self.tokens)
        words = (self.tokens[token_id] for token_id in np.flatnonzero(self.has_letters).tolist())
        hashes = np.array([zlib.crc32(word.casefold().encode()) for word in words], np.uint64)
        return RaggedArray(hashes, self.has_letters.astype(np.int64))

    def _find_known_variant(self, token: str) -> str:
        if token in self.vocabulary:
            return token
        variants = [
            token.replace("’", "'"),
            token.replace("'", "’"),
            token.lower(),
            token.capitalize(),
            token.upper(),
        ]
        if not is_word_token(token):
            variants += [token + WordTokenizer.JOINER, token.removesuffix(WordTokenizer.JOINER)]
        return next((variant for variant in variants if variant in self.vocabulary), token)

    def _find_shortest_segmentation(self, text: str) -> list[int] | None:
        shortest_by_end: dict[int, list[int]] = {0: []}
        for end in range(1, len(text) + 1):
            segmentations = [
                [*token_ids, last_id]
                for start, token_ids in shortest_by_end.items()
                if (last_id := self.vocabulary.token_to_id.get(text[start:end]))
            ]
            if segmentations:
                shortest_by_end[end] = min(segmentations, key=len)
        return shortest_by_end.get(len(text))
