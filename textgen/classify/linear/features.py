"""Hashing the token and character n-grams of a batch of texts. Saved models store these hashes.

From the most significant bit, a 64-bit hash has 2 bits for the kind of n-gram, 42 hash bits and
20 zero bits. So sorted hashes are grouped by kind, and a hash table can put a column in the zeros.
"""

from dataclasses import dataclass

import numpy as np

from textgen.classify.linear.count_matrix import SEGMENTS_PER_ROW
from textgen.classify.linear.jit import Kernel
from textgen.classify.linear.token_codes import EncodedBatch

# Constants are uint64, because numba promotes a mix of uint64 and int to another type.
WORD_KIND = np.uint64(0 << 62)  # a single word
PHRASE_KIND = np.uint64(1 << 62)  # any other token n-gram, including a single punctuation mark
CHAR_KIND = np.uint64(2 << 62)  # a character n-gram
KIND_BITS = np.uint64(2)
COLUMN_BITS = np.uint64(20)
HASH_MASK = ~np.uint64((1 << 20) - 1)  # clears the column bits
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
HASH_MIXING_SHIFT = np.uint64(29)

_MAX_ORDER = 10


@dataclass(frozen=True, kw_only=True)
class FeatureConfig:
    """Which n-grams are features.

    Args:
        max_token_order: The length of the longest token n-gram.
        max_char_order: The length of the longest character n-gram, or 0 for none.
        min_char_order: The length of the shortest character n-gram.
        binary: Whether an n-gram counts once in a text, however often it occurs.
    """

    max_token_order: int
    max_char_order: int = 0
    min_char_order: int = 2
    binary: bool = True

    def __post_init__(self) -> None:
        # The values may come from a file, and the kernels do not check array bounds.
        for name, valid_orders in (
            ("max_token_order", range(1, _MAX_ORDER + 1)),
            ("min_char_order", range(1, _MAX_ORDER + 1)),
            ("max_char_order", range(_MAX_ORDER)),
        ):
            order = getattr(self, name)
            if not isinstance(order, int) or order not in valid_orders:
                raise ValueError(f"{name}={order!r} is not a valid n-gram order")

    @property
    def has_char_ngrams(self) -> bool:
        """Whether character n-grams are features."""
        return self.max_char_order > 0

    def count_max_ngrams(self, batch: EncodedBatch) -> int:
        """Return an upper bound on the number of n-gram occurrences in `batch`."""
        char_order_count = max(0, self.max_char_order - self.min_char_order + 1)
        max_token_ngrams = len(batch.token_codes) * self.max_token_order
        return max_token_ngrams + len(batch.char_codes) * char_order_count

    def hash_ngrams(self, batch: EncodedBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return the hash of every n-gram occurrence in `batch`, and each segment's offset."""
        text_count = len(batch.offsets) - 1
        hashes = np.empty(self.count_max_ngrams(batch), np.uint64)
        segment_offsets = np.zeros(SEGMENTS_PER_ROW * text_count + 1, np.int64)
        states = np.empty(max(len(batch.token_codes), len(batch.char_codes)), np.uint64)
        _hash_ngrams(
            batch.token_codes,
            batch.char_codes,
            batch.offsets,
            self.max_token_order,
            self.min_char_order,
            self.max_char_order,
            states,
            hashes,
            segment_offsets,
        )
        return hashes[: segment_offsets[-1]], segment_offsets


@Kernel
def _hash_ngrams(
    token_codes: np.ndarray,
    char_codes: np.ndarray,
    code_offsets: np.ndarray,
    max_token_order: int,
    min_char_order: int,
    max_char_order: int,
    states: np.ndarray,
    hashes: np.ndarray,
    segment_offsets: np.ndarray,
) -> None:
    """Fill `hashes` and `segment_offsets`. A segment is sorted by n-gram order, then by position.

    `states[position]` is the running hash of the n-gram that starts at `position`.
    """
    hash_count = 0
    for segment in range(len(segment_offsets) - 1):
        text_index, part = divmod(segment, SEGMENTS_PER_ROW)
        is_char_segment = part == 1
        codes = char_codes if is_char_segment else token_codes
        min_order = min_char_order if is_char_segment else 1
        max_order = max_char_order if is_char_segment else max_token_order
        start = code_offsets[text_index, part]
        end = code_offsets[text_index + 1, part]
        if max_order == 1:  # boundary codes are useful only in longer n-grams
            start += 1
            end -= 1
        for order in range(1, max_order + 1):
            for position in range(np.uint64(start), np.uint64(max(start, end - order + 1))):
                code = codes[position + np.uint64(order - 1)]
                state = states[position] if order > 1 else np.uint64(0)
                state = (state ^ (state >> HASH_MIXING_SHIFT) ^ code) * HASH_MULTIPLIER
                states[position] = state
                if order < min_order:
                    continue
                if is_char_segment:
                    kind = CHAR_KIND
                elif order == 1 and code & np.uint64(1):
                    kind = WORD_KIND
                else:
                    kind = PHRASE_KIND
                hashes[np.uint64(hash_count)] = (state >> KIND_BITS) & HASH_MASK | kind
                hash_count += 1
        segment_offsets[segment + 1] = hash_count
