"""A sparse matrix of n-gram counts, with a row for each text and a column for each n-gram.

The layout is CSR, except that each row has two segments: its token n-grams, then its character
n-grams. TF-IDF normalizes each segment separately. Indices are unsigned, so that numba omits its
check for negative indices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textgen.classify.linear.jit import Kernel

SEGMENTS_PER_ROW = 2


@dataclass(frozen=True, eq=False)
class CountMatrix:
    """See the module's docstring for the layout.

    Args:
        columns: Of shape (entries,): each segment's distinct n-grams, by first occurrence.
        counts: Of shape (entries,), or empty if the features are binary.
        offsets: Of shape (2 * rows + 1,): where each segment starts in those two arrays.
        column_count: The size of the n-gram vocabulary.
    """

    columns: np.ndarray
    counts: np.ndarray
    offsets: np.ndarray
    column_count: int

    @classmethod
    def from_occurrences(
        cls, occurrences: np.ndarray, offsets: np.ndarray, column_count: int, binary: bool
    ) -> CountMatrix:
        """Count repeated n-grams.

        Args:
            occurrences: The column of every n-gram occurrence, or `column_count` if it is unknown.
            offsets: Where each segment starts in `occurrences`.
            column_count: The size of the n-gram vocabulary.
            binary: Whether to record only the presence of an n-gram.
        """
        columns = np.empty(len(occurrences), np.uint32)
        counts = np.zeros(0 if binary else len(columns), np.float32)
        entry_offsets = np.zeros(len(offsets), np.uint64)
        last_entry_numbers = np.zeros(column_count, np.uint32)
        _merge_duplicates(occurrences, offsets, last_entry_numbers, columns, counts, entry_offsets)
        entry_count = entry_offsets[-1]
        return cls(columns[:entry_count], counts[:entry_count], entry_offsets, column_count)

    @classmethod
    def concatenate(cls, matrices: Sequence[CountMatrix]) -> CountMatrix:
        """Stack the rows of `matrices`."""
        segment_lengths = [np.diff(matrix.offsets) for matrix in matrices]
        return cls(
            columns=np.concatenate([matrix.columns for matrix in matrices]),
            counts=np.concatenate([matrix.counts for matrix in matrices]),
            offsets=np.concatenate([np.zeros(1, np.uint64), *segment_lengths]).cumsum(),
            column_count=matrices[0].column_count,
        )

    @property
    def row_count(self) -> int:
        """The number of texts."""
        return len(self.offsets) // SEGMENTS_PER_ROW

    def compute_inverse_norms(self, rows: np.ndarray, idf_squared: np.ndarray) -> np.ndarray:
        """Return 1 / the L2 norm of `counts * idf` for each segment of `rows`: (rows, 2).

        An empty segment gets 1. No other has a norm below 1, because a non-zero idf is at least 1.
        """
        squared_matrix = replace(self, counts=self.counts * self.counts)
        squared_norms = squared_matrix._multiply_segments(rows, idf_squared[None])[0]
        return 1 / np.maximum(np.sqrt(squared_norms), 1)

    def compute_scores(
        self, rows: np.ndarray, idf_squared: np.ndarray, count_weights: np.ndarray
    ) -> np.ndarray:
        """Multiply the normalized TF-IDF vectors of `rows` by a weight matrix: (rows, outputs).

        Args:
            rows: Row indices.
            idf_squared: Of shape (columns,).
            count_weights: The weights multiplied by the idf, of shape (outputs, columns).
        """
        inverse_norms = self.compute_inverse_norms(rows, idf_squared)
        products = self._multiply_segments(rows, count_weights)
        token_scores = products[..., 0] * inverse_norms[:, 0]
        char_scores = products[..., 1] * inverse_norms[:, 1]
        return (token_scores + char_scores).T

    def has_column_below(self, column_limit: int) -> np.ndarray:
        """Return whether each row has an entry in a column below `column_limit`."""
        matching_entries = np.flatnonzero(self.columns < column_limit)
        row_offsets = self.offsets[::SEGMENTS_PER_ROW].astype(int)
        return np.diff(matching_entries.searchsorted(row_offsets)) > 0

    def count_rows_by_class(
        self, rows: np.ndarray, targets: np.ndarray, class_count: int
    ) -> np.ndarray:
        """Count the `rows` of each class that contain each n-gram. See `sum_by_class`."""
        binary_matrix = replace(self, counts=self.counts[:0])
        scales = np.ones((len(rows), SEGMENTS_PER_ROW), np.float32)
        return binary_matrix.sum_by_class(rows, targets, class_count, scales)

    def sum_by_class(
        self, rows: np.ndarray, targets: np.ndarray, class_count: int, scales: np.ndarray
    ) -> np.ndarray:
        """Sum the scaled counts of each class: (classes, columns).

        Args:
            rows: The indices of the rows to sum.
            targets: The class index of every row of the matrix.
            class_count: The number of classes.
            scales: A multiplier for each segment of `rows`, of shape (rows, 2).
        """
        totals = np.zeros((class_count, self.column_count), np.float32)
        _sum_by_class(self.columns, self.counts, self.offsets, rows, targets, scales, totals)
        return totals

    def _multiply_segments(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return each segment's dot product with each row of `weights`: (outputs, rows, 2)."""
        products = np.empty((len(weights), len(rows), SEGMENTS_PER_ROW), np.float32)
        _multiply_segments(self.columns, self.counts, self.offsets, rows, weights, products)
        return products


@Kernel
def _merge_duplicates(
    occurrences: np.ndarray,
    occurrence_offsets: np.ndarray,
    last_entry_numbers: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    entry_offsets: np.ndarray,
) -> None:
    """Fill `columns`, `counts` and `entry_offsets`.

    `last_entry_numbers[column]` is 1 + the index of the column's latest entry, or 0 if it has none.
    """
    entry_count = 0
    unknown_column = len(last_entry_numbers)
    for segment in range(len(occurrence_offsets) - 1):
        segment_start = entry_count
        start = np.uint64(occurrence_offsets[segment])
        end = np.uint64(occurrence_offsets[segment + 1])
        for index in range(start, end):
            column = occurrences[index]
            if column == unknown_column:
                continue
            if last_entry_numbers[column] <= segment_start:  # its first occurrence in this segment
                columns[np.uint64(entry_count)] = column
                entry_count += 1
                last_entry_numbers[column] = entry_count
            if len(counts):
                counts[last_entry_numbers[column] - 1] += 1
        entry_offsets[segment + 1] = entry_count


@Kernel
def _multiply_segments(
    columns: np.ndarray,
    counts: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
) -> None:
    for output in range(len(weights)):  # outermost, so that its weights stay in the CPU cache
        for index in range(len(rows)):
            for part in range(SEGMENTS_PER_ROW):
                segment = SEGMENTS_PER_ROW * rows[index] + part
                total = np.float32(0)
                for entry in range(offsets[segment], offsets[segment + 1]):
                    weight = weights[output, columns[entry]]
                    total += weight * counts[entry] if len(counts) else weight
                products[output, index, part] = total


@Kernel
def _sum_by_class(
    columns: np.ndarray,
    counts: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    scales: np.ndarray,
    totals: np.ndarray,
) -> None:
    for index in range(len(rows)):
        target = np.uint64(targets[rows[index]])
        for part in range(SEGMENTS_PER_ROW):
            segment = SEGMENTS_PER_ROW * rows[index] + part
            scale = scales[index, part]
            for entry in range(offsets[segment], offsets[segment + 1]):
                totals[target, columns[entry]] += scale * counts[entry] if len(counts) else scale
