"""A key-value cache for a batch of sequences that have a common prefix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class KVCache:
    """The prefix is stored once, and each sequence has its own suffix. Lists have an array a layer.

    Args:
        prefix_keys: (kv_heads, head_dim, prefix_length), transposed for the product with queries.
        prefix_values: (kv_heads, prefix_length, head_dim)
        suffix_keys: (kv_heads, stored_rows, suffix_length, head_dim)
        suffix_values: (kv_heads, stored_rows, suffix_length, head_dim)
        row_indices: (batch_size,): the stored row of each sequence, so reordering copies nothing.
    """

    prefix_keys: list[np.ndarray]
    prefix_values: list[np.ndarray]
    suffix_keys: list[np.ndarray]
    suffix_values: list[np.ndarray]
    row_indices: np.ndarray

    @classmethod
    def create_empty(cls, layer_count: int, kv_head_count: int, head_dim: int) -> KVCache:
        """Return one empty sequence, for `layer_count` × `kv_head_count` heads of `head_dim`."""
        empty = np.zeros((kv_head_count, 0, head_dim), np.float32)
        return cls(
            prefix_keys=[empty.swapaxes(1, 2)] * layer_count,
            prefix_values=[empty] * layer_count,
            suffix_keys=[empty[:, None]] * layer_count,
            suffix_values=[empty[:, None]] * layer_count,
            row_indices=np.zeros(1, np.int64),
        )

    @property
    def length(self) -> int:
        """The number of tokens in each sequence."""
        return self.prefix_length + self.suffix_length

    @property
    def prefix_length(self) -> int:
        """The number of tokens that all sequences have in common."""
        return self.prefix_values[0].shape[1]

    @property
    def suffix_length(self) -> int:
        """The number of tokens that each sequence stores separately."""
        return self.suffix_keys[0].shape[2]

    @cached_property
    def merged(self) -> KVCache:
        """The equivalent cache with the suffix moved into the prefix. The batch size must be 1."""
        (row_index,) = self.row_indices
        prefix_keys = [
            np.concatenate([prefix, suffix[:, row_index].swapaxes(1, 2)], axis=2)
            for prefix, suffix in zip(self.prefix_keys, self.suffix_keys, strict=True)
        ]
        prefix_values = [
            np.concatenate([prefix, suffix[:, row_index]], axis=1)
            for prefix, suffix in zip(self.prefix_values, self.suffix_values, strict=True)
        ]
        # A copy, since a view would keep the old suffix in memory.
        empty_suffixes = [self.suffix_keys[0][:, :1, :0].copy()] * len(prefix_keys)
        row_indices = np.zeros(1, np.int64)
        return KVCache(prefix_keys, prefix_values, empty_suffixes, empty_suffixes, row_indices)

    def reorder(self, indices: np.ndarray) -> KVCache:
        """Return the cache of the sequences at `indices`, which may repeat or omit any."""
        is_forking = len(self.row_indices) == 1 and len(indices) > 1
        cache = self.merged if is_forking and self.suffix_length else self
        return replace(cache, row_indices=cache.row_indices[indices])
