"""Counting n-grams into the trie of `kneser_ney`, and computing their smoothed probabilities.

The n-grams of each length are found from those one token shorter. An n-gram's key combines the
index of its prefix with its last token, so it fits in 64 bits for any vocabulary size and order.
"""

from typing import NamedTuple

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.models.ngram.kneser_ney import KneserNeyLM
from textgen.text.vocabulary import NEWLINE_ID, UNKNOWN_ID

MIN_SINGLETON_DISCOUNT = 0.3
MAX_SINGLETON_DISCOUNT = 0.95

# A key and a position can be packed into the 63 value bits of an int64.
_PACKED_KEY_BITS = 38
_PACKED_POSITION_BITS = 25


class _UniqueNGrams(NamedTuple):
    """The distinct n-grams of one length. The fields are those that `np.unique` would return."""

    keys: np.ndarray  # (ngram_count,), sorted: prefix_index * vocab_size + last_token_id
    example_positions: np.ndarray  # (ngram_count,): where one occurrence starts
    index_by_position: np.ndarray  # (position_count,): an index into `keys`
    counts: np.ndarray  # (ngram_count,)


def train_kneser_ney(
    token_ids: np.ndarray, vocab_size: int, order: int, is_list: bool
) -> KneserNeyLM:
    """Estimate an n-gram model.

    Args:
        token_ids: The training text, which ends with a newline.
        vocab_size: The number of token ids.
        order: The length of the longest n-grams.
        is_list: Whether each line is independent, so that no n-gram continues past a newline.
    """
    keys_by_level, counts_by_level = _count_ngrams(token_ids, vocab_size, order, is_list)

    # The unigrams all have the root as their context, which backs off to a uniform distribution.
    root_indices = np.zeros(vocab_size, np.int64)
    unigram_probabilities, root_backoff = _discount_counts(counts_by_level[0], root_indices, 1)
    probabilities = [np.zeros(1, np.float32), unigram_probabilities + root_backoff / vocab_size]
    backoff_weights = [np.ones(1, np.float32)]

    singleton_discounts = []
    first_parent_node = 1
    for level in range(1, order):
        keys = keys_by_level[level]
        counts = counts_by_level[level]
        parent_count = len(keys_by_level[level - 1])
        level_probabilities, parent_backoff_weights = _discount_counts(
            counts, keys // vocab_size, parent_count
        )
        probabilities.append(level_probabilities)
        backoff_weights.append(parent_backoff_weights)
        singleton_discounts.append(float(_estimate_discounts(counts)[1]))
        keys += first_parent_node * vocab_size  # from an index within the level to a node
        first_parent_node += parent_count
    backoff_weights.append(np.ones(len(keys_by_level[-1]), np.float32))  # leaves are not contexts

    return KneserNeyLM(
        keys=np.concatenate([[-1], *keys_by_level]),
        discounted_probabilities=np.concatenate(probabilities),
        backoff_weights=np.concatenate(backoff_weights),
        order=order,
        vocab_size=vocab_size,
        singleton_discounts=singleton_discounts,
    )


def estimate_unknown_count(token_counts: np.ndarray) -> int:
    """Return the Good-Turing estimate of the unknown tokens in a new text of the same length.

    It is the number of tokens whose entry in `token_counts` is 1.
    """
    return int(np.count_nonzero(token_counts == 1))


