"""Detecting copies of the training text without storing the text.

Each short n-gram of the text sets one bit, selected by its hash. A longer span counts as a copy if
the bits of all its n-grams are set. A copy is therefore never missed, its minimum length can be
chosen after training, and false positives need many consecutive collisions.

Symbol n-grams (see `CorpusProfile`) depend on the token level. Word n-grams do not: they are three
words and the first letter of the next, so that a copy can be rejected before its last word is
partly generated. Short lines are likewise hashed up to the first letter of their last word.

The hashes are saved in model files, so changing any hash function changes the file format.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from textgen.generation.token_table import TokenTable
from textgen.text.vocabulary import NEWLINE_ID

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
COPY_WORD_COUNT = 8  # consecutive words that count as a copy
WORD_NGRAM_SIZE = 4
# Word hashes are combined by shifting, so that the oldest word is shifted out of the 64 bits.
WORD_NGRAM_SHIFT = np.uint64(22)
LINE_SHIFT = np.uint64(9)
_MIN_LINE_WORDS = 5  # a shorter line may be copied
_UNUSED_HASH_BITS = 28  # the low bits of a multiplicative hash are poorly mixed
_CHUNK_TOKENS = 50_000  # small enough for the CPU cache
_CHUNK_OVERLAP_TOKENS = 500
_MIN_FILTER_BYTES = 4096
_MAX_SPARSE_FILTER_BYTES = 1 << 21
_SPARSE_BYTES_PER_NGRAM = 4
_CHARACTERS_PER_WORD = 5


class LetterHashes(NamedTuple):
    """Hashes of each token's letters, each with shape (vocab_size,)."""

    total: np.ndarray  # the sum over its letters, so a word's hash is independent of tokenization
    initial: np.ndarray  # of its first letter


def hash_item(text: str) -> int:
    """Return a 64-bit hash of the list item `text`, ignoring case and spacing."""
    normalized = " ".join(text.casefold().split())
    digest = hashlib.blake2b(normalized.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest)


def hash_prefixes(symbols: np.ndarray) -> np.ndarray:
    """Return the rolling hash of each prefix of `symbols`, starting with the empty prefix.

    It is the vectorized form of `hash = (hash + symbol) * HASH_MULTIPLIER`, modulo 2**64.
    """
    inverse_multiplier = pow(int(HASH_MULTIPLIER), -1, 2**64)
    powers = np.full(len(symbols), HASH_MULTIPLIER, np.uint64).cumprod()
    inverse_powers = np.full(len(symbols), inverse_multiplier, np.uint64).cumprod()
    return np.append(np.uint64(0), (symbols * inverse_powers).cumsum() * powers * HASH_MULTIPLIER)


def get_prefix_multiplier(ngram_size: int) -> np.uint64:
    """Return `m`, where the hash of `ngram_size` symbols is `end_prefix - m * start_prefix`."""
    return np.uint64(pow(int(HASH_MULTIPLIER), ngram_size, 2**64))


def hash_ngrams(symbols: np.ndarray, ngram_size: int) -> np.ndarray:
    """Return the hash of each window of `ngram_size` consecutive `symbols`."""
    prefixes = hash_prefixes(symbols)
    return prefixes[ngram_size:] - prefixes[:-ngram_size] * get_prefix_multiplier(ngram_size)


def hash_letters(token_table: TokenTable) -> LetterHashes:
    """Return the hashes of the letters of each token in `token_table`."""
    letters = token_table.letters
    hashes = letters.values * HASH_MULTIPLIER
    hashes = (hashes ^ (hashes >> np.uint64(29))) * HASH_MULTIPLIER  # two xorshift mixing rounds
    hashes ^= hashes >> np.uint64(32)
    cumulative = np.append(np.uint64(0), hashes.cumsum())
    starts = letters.offsets
    ends = starts + letters.lengths
    initial_ends = np.minimum(starts + 1, ends)
    return LetterHashes(
        total=cumulative[ends] - cumulative[starts],
        initial=(cumulative[initial_ends] - cumulative[starts]) * HASH_MULTIPLIER,
    )


