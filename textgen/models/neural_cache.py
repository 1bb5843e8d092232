"""The neural cache (Grave, Joulin and Usunier, 2017), which recalls names from the current text.

The cache holds the most recent tokens. The key of each is the network's feature vector from just
before it, and the query is the current feature vector. A token's attention score is
`exp(inverse_temperature * (cosine(query, key) - 1))`. The sum of the scores is the cache's mass.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow, compute_squared_norms, get_row_offsets, sum_rows

# The candidates for fitting. Each is twice the previous one, so its scores are their squares.
INVERSE_TEMPERATURES = (5.0, 10.0, 20.0, 40.0)
MIN_PROBABILITY = 1e-37  # close to the smallest normal float32; prevents log(0) and 0 / 0

_CHARACTER_CACHE_SIZE = 2000
_WORD_CACHE_SIZE = 500  # caches of 1,000 to 4,000 words did not lower validation perplexity
_MIN_SPARE_SLOTS_ON_GROWTH = 32
_SPARE_SLOTS_ON_REORDER = 4
_SCORING_BLOCK_SIZE = 128  # positions per matrix product
_NORM_EPSILON = 1e-12


def get_cache_size(is_alphabetic: bool) -> int:
    """Return the number of tokens to cache. `is_alphabetic` is whether they are letters."""
    return _CHARACTER_CACHE_SIZE if is_alphabetic else _WORD_CACHE_SIZE


class SharedPrefix(NamedTuple):
    """The entries of a single row that was expanded into a batch, stored once for all rows."""

    keys: np.ndarray  # (slot_count, feature_dim)
    unique_token_ids: np.ndarray  # (unique_count,)
    one_hot_tokens: np.ndarray  # (slot_count, unique_count)


class CacheState(NamedTuple):
    """The cache contents of a batch. Slot `length` of `keys` holds the current query."""

    keys: np.ndarray  # (batch_size, capacity, feature_dim); the squared norm is inverse_temperature
    token_ids: np.ndarray  # (batch_size, capacity): the token that followed each key
    length: int  # the number of complete entries
    shared_prefix: SharedPrefix | None = None  # entries that are older than those


class NeuralCache:
    """The incremental form of the cache, for decoding.

    Args:
        size: The number of most recent tokens that are attended to.
        inverse_temperature: The scale of the cosine similarity.
    """

    def __init__(self, size: int, inverse_temperature: float) -> None:
        self.size = size
        self.inverse_temperature = inverse_temperature

    def prefill(self, features: np.ndarray, token_ids: np.ndarray) -> CacheState:
        """Return a one-row state. `features` are from before each of `token_ids`, and after all."""
        length = min(len(token_ids), self.size)
        start = len(token_ids) - length
        keys = _scale_to_squared_norm(features[start:], self.inverse_temperature)
        padded_token_ids = np.append(token_ids[start:], 0)  # the query has no token yet
        return CacheState(keys[None], padded_token_ids[None], length)

    def decode_step(
        self, state: CacheState, token_ids: np.ndarray, features: np.ndarray
    ) -> CacheState:
        """Append `token_ids` to `state`, with the `features` after them as the next query."""
        if state.length + 1 == state.token_ids.shape[1]:  # the buffers are full
            spare_slots = max(_MIN_SPARE_SLOTS_ON_GROWTH, state.length)
            state = self._copy_rows(state, slice(None), spare_slots)
        keys, cached_token_ids, length, shared_prefix = state
        cached_token_ids[:, length] = token_ids
        keys[:, length + 1] = _scale_to_squared_norm(features, self.inverse_temperature)
        return CacheState(keys, cached_token_ids, length + 1, shared_prefix)

    def reorder_state(self, state: CacheState, row_indices: np.ndarray) -> CacheState:
        """Return a copy of the rows `row_indices` of `state`."""
        expands_one_row = len(state.token_ids) == 1 and len(row_indices) != 1
        if expands_one_row and state.length:
            state = _move_to_shared_prefix(state, self.size)
        return self._copy_rows(state, row_indices, _SPARE_SLOTS_ON_REORDER)

    def compute_attention_scores(
        self, state: CacheState
    ) -> tuple[np.ndarray, np.ndarray | None, PerRow]:
        """Attend from the query of `state` to its entries.

        Returns:
            The scores of each row's own entries, (batch_size, entry_count); the total score of each
            token of the shared prefix, (batch_size, unique_count), if any of it is in range; and
            the sum of both, (batch_size, 1).
        """
        keys, _, length, shared_prefix = state
        queries = keys[:, length]  # (batch_size, feature_dim)
        own_keys = keys[:, max(0, length - self.size) : length]
        own_scores = np.matvec(own_keys, queries)
        own_scores -= self.inverse_temperature
        mass = sum_rows(np.exp(own_scores, out=own_scores))
        if shared_prefix is None or length >= self.size:
            return own_scores, None, mass
        in_range = slice(length - self.size, None)  # the last `size - length` shared entries
        entry_scores = np.exp(queries @ shared_prefix.keys[in_range].T - self.inverse_temperature)
        shared_scores = entry_scores @ shared_prefix.one_hot_tokens[in_range]
        return own_scores, shared_scores, mass + sum_rows(shared_scores)

    def add_scores(
        self,
        totals: np.ndarray,
        state: CacheState,
        own_scores: np.ndarray,
        shared_scores: np.ndarray | None,
        scale: PerRow,
    ) -> None:
        """Add scaled attention scores to the totals of their tokens, in place.

        Args:
            totals: (batch_size, vocab_size).
            state: The state that the scores were computed for.
            own_scores: From `compute_attention_scores`. It is overwritten.
            shared_scores: From `compute_attention_scores`.
            scale: (batch_size, 1), or a scalar.
        """
        flat_indices = state.token_ids[:, state.length - own_scores.shape[1] : state.length]
        if len(totals) > 1:
            flat_indices = flat_indices + get_row_offsets(totals)
        own_scores *= scale
        np.add.at(totals.ravel(), flat_indices.ravel(), own_scores.ravel())
        if shared_scores is not None and state.shared_prefix is not None:
            totals[:, state.shared_prefix.unique_token_ids] += shared_scores * scale

    def _copy_rows(
        self, state: CacheState, rows: np.ndarray | slice, spare_slots: int
    ) -> CacheState:
        """Copy the query and the entries that are in range into buffers with `spare_slots`."""
        live_slots = slice(max(0, state.length - self.size), state.length + 1)
        live_keys = state.keys[rows, live_slots]
        batch_size, slot_count, feature_dim = live_keys.shape
        keys = np.empty((batch_size, slot_count + spare_slots, feature_dim), np.float32)
        keys[:, :slot_count] = live_keys
        token_ids = np.empty((batch_size, slot_count + spare_slots), np.int64)
        token_ids[:, :slot_count] = state.token_ids[rows, live_slots]
        return CacheState(keys, token_ids, slot_count - 1, state.shared_prefix)


class CacheScores(NamedTuple):
    """The cache's output at each position of a text. Each array is (token_count,)."""

    probabilities: np.ndarray  # of the token at that position
    masses: np.ndarray


