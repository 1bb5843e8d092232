"""Decoding one row with the trie of a `KneserNeyLM`, mostly with Python scalars.

One sample is bound by the number of NumPy calls, and the batch code makes about 30 per token. Long
contexts have few successors, which a loop visits faster. Short contexts recur, so their dense
arrays are cached. That makes a plain sample 10% to 15% faster.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

_MAX_LOOPED_SUCCESSORS = 12
_MAX_CACHED_ELEMENTS = 10_000_000
_CACHE_ENTRY_OVERHEAD = 100  # in elements

type Contexts = tuple[int, ...]  # element i is the node of the last i + 1 tokens
type Boosts = tuple[float, ...]  # a multiplier for the successors of each of `Contexts`
type Booster = Callable[[np.ndarray, Boosts], None]  # applies `Boosts` to scores, in place


class Trie(NamedTuple):
    """The nodes of a `KneserNeyLM`. Each array is indexed by node."""

    child_offsets: np.ndarray  # each node's first child, and then the number of nodes
    child_counts: np.ndarray
    last_token_ids: np.ndarray
    discounted_probabilities: np.ndarray
    backoff_weights: np.ndarray


class SingleRowDecoder:
    """Computes the same values as the batch methods of `KneserNeyLM`, for one row.

    Args:
        trie: The n-grams.
        unseen_node: Represents an n-gram that is not in `trie`.
    """

    def __init__(self, trie: Trie, unseen_node: int) -> None:
        self._trie = trie
        self._unseen_node = unseen_node
        self._vocab_size = trie.child_counts.item(0)
        # Indexing a memoryview gives a Python scalar, and is faster than indexing an array.
        self._child_offsets: Any = trie.child_offsets.data
        self._last_token_ids: Any = trie.last_token_ids.data
        self._discounted_probabilities: Any = np.require(
            trie.discounted_probabilities, None, "A"
        ).data
        self._backoff_weights: Any = np.require(trie.backoff_weights, None, "A").data
        self._dense_arrays: dict[tuple[Any, ...], np.ndarray] = {}

    def append_token(self, contexts: list[int], token_id: int) -> list[int]:
        """Return `contexts` advanced by `token_id`."""
        offsets = self._child_offsets
        token_ids = self._last_token_ids
        next_contexts = [1 + token_id]
        for node in contexts[:-1]:
            end = offsets[node + 1]
            child = bisect_left(token_ids, token_id, offsets[node], end)
            is_found = child < end and token_ids[child] == token_id
            next_contexts.append(child if is_found else self._unseen_node)
        return next_contexts

    def add_probabilities(self, totals: np.ndarray, contexts: Contexts, weight: float) -> Booster:
        """Add `weight` times the distribution after `contexts` to the one-row `totals`."""
        offsets = self._child_offsets
        token_ids = self._last_token_ids
        probabilities = self._discounted_probabilities
        row = totals[0]
        elements: Any = row.data
        looped_children = []  # of the long contexts, longest first
        for node in reversed(contexts):
            children = range(offsets[node], offsets[node + 1])
            if len(children) > _MAX_LOOPED_SUCCESSORS:
                break
            for child in children:
                elements[token_ids[child]] += weight * probabilities[child]
            weight *= self._backoff_weights[node]
            looped_children.append(children)
        short_contexts = contexts[: len(contexts) - len(looped_children)]
        row += self._get_distribution(short_contexts) * weight
        return partial(self._boost_successors, short_contexts, looped_children)

    def _boost_successors(
        self,
        short_contexts: Contexts,
        looped_children: list[range],
        scores: np.ndarray,
        boosts: Boosts,
    ) -> None:
        token_ids = self._last_token_ids
        elements: Any = scores.data
        for children, boost in zip(looped_children, reversed(boosts), strict=False):
            if boost != 1:
                for child in children:
                    elements[0, token_ids[child]] *= boost
        scores *= self._get_multipliers(short_contexts, boosts)

    def _get_distribution(self, contexts: Contexts) -> np.ndarray:
        if not contexts:
            return self._trie.discounted_probabilities[1 : 1 + self._vocab_size]
        distribution = self._dense_arrays.get(contexts)
        if distribution is None:
            trie = self._trie
            node = contexts[-1]
            children = self._slice_children(node)
            distribution = self._get_distribution(contexts[:-1]) * self._backoff_weights[node]
            distribution[trie.last_token_ids[children]] += trie.discounted_probabilities[children]
            self._store_array(contexts, distribution)
        return distribution

    def _get_multipliers(self, contexts: Contexts, boosts: Boosts) -> np.ndarray:
        multipliers = self._dense_arrays.get((contexts, boosts))
        if multipliers is None:
            if contexts:
                multipliers = self._get_multipliers(contexts[:-1], boosts)
                if (boost := boosts[len(contexts) - 1]) != 1:
                    multipliers = multipliers.copy()
                    token_ids = self._trie.last_token_ids[self._slice_children(contexts[-1])]
                    multipliers[0][token_ids] *= boost
            else:
                multipliers = np.ones((1, self._vocab_size), np.float32)
            self._store_array((contexts, boosts), multipliers)
        return multipliers

    def _slice_children(self, node: int) -> slice:
        return slice(self._child_offsets[node], self._child_offsets[node + 1])

    def _store_array(self, key: tuple[Any, ...], array: np.ndarray) -> None:
        if len(self._dense_arrays) * (array.size + _CACHE_ENTRY_OVERHEAD) > _MAX_CACHED_ELEMENTS:
            self._dense_arrays.clear()
        self._dense_arrays[key] = array
