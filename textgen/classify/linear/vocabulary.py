"""The n-grams that a linear classifier has weights for: selecting them and looking them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textgen.classify.dataset import EmptyVocabularyError
from textgen.classify.linear.count_matrix import CountMatrix
from textgen.classify.linear.features import COLUMN_BITS, PHRASE_KIND, FeatureConfig
from textgen.classify.linear.jit import Kernel
from textgen.classify.linear.token_codes import EncodedBatch
from textgen.parallel import map_in_threads

MAX_NGRAMS = 1_000_000  # below 2**COLUMN_BITS

_MAX_WEIGHTS = 20_000_000  # n-grams times classes
_SUFFICIENT_NGRAMS = 200_000  # a vocabulary of this size can always include phrases
_MAX_SAMPLED_OCCURRENCES = 30_000_000
_MIN_SLOTS_PER_NGRAM = 3
_LOOKUP_BLOCK_SIZE = 1024


@dataclass(frozen=True, eq=False)
class NGramVocabulary:
    """Maps n-grams to the columns of a `CountMatrix`.

    Args:
        config: Which n-grams are extracted from a text.
        hashes: The sorted hashes of the known n-grams. The index of a hash is its column.
    """

    config: FeatureConfig
    hashes: np.ndarray

    def __len__(self) -> int:
        return len(self.hashes)

    def find_first_column(self, kind: np.uint64) -> int:
        """Return the column at which the n-grams of `kind`, such as `CHAR_KIND`, start."""
        return int(self.hashes.searchsorted(kind))

    def count_ngrams(self, batch: EncodedBatch) -> CountMatrix:
        """Count the known n-grams in each text of `batch`."""
        hashes, offsets = self.config.hash_ngrams(batch)
        columns = self._find_columns(hashes)
        return CountMatrix.from_occurrences(columns, offsets, len(self), self.config.binary)

    def _find_columns(self, hashes: np.ndarray) -> np.ndarray:
        """Return the column of each of `hashes`, or `len(self)` for an unknown one."""
        if _look_up_hashes.is_interpreted:
            # The interpreter takes 220 ms to build `_hash_table` for 160,000 n-grams.
            columns = self.hashes.searchsorted(hashes).astype(np.uint32)
            columns[self.hashes.take(columns, mode="clip") != hashes] = len(self)
            return columns
        columns = np.empty(len(hashes), np.uint32)
        pending_indices = np.empty(_LOOKUP_BLOCK_SIZE, np.uint64)
        unknown_column = np.uint64(len(self))
        _look_up_hashes(
            self._hash_table, self._slot_mask, hashes, unknown_column, pending_indices, columns
        )
        return columns

    @property
    def _slot_mask(self) -> np.uint64:
        slot_count = 1 << (_MIN_SLOTS_PER_NGRAM * len(self)).bit_length()
        return np.uint64(slot_count - 1)

    @cached_property
    def _hash_table(self) -> np.ndarray:
        """A linear-probing table of `hash | column`, with 0 in empty slots.

        It has spare slots at the end, so that probing never wraps around.
        """
        table = np.zeros(int(self._slot_mask) + len(self) + 2, np.uint64)
        _insert_hashes(table, self._slot_mask, self.hashes)
        return table


def fit_vocabulary(
    batches: Sequence[EncodedBatch], config: FeatureConfig, min_count: int, class_count: int
) -> NGramVocabulary:
    """Select the most frequent n-grams.

    Args:
        batches: The training texts, shuffled.
        config: Which n-grams are candidates.
        min_count: The number of times that an n-gram must occur.
        class_count: The number of classes. More classes mean a smaller maximum size.
    """
    hashes, counts = _count_hashes(batches, config, min_count)
    if not len(hashes):
        raise EmptyVocabularyError()
    max_size = min(MAX_NGRAMS, _MAX_WEIGHTS // class_count)
    if len(hashes) > max_size:
        # Words have priority: with many classes, the discriminative words are rarer than any
        # character n-gram.
        is_word = hashes < PHRASE_KIND
        priorities = np.where(is_word, counts + counts.max(), counts)
        selected_indices = np.argsort(-priorities, kind="stable")[:max_size]
        hashes = hashes[np.sort(selected_indices)]
    return NGramVocabulary(config, hashes)


def exceeds_weight_budget(
    batches: Sequence[EncodedBatch], config: FeatureConfig, min_count: int, class_count: int
) -> bool:
    """Return whether `fit_vocabulary`, given these arguments, would drop too many n-grams.

    With many classes, it could keep only n-grams that are too frequent to be discriminative.
    """
    max_size = _MAX_WEIGHTS // class_count
    if max_size >= _SUFFICIENT_NGRAMS:
        return False
    hashes, _ = _count_hashes(batches, config, min_count)
    return len(hashes) > 2 * max_size


def _count_hashes(
    batches: Sequence[EncodedBatch], config: FeatureConfig, min_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted hashes that occur at least `min_count` times, and their counts."""
    # The texts are shuffled, so the first batches of a very large dataset are a random sample.
    cumulative_sizes = np.cumsum([config.count_max_ngrams(batch) for batch in batches])
    sample = batches[: 1 + int(cumulative_sizes.searchsorted(_MAX_SAMPLED_OCCURRENCES))]
    hashes = np.concatenate([hashes for hashes, _ in map_in_threads(config.hash_ngrams, sample)])
    hashes.sort()  # in place, whereas np.unique would copy
    is_first = np.ones(len(hashes), bool)
    is_first[1:] = hashes[1:] != hashes[:-1]
    first_indices = np.flatnonzero(is_first)
    counts = np.diff(first_indices, append=len(hashes))
    is_frequent = counts >= min_count
    return hashes[first_indices[is_frequent]], counts[is_frequent]


@Kernel
def _insert_hashes(table: np.ndarray, slot_mask: np.uint64, hashes: np.ndarray) -> None:
    for column in range(len(hashes)):
        slot = (hashes[column] >> COLUMN_BITS) & slot_mask
        while table[slot]:
            slot += np.uint64(1)
        table[slot] = hashes[column] | np.uint64(column)


@Kernel
def _look_up_hashes(
    table: np.ndarray,
    slot_mask: np.uint64,
    hashes: np.ndarray,
    unknown_column: np.uint64,
    pending_indices: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Fill `columns` with the column of each of `hashes`, or with `unknown_column`.

    Each pass probes once for every pending hash of a block. No branch depends on the value that is
    read, so the CPU overlaps the cache misses, which doubles the speed.
    """
    for block_start in range(0, len(hashes), _LOOKUP_BLOCK_SIZE):
        pending_count = min(_LOOKUP_BLOCK_SIZE, len(hashes) - block_start)
        for position in range(pending_count):
            pending_indices[position] = block_start + position
        probe_distance = np.uint64(0)
        while pending_count:
            collision_count = 0
            for position in range(pending_count):
                index = pending_indices[position]
                entry = table[((hashes[index] >> COLUMN_BITS) & slot_mask) + probe_distance]
                column = entry ^ hashes[index]  # exceeds `unknown_column` unless the hashes match
                columns[index] = min(column, unknown_column)
                pending_indices[np.uint64(collision_count)] = index
                collision_count += (entry != 0) & (column > unknown_column)
            pending_count = collision_count
            probe_distance += np.uint64(1)
