"""The frequent n-grams whose embeddings are added to the input of a character-level BiLSTM.

Without them, the network spends many steps on learning to spell. On 1 MB of novels, with 256 units
and 4 epochs, they lowered the interpolated test loss from 1.154 to 1.138.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from textgen.nn.cells import Array

type NGram = tuple[int, ...]  # token ids, oldest first

MAX_NGRAM_LENGTH = 4
NGRAM_EMBEDDING_WEIGHT = "ngram_embedding"
# Multiplies the embeddings, and so their learning rate. At 1, the loss was worse than without them.
NGRAM_EMBEDDING_SCALE = 0.15

_MIN_COUNT = 20
_MAX_NGRAM_COUNT = 16_000  # the optimizer updates every row at every step
UNKNOWN_NGRAM_ROW = 0


def find_frequent_ngrams(token_ids: np.ndarray, vocab_size: int) -> tuple[NGram, ...]:
    """Return the frequent n-grams of two or more `token_ids`, which are below `vocab_size`."""
    counted_ngrams: list[tuple[int, NGram]] = []
    keys = token_ids.astype(np.int64)
    for length in range(2, MAX_NGRAM_LENGTH + 1):
        keys = keys[:-1] * vocab_size + token_ids[length - 1 :]
        unique_keys, counts = np.unique(keys, return_counts=True)
        is_frequent = counts >= _MIN_COUNT
        ngrams = np.transpose(np.unravel_index(unique_keys[is_frequent], (vocab_size,) * length))
        counted_ngrams += zip(
            counts[is_frequent].tolist(), map(tuple, ngrams.tolist()), strict=True
        )
    counted_ngrams.sort(key=lambda item: -item[0])  # stable, so a suffix precedes its extensions
    return tuple(ngram for _, ngram in counted_ngrams[:_MAX_NGRAM_COUNT])


class NGramLookup:
    """Finds the embedding rows of the n-grams that end at each position of a text.

    Row i + 1 is that of `ngrams[i]`, and all other n-grams share row 0. The lookup follows a trie
    from the newest token to the oldest, so it needs only `take`, which every backend has.

    Args:
        ngrams: The n-grams that have an embedding. One whose suffix is absent is never found.
    """

    def __init__(self, ngrams: Sequence[NGram]) -> None:
        self._column_count = max(map(max, ngrams)) + 2  # the last is for all larger token ids
        self._first_token_node = len(ngrams) + 1  # an n-gram's node is its row
        node_by_ngram = {ngram: node for node, ngram in enumerate(ngrams, 1)}
        for token_id in range(self._column_count):
            node_by_ngram[(token_id,)] = self._first_token_node + token_id

        node_count = self._first_token_node + self._column_count
        children = np.full((node_count, self._column_count), UNKNOWN_NGRAM_ROW, np.int32)
        for node, ngram in enumerate(ngrams, 1):
            if suffix_node := node_by_ngram.get(ngram[1:]):
                children[suffix_node, ngram[0]] = node
        self._children = children.ravel()

    def find_rows(self, ops: Any, token_ids: Array, context_length: int) -> Array:
        """Return the rows, with shape (batch, time, MAX_NGRAM_LENGTH - 1).

        Args:
            ops: `numpy` or `keras.ops`.
            token_ids: (batch, context_length + time), with the first position's context.
            context_length: At least `MAX_NGRAM_LENGTH - 1`.
        """
        columns = ops.minimum(token_ids, self._column_count - 1)
        nodes = columns[:, context_length:] + self._first_token_node
        rows = []
        for distance in range(1, MAX_NGRAM_LENGTH):
            older_columns = columns[:, context_length - distance : -distance]
            nodes = ops.take(self._children, nodes * self._column_count + older_columns)
            rows.append(nodes)
        return ops.stack(rows, axis=-1)
