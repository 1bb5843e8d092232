"""Removing n-grams: private ones, and singletons, from which a passage could be reconstructed.

The trie stores no counts, but n-grams that occurred once can be recognized. Their probability is
`(1 - discount) / context_total`, and `context_total` is an integer.
"""

import numpy as np

from textgen.models.ngram.counting import MAX_SINGLETON_DISCOUNT, MIN_SINGLETON_DISCOUNT
from textgen.models.ngram.kneser_ney import KneserNeyLM
from textgen.models.ngram.structure import find_levels, find_ngram_nodes, find_suffix_nodes
from textgen.text.vocabulary import UNKNOWN_ID

_FLOAT32_TOLERANCE = 4e-7  # relative


def prune_singletons(ngram_lm: KneserNeyLM) -> KneserNeyLM:
    """Return `ngram_lm` without its singletons, except that all unigrams are kept."""
    return _select_nodes(ngram_lm, _mark_repeated_nodes(ngram_lm))


def prune_spans(
    ngram_lm: KneserNeyLM, token_ids: np.ndarray, is_in_span: np.ndarray
) -> KneserNeyLM:
    """Remove the n-grams of a text that overlap some spans, unless a longer one needs them.

    Args:
        ngram_lm: The model to prune.
        token_ids: The text.
        is_in_span: Whether each token is in a span.
    """
    suffix_nodes = find_suffix_nodes(ngram_lm)
    is_kept = np.ones(len(ngram_lm.keys), bool)
    is_needed = np.zeros(len(ngram_lm.keys), bool)
    span_totals = np.append(0, is_in_span.cumsum())
    for length, level in reversed(list(enumerate(find_levels(ngram_lm), 2))):
        nodes = find_ngram_nodes(ngram_lm, token_ids, length)
        nodes = nodes[(nodes > 0) & (span_totals[length:] > span_totals[:-length])]
        is_kept[nodes] = is_needed[nodes]
        is_needed[ngram_lm.keys[level][is_kept[level]] // ngram_lm.vocab_size] = True
        is_needed[suffix_nodes[level][is_kept[level]]] = True
    return _select_nodes(ngram_lm, is_kept)


def prune_tokens(ngram_lm: KneserNeyLM, is_token_kept: np.ndarray) -> KneserNeyLM:
    """Return `ngram_lm` for a vocabulary of only the tokens that `is_token_kept` marks."""
    parent_nodes, last_token_ids = np.divmod(ngram_lm.keys, ngram_lm.vocab_size)
    is_kept = is_token_kept[last_token_ids]
    is_kept[0] = True  # the root
    for level in find_levels(ngram_lm):
        is_kept[level] &= is_kept[parent_nodes[level]]
    return _select_nodes(ngram_lm, is_kept)


def _select_nodes(ngram_lm: KneserNeyLM, is_kept: np.ndarray) -> KneserNeyLM:
    """Return `ngram_lm` with only the nodes that `is_kept` marks.

    The probability of a removed n-gram is added to the backoff weight of its context. That of a
    removed unigram goes to the unknown token, and the other tokens are renumbered.
    """
    vocab_size = ngram_lm.vocab_size
    parent_nodes, last_token_ids = np.divmod(ngram_lm.keys, vocab_size)

    removed_mass = np.bincount(
        parent_nodes[~is_kept], ngram_lm.discounted_probabilities[~is_kept], len(is_kept)
    )
    backoff_weights = (ngram_lm.backoff_weights + removed_mass).astype(np.float32)
    backoff_weights[0] = ngram_lm.backoff_weights[0]
    probabilities = ngram_lm.discounted_probabilities[is_kept]
    probabilities[1 + UNKNOWN_ID] += removed_mass[0]

    new_node_by_old_node = is_kept.cumsum() - 1
    new_token_ids = new_node_by_old_node[1 + last_token_ids[is_kept]] - 1
    vocab_size = int(new_node_by_old_node[vocab_size])
    keys = new_node_by_old_node[parent_nodes[is_kept]] * vocab_size + new_token_ids
    keys[0] = ngram_lm.keys[0]  # the root has no parent

    # A context without successors gets exactly 1. A rounding error would reveal that it had some.
    child_counts = np.bincount(keys[1:] // vocab_size, minlength=len(keys))
    backoff_weights = np.where(child_counts, backoff_weights[is_kept], 1)
    return KneserNeyLM(
        keys=keys,
        discounted_probabilities=probabilities,
        backoff_weights=backoff_weights.astype(np.float32),
        order=ngram_lm.order,
        vocab_size=vocab_size,
    )


def _mark_repeated_nodes(ngram_lm: KneserNeyLM) -> np.ndarray:
    """Return, for each node, whether it is the root, a unigram or a repeated n-gram."""
    keys = ngram_lm.keys
    vocab_size = ngram_lm.vocab_size
    levels = find_levels(ngram_lm)
    suffix_nodes = find_suffix_nodes(ngram_lm)

    is_repeated = np.ones(len(keys), bool)
    for level_index, level in enumerate(levels):
        is_repeated[level] = ~_mark_count_one(ngram_lm, level_index, level)
    # Lower orders have continuation counts, so a suffix of a repeated n-gram can have count 1.
    for level in reversed(levels):
        is_repeated[suffix_nodes[level][is_repeated[level]]] = True
    # An n-gram is repeated only if its prefix and its suffix are.
    for level in levels:
        parent_nodes = keys[level] // vocab_size
        is_repeated[level] &= is_repeated[parent_nodes] & is_repeated[suffix_nodes[level]]
    return is_repeated


def _mark_count_one(ngram_lm: KneserNeyLM, level_index: int, level: slice) -> np.ndarray:
    """Return whether the probability of each node in `level` is consistent with a count of 1."""
    probabilities = ngram_lm.discounted_probabilities[level].astype(np.float64)
    if ngram_lm.singleton_discounts:
        discounted_counts = [1 - ngram_lm.singleton_discounts[level_index]]
    else:
        parent_nodes = ngram_lm.keys[level] // ngram_lm.vocab_size
        discounted_counts = _guess_discounted_counts(probabilities, parent_nodes)
    has_count_one = np.zeros(len(probabilities), bool)
    for discounted_count in discounted_counts:
        context_totals = discounted_count / probabilities
        errors = np.abs(context_totals - context_totals.round())
        has_count_one |= errors < _FLOAT32_TOLERANCE * context_totals
    return has_count_one


def _guess_discounted_counts(probabilities: np.ndarray, parent_nodes: np.ndarray) -> list[float]:
    """Return candidates for `1 - discount`, for a model whose discounts are unknown.

    Most contexts occur once, so it is usually the most frequent probability of an only child.
    """
    is_only_child = np.bincount(parent_nodes)[parent_nodes] == 1
    values, frequencies = np.unique(probabilities[is_only_child], return_counts=True)
    most_frequent = values[np.argsort(-frequencies)[:1]]
    return [*most_frequent, 1 - MIN_SINGLETON_DISCOUNT, 1 - MAX_SINGLETON_DISCOUNT]