def get_bits(bit_array: np.ndarray, hashes: Any) -> Any:
    """Return the bit of `bit_array`, 0 or 1, for each of `hashes`."""
    bit_indices = hashes >> _UNUSED_HASH_BITS
    byte_indices = (bit_indices >> 3) & (len(bit_array) - 1)
    return (bit_array[byte_indices] >> (bit_indices & 7)) & 1


def is_in_sorted(sorted_hashes: np.ndarray, hashes: Any) -> Any:
    """Return whether each of `hashes` is in `sorted_hashes`, which must not be empty."""
    indices = sorted_hashes.searchsorted(hashes) % len(sorted_hashes)
    return sorted_hashes[indices] == hashes


@dataclass(eq=False)
class NGramBloomFilter:
    """A Bloom filter, with one hash function, of the n-grams of a training text.

    Attributes:
        symbol_bits: The filter of symbol n-grams, as uint8. Its length is a power of two.
        item_hashes: For a list, the sorted `hash_item` of each item, as uint64.
        ngram_size: The number of symbols in an n-gram.
        word_bits: The filter of word n-grams. It is empty where each token is a whole word.
        short_line_hashes: The sorted hashes of the lines that have at least `_MIN_LINE_WORDS`
            but fewer than `COPY_WORD_COUNT` words, as uint64. It may be empty.
    """

    symbol_bits: np.ndarray
    item_hashes: np.ndarray
    ngram_size: int
    word_bits: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    short_line_hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

    @classmethod
    def allocate(cls, token_table: TokenTable, token_counts: np.ndarray) -> NGramBloomFilter:
        """Return an empty filter sized for a text with `token_counts` of `token_table`'s tokens."""
        profile = token_table.profile
        symbol_count = int(token_counts @ token_table.symbols.lengths)
        bloom_filter = cls(
            symbol_bits=_allocate_bits(symbol_count, 1 if profile.is_word_level else 4),
            item_hashes=np.zeros(0, np.uint64),
            ngram_size=profile.bloom_ngram_size,
        )
        if not token_table.has_whole_word_tokens:
            bloom_filter.word_bits = _allocate_bits(symbol_count // _CHARACTERS_PER_WORD, 1)
        return bloom_filter

    def add_tokens(self, token_ids: np.ndarray, token_table: TokenTable) -> None:
        """Add the n-grams and short lines of `token_ids`, which index `token_table`."""
        letter_hashes = hash_letters(token_table)
        all_line_hashes = [self.short_line_hashes]
        for chunk in _split_into_chunks(token_ids):
            _set_bits(self.symbol_bits, hash_ngrams(token_table.symbols[chunk], self.ngram_size))
            if token_table.profile.has_word_spaces:
                ngram_hashes, line_hashes = _hash_words(chunk, token_table, letter_hashes)
                all_line_hashes.append(line_hashes)
                if len(self.word_bits):
                    _set_bits(self.word_bits, ngram_hashes)
        self.short_line_hashes = np.unique(np.concatenate(all_line_hashes))

    def merge_from(self, other: NGramBloomFilter) -> None:
        """Add everything in `other`, which must have the same `ngram_size`."""
        self.symbol_bits = _merge_bits(self.symbol_bits, other.symbol_bits)
        self.word_bits = _merge_bits(self.word_bits, other.word_bits)
        self.item_hashes = np.union1d(self.item_hashes, other.item_hashes)
        self.short_line_hashes = np.union1d(self.short_line_hashes, other.short_line_hashes)

    def mark_copied_tokens(
        self, token_ids: np.ndarray, token_table: TokenTable, copy_length: int
    ) -> np.ndarray:
        """Return whether each of `token_ids` is in a known span of `copy_length` symbols."""
        symbol_counts = token_table.symbols.lengths[token_ids]
        if symbol_counts.sum() < copy_length:
            return np.zeros(len(token_ids), bool)
        ngram_hashes = hash_ngrams(token_table.symbols[token_ids], self.ngram_size)
        is_known = get_bits(self.symbol_bits, ngram_hashes)
        ngrams_per_copy = copy_length - self.ngram_size + 1
        starts_copy = np.convolve(is_known, np.ones(ngrams_per_copy), "valid") == ngrams_per_copy
        is_symbol_copied = np.convolve(starts_copy, np.ones(copy_length)) > 0
        last_symbol_indices = np.maximum(symbol_counts.cumsum() - 1, 0)
        return is_symbol_copied[last_symbol_indices]

    def contains_item(self, text: str) -> bool:
        """Return whether `text` is an item of the training list."""
        if not len(self.item_hashes):
            return False
        return bool(is_in_sorted(self.item_hashes, np.uint64(hash_item(text))))


def _allocate_bits(ngram_count: int, max_ngrams_per_byte: int) -> np.ndarray:
    """Return a zeroed filter, which is sparse while that costs little memory."""
    sparse_bytes = min(_SPARSE_BYTES_PER_NGRAM * ngram_count, _MAX_SPARSE_FILTER_BYTES)
    byte_count = max(_MIN_FILTER_BYTES, sparse_bytes, ngram_count // max_ngrams_per_byte)
    next_power_of_two = 1 << (byte_count - 1).bit_length()
    return np.zeros(next_power_of_two, np.uint8)


def _set_bits(bit_array: np.ndarray, hashes: np.ndarray) -> None:
    bit_indices = hashes >> _UNUSED_HASH_BITS
    byte_indices = ((bit_indices >> 3) & (len(bit_array) - 1)).astype(np.int64)
    masks = np.uint8(1) << (bit_indices & 7).astype(np.uint8)
    while len(byte_indices):  # with duplicate indices, one assignment sets only one bit per byte
        bit_array[byte_indices] |= masks
        is_unset = bit_array[byte_indices] & masks == 0
        byte_indices = byte_indices[is_unset]
        masks = masks[is_unset]


def _merge_bits(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the union. Indices are taken modulo the length, so the smaller filter is tiled."""
    byte_count = max(len(first), len(second))
    return np.resize(first, byte_count) | np.resize(second, byte_count)


def _split_into_chunks(token_ids: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(token_ids), _CHUNK_TOKENS):
        yield token_ids[max(0, start - _CHUNK_OVERLAP_TOKENS) : start + _CHUNK_TOKENS]


def _hash_words(
    token_ids: np.ndarray, token_table: TokenTable, letter_hashes: LetterHashes
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of the word n-grams and of the short lines in `token_ids`.

    `WordOverlapConstraint` computes the same hashes incrementally.
    """
    word_starts = np.flatnonzero(token_table.mark_word_starts(token_ids))
    if not len(word_starts):
        return np.zeros(0, np.uint64), np.zeros(0, np.uint64)
    word_hashes = np.add.reduceat(letter_hashes.total[token_ids], word_starts)  # (word_count,)
    initial_hashes = letter_hashes.initial[token_ids[word_starts]]  # (word_count,)

    ngram_hashes = initial_hashes.copy()
    for distance in range(1, WORD_NGRAM_SIZE):
        shift = WORD_NGRAM_SHIFT * np.uint64(distance - 1)
        ngram_hashes[distance:] += word_hashes[:-distance] << shift

    line_indices = (token_ids == NEWLINE_ID).cumsum()[word_starts]
    positions = np.arange(len(word_hashes)) - line_indices.searchsorted(line_indices)  # in a line
    is_last_in_line = np.append(line_indices[1:] != line_indices[:-1], True)
    is_short_line = (positions >= _MIN_LINE_WORDS - 1) & (positions < COPY_WORD_COUNT - 1)
    last_words = np.flatnonzero(is_last_in_line & is_short_line)
    line_hashes = initial_hashes[last_words]
    for distance in range(1, COPY_WORD_COUNT - 1):
        is_same_line = distance <= positions[last_words]
        earlier_hashes = word_hashes[np.maximum(last_words - distance, 0)] * is_same_line
        line_hashes += earlier_hashes << (LINE_SHIFT * np.uint64(distance - 1))
    return ngram_hashes * HASH_MULTIPLIER, line_hashes
