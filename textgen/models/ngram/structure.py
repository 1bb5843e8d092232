"""Recovering the n-grams, and approximately their counts, from the trie of a `KneserNeyLM`."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textgen.models.ngram.kneser_ney import KneserNeyLM


class NGramGraph(NamedTuple):
    """The longest n-grams, each of which is an edge from its prefix's node to its suffix's.

    The training text is a path in this graph.
    """

    token_ids: np.ndarray  # (edge_count, order)
    prefix_nodes: np.ndarray  # (edge_count,)
    suffix_nodes: np.ndarray  # (edge_count,)


def find_levels(ngram_lm: KneserNeyLM) -> list[slice]:
    """Return the range of nodes for each n-gram length from 2."""
    level_starts = [ngram_lm.vocab_size + 1]
    for _ in range(ngram_lm.order - 1):
        min_child_key = level_starts[-1] * ngram_lm.vocab_size
        level_starts.append(int(ngram_lm.keys.searchsorted(min_child_key)))
    return [slice(start, end) for start, end in pairwise(level_starts)]


def find_suffix_nodes(ngram_lm: KneserNeyLM) -> np.ndarray:
    """Return, for each node, the node of its n-gram without the first token."""
    keys = ngram_lm.keys
    vocab_size = ngram_lm.vocab_size
    suffix_nodes = np.zeros(len(keys), np.int32)
    for level in find_levels(ngram_lm):
        parent_nodes, last_token_ids = np.divmod(keys[level], vocab_size)
        suffix_keys = suffix_nodes[parent_nodes].astype(np.int64) * vocab_size + last_token_ids
        suffix_nodes[level] = keys.searchsorted(suffix_keys)
    return suffix_nodes


def build_ngram_graph(ngram_lm: KneserNeyLM) -> NGramGraph:
    """Return the graph of the n-grams of length `ngram_lm.order`."""
    level = find_levels(ngram_lm)[-1]
    nodes = np.arange(level.start, level.stop)
    token_ids = np.zeros((len(nodes), ngram_lm.order), np.int32)
    for column in reversed(range(ngram_lm.order)):
        nodes, token_ids[:, column] = np.divmod(ngram_lm.keys[nodes], ngram_lm.vocab_size)
    prefix_nodes = ngram_lm.keys[level] // ngram_lm.vocab_size
    return NGramGraph(token_ids, prefix_nodes, find_suffix_nodes(ngram_lm)[level])


def count_neighbours(ngram_lm: KneserNeyLM) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of distinct tokens before each token id, and the number after it."""
    vocab_size = ngram_lm.vocab_size
    parent_nodes, second_ids = np.divmod(ngram_lm.keys[find_levels(ngram_lm)[0]], vocab_size)
    predecessor_counts = np.bincount(second_ids, minlength=vocab_size)
    return predecessor_counts, np.bincount(parent_nodes - 1, minlength=vocab_size)


def find_ngram_nodes(ngram_lm: KneserNeyLM, token_ids: np.ndarray, length: int) -> np.ndarray:
    """Return the node of each `length` consecutive `token_ids`, or -1 if there is none."""
    nodes = token_ids.astype(np.int64) + 1
    for offset in range(1, length):
        query_keys = nodes[:-1] * ngram_lm.vocab_size + token_ids[offset:]
        child_nodes = ngram_lm.keys.searchsorted(query_keys)
        is_found = (nodes[:-1] > 0) & (ngram_lm.keys.take(child_nodes, mode="clip") == query_keys)
        nodes = np.where(is_found, child_nodes, -1)
    return nodes


def estimate_counts(ngram_lm: KneserNeyLM, token_ids: np.ndarray) -> np.ndarray:
    """Estimate how often each of the longest n-grams in `token_ids` occurred in training.

    The trie stores neither counts nor discounts, so this assumes that every discount is 1. A
    context's total count is then its number of successors divided by its backoff weight.
    """
    nodes = find_ngram_nodes(ngram_lm, token_ids, ngram_lm.order)
    counts = np.zeros(len(nodes))
    for index in np.flatnonzero(nodes > 0):
        context_node = ngram_lm.keys[nodes[index]] // ngram_lm.vocab_size
        successor_count = len(ngram_lm.get_successors(context_node))
        context_total = successor_count / ngram_lm.backoff_weights[context_node]
        counts[index] = 1 + ngram_lm.discounted_probabilities[nodes[index]] * context_total
    return counts