def score_with_cache(
    features: np.ndarray,
    token_ids: np.ndarray,
    cache_size: int,
    inverse_temperatures: Sequence[float],
) -> dict[float, CacheScores]:
    """Apply the cache to a whole text, and return its output for each inverse temperature.

    Args:
        features: (token_count, feature_dim), from before each token.
        token_ids: (token_count,).
        cache_size: The number of preceding tokens that each position attends to.
        inverse_temperatures: Values of which each is twice the previous one.
    """
    # The factor exp(-inverse_temperature) is applied at the end. Until then, the scores are at most
    # exp(40), which fits in float32.
    keys = _scale_to_squared_norm(features, inverse_temperatures[0])
    target_sums = np.zeros((len(inverse_temperatures), len(token_ids)), np.float32)
    total_sums = np.zeros_like(target_sums)
    is_upper_triangle = np.tri(_SCORING_BLOCK_SIZE, dtype=bool).T  # column >= row

    for start in range(0, len(token_ids), _SCORING_BLOCK_SIZE):
        query_range = slice(start, start + _SCORING_BLOCK_SIZE)
        key_range = slice(max(0, start - cache_size), start + _SCORING_BLOCK_SIZE)
        scores = keys[query_range] @ keys[key_range].T  # (block_size, cache_size + block_size)
        np.exp(scores, out=scores)

        # Mask each query's own and later positions, and those more than `cache_size` before it.
        query_count = len(scores)
        scores[:, -query_count:][is_upper_triangle[:query_count, :query_count]] = 0
        missing_key_count = max(0, cache_size - start)  # near the start of the text
        is_expired = ~is_upper_triangle[:query_count, missing_key_count:query_count]
        scores[:, : is_expired.shape[1]][is_expired] = 0

        unique_ids, inverse = np.unique(token_ids[query_range], return_inverse=True)
        matches_target = (unique_ids[:, None] == token_ids[key_range]).astype(np.float32)[inverse]
        for index in range(len(inverse_temperatures)):
            if index > 0:
                scores *= scores
            target_sums[index, query_range] = np.vecdot(scores, matches_target)
            total_sums[index, query_range] = np.einsum("ij->i", scores)

    return {
        inverse_temperature: CacheScores(
            probabilities=target_sums[index] / np.maximum(total_sums[index], MIN_PROBABILITY),
            masses=total_sums[index] * math.exp(-inverse_temperature),
        )
        for index, inverse_temperature in enumerate(inverse_temperatures)
    }


def _move_to_shared_prefix(state: CacheState, cache_size: int) -> CacheState:
    """Return the one-row `state` with its last `cache_size` entries in a `SharedPrefix`."""
    length = state.length
    keys = state.keys[0, :length]
    token_ids = state.token_ids[0, :length]
    if older := state.shared_prefix:
        keys = np.concatenate([older.keys, keys])
        token_ids = np.append(older.unique_token_ids[older.one_hot_tokens.argmax(1)], token_ids)
    unique_token_ids, inverse = np.unique(token_ids[-cache_size:], return_inverse=True)
    one_hot_tokens = np.eye(len(unique_token_ids), dtype=np.float32)[inverse]
    shared_prefix = SharedPrefix(keys[-cache_size:].copy(), unique_token_ids, one_hot_tokens)
    return CacheState(state.keys[:, length:], state.token_ids[:, length:], 0, shared_prefix)


def _scale_to_squared_norm(vectors: np.ndarray, squared_norm: float) -> np.ndarray:
    return vectors * (squared_norm / (compute_squared_norms(vectors) + _NORM_EPSILON)) ** 0.5