def _count_ngrams(
    token_ids: np.ndarray, vocab_size: int, order: int, is_list: bool
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the keys and the Kneser-Ney counts of each level. Level i has length i + 1."""
    token_counts = TokenSequence(token_ids).count_tokens(vocab_size)
    keys_by_level = [np.arange(vocab_size)]
    counts_by_level = [token_counts]

    text = np.concatenate([np.array([NEWLINE_ID], token_ids.dtype), token_ids])
    # For each position, the n-gram of the previous level that starts there.
    index_by_position = text.astype(np.int32)
    is_valid_start = np.ones(len(text), bool)
    for length in range(2, order + 1):
        is_valid_start = is_valid_start[:-1]
        if is_list and length > 2:
            is_valid_start &= text[length - 2 : -1] != NEWLINE_ID
        ngrams = _find_unique_ngrams(
            index_by_position[:-1], text[length - 1 :], is_valid_start, vocab_size
        )
        # A lower-order n-gram gets its continuation count, which is the number of distinct tokens
        # that precede it. If there are none, it keeps its raw count.
        suffix_indices = index_by_position[ngrams.example_positions + 1]
        continuation_counts = np.bincount(suffix_indices, minlength=len(keys_by_level[-1]))
        lower_counts = np.where(continuation_counts, continuation_counts, counts_by_level[-1])
        counts_by_level[-1] = lower_counts.astype(np.int32)

        keys_by_level.append(ngrams.keys)
        counts_by_level.append(ngrams.counts)
        index_by_position = ngrams.index_by_position

    counts_by_level[0][UNKNOWN_ID] += estimate_unknown_count(token_counts)
    return keys_by_level, counts_by_level


def _find_unique_ngrams(
    prefix_indices: np.ndarray, last_token_ids: np.ndarray, is_valid: np.ndarray, vocab_size: int
) -> _UniqueNGrams:
    """Group the positions where `is_valid` by n-gram. Each array argument is (position_count,)."""
    positions = np.flatnonzero(is_valid).astype(np.int32)
    keys = prefix_indices[positions].astype(np.int64) * vocab_size + last_token_ids[positions]
    max_key = int(keys.max(initial=0))
    if max_key < 2**_PACKED_KEY_BITS and len(is_valid) < 2**_PACKED_POSITION_BITS:
        # `sort` is several times as fast as `argsort`, so pack each position into its key.
        keys <<= _PACKED_POSITION_BITS
        keys |= positions
        keys.sort()
        positions = (keys & (2**_PACKED_POSITION_BITS - 1)).astype(np.int32)
        keys >>= _PACKED_POSITION_BITS
    else:
        sort_order = keys.argsort()
        keys = keys[sort_order]
        positions = positions[sort_order]

    starts_group = np.append(True, keys[1:] != keys[:-1])[: len(keys)]  # `keys` can be empty
    index_by_position = np.zeros(len(is_valid), np.int32)
    index_by_position[positions] = starts_group.cumsum(dtype=np.int32) - 1
    group_starts = np.flatnonzero(starts_group)
    return _UniqueNGrams(
        keys=keys[group_starts],
        example_positions=positions[group_starts],
        index_by_position=index_by_position,
        counts=np.diff(group_starts, append=len(keys)).astype(np.int32),
    )


def _discount_counts(
    counts: np.ndarray, context_indices: np.ndarray, context_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each n-gram's discounted probability, and each context's backoff weight."""
    probabilities = counts - _estimate_discounts(counts).take(counts, mode="clip")
    probabilities /= np.bincount(context_indices, counts)[context_indices]
    backoff_weights = 1 - np.bincount(context_indices, probabilities, context_count)
    return probabilities.astype(np.float32), backoff_weights.astype(np.float32)


def _estimate_discounts(counts: np.ndarray) -> np.ndarray:
    """Return Chen and Goodman's discounts for a count of 0, 1, 2, and 3 or more.

    D_k = k - (k + 1) * Y * n_(k+1) / n_k, where Y = n_1 / (n_1 + 2 * n_2), and n_k is the number of
    n-grams with count k.
    """
    # n_1 to n_4, with add-one smoothing.
    n = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1.0
    k = np.arange(1, 4)
    estimates = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    min_discounts = MIN_SINGLETON_DISCOUNT * k
    max_discounts = k - (1 - MAX_SINGLETON_DISCOUNT)
    return np.concatenate([[0], np.clip(estimates, min_discounts, max_discounts)])
