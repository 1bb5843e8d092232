"""Batch operations with a fast path for a batch of one row.

Generating one sample is bound by the number of NumPy calls, and arithmetic on a scalar is ten times
as fast as on a one-element array. A per-row value is therefore an array for a batch, but a scalar
for a single row. Both broadcast, so the same expression serves both.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import Any

import numpy as np

type PerRow = Any  # an array with one value per row, or a scalar if there is one row

_INITIAL_RECORD_CAPACITY = 256


def sum_rows(values: np.ndarray) -> PerRow:
    """Return the sum of each row of `values`, with shape (batch_size, 1)."""
    if len(values) == 1:
        return values.dot(_get_ones(values.shape[1])).item()
    return np.einsum("ij->i", values)[:, None]  # three times as fast as `sum` in float32


@cache
def _get_ones(size: int) -> np.ndarray:
    return np.ones(size, np.float32)


def compute_row_maxima(values: np.ndarray) -> PerRow:
    """Return the maximum of each row of `values`, with shape (batch_size, 1)."""
    if len(values) == 1:
        return values.item(values.argmax())
    return values.max(1, keepdims=True)


def compute_squared_norms(values: np.ndarray) -> PerRow:
    """Return the squared L2 norm of each row of `values`, with shape (batch_size, 1)."""
    if len(values) == 1:
        return float(np.vdot(values, values))
    return np.vecdot(values, values)[:, None]


def get_row_offsets(values: np.ndarray) -> PerRow:
    """Return the index in `values.ravel()` at which each row starts, with shape (batch_size, 1)."""
    if len(values) == 1:
        return 0
    return np.arange(0, values.size, values.shape[1])[:, None]


def get_row_indices(values: PerRow) -> PerRow:
    """Return the index of each row of `values`, with shape (batch_size,)."""
    return np.arange(len(values)) if isinstance(values, np.ndarray) else 0


def select_rows(values: PerRow, row_indices: np.ndarray) -> PerRow:
    """Return a copy of `values[row_indices]`. A result of shape (1,) becomes a scalar."""
    if not isinstance(values, np.ndarray):
        values = np.array([values])
    selected = values.take(row_indices, 0)
    return selected[0] if selected.shape == (1,) else selected


def count_earlier_equal(values: np.ndarray) -> np.ndarray:
    """Return, for each element of the 1-D `values`, the number of equal elements before it."""
    order = values.argsort(kind="stable")
    sorted_values = values[order]
    counts = np.empty(len(values), np.int64)
    counts[order] = np.arange(len(values)) - sorted_values.searchsorted(sorted_values)
    return counts


class RecordCache[Key: Hashable](dict[Key, int]):
    """Memoizes a function in a structured array, so that a batch costs one lookup per key.

    Args:
        compute_record: Maps a key to a tuple with a value for each of `field_types`.
        **field_types: The NumPy data type of each field, by name.
    """

    def __init__(
        self, compute_record: Callable[[Key], tuple[Any, ...]], **field_types: type
    ) -> None:
        self._compute_record = compute_record
        dtype = np.dtype(list(field_types.items()), align=True)
        self._records = np.zeros(_INITIAL_RECORD_CAPACITY, dtype)

    def look_up(self, keys: Iterable[Key]) -> np.ndarray:
        """Return the record of each of `keys`. Missing records are computed in that order."""
        indices = np.fromiter(map(self.__getitem__, keys), np.int64)
        return self._records.take(indices)

    def __missing__(self, key: Key) -> int:
        index = len(self)
        if index == len(self._records):
            self._records = np.tile(self._records, 2)
        self._records[index] = self._compute_record(key)
        self[key] = index
        return index


class SingleRowCache:
    """Memoizes a function for batches of one row, in which the same contexts recur often.

    Args:
        max_size: The number of results at which the cache is cleared.
    """

    def __init__(self, max_size: int) -> None:
        self._results: dict[bytes, Any] = {}
        self._max_size = max_size

    def __call__[Result](
        self, function: Callable[..., Result], state: np.ndarray, *arguments: np.ndarray
    ) -> Result:
        """Return `function(state, *arguments)`, which the caller must not modify.

        The cache key is `state` and the first of `arguments`, if there is one.
        """
        if len(state) > 1 or (arguments and arguments[0].size > 1):
            return function(state, *arguments)
        key = state.tobytes()
        if arguments:
            key += arguments[0].tobytes()
        result = self._results.get(key)
        if result is None:
            if len(self._results) >= self._max_size:
                self._results.clear()
            result = self._results[key] = function(state, *arguments)
        return result
