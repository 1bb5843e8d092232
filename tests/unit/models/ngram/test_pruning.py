"""Removing singleton n-grams, compared with direct counting."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import VERSE_TEXT
from textgen.data.token_sequence import TokenSequence, encode_corpus
from textgen.models.ngram.counting import train_kneser_ney
from textgen.models.ngram.pruning import prune_singletons, prune_spans, prune_tokens
from textgen.text.tokenizers import WordTokenizer
from textgen.text.vocabulary import NEWLINE_ID

VOCAB_SIZE = 6
token_id_lists = st.lists(st.integers(1, 5), max_size=80).map(lambda ids: [*ids, NEWLINE_ID])
orders = st.integers(2, 5)


def collect_ngrams(ngram_lm):
    ngram_by_node = [()]
    for key in ngram_lm.keys[1:].tolist():
        parent_node, token_id = divmod(key, ngram_lm.vocab_size)
        ngram_by_node.append((*ngram_by_node[parent_node], token_id))
    return {ngram for ngram in ngram_by_node if len(ngram) > 1}


def collect_repeated_ngrams(token_ids, order):
    text = (NEWLINE_ID, *token_ids)
    counts = Counter(
        text[start : start + length]
        for length in range(2, order + 1)
        for start in range(len(text) - length + 1)
    )
    return {ngram for ngram, count in counts.items() if count > 1}


@given(token_id_lists, orders, st.booleans())
def test_pruning_keeps_no_singleton(token_ids, order, is_list):
    pruned = prune_singletons(train_kneser_ney(np.array(token_ids), VOCAB_SIZE, order, is_list))
    assert collect_ngrams(pruned) <= collect_repeated_ngrams(token_ids, order)


@given(token_id_lists, orders, st.booleans())
def test_pruned_probabilities_sum_to_one(token_ids, order, is_list):
    pruned = prune_singletons(train_kneser_ney(np.array(token_ids), VOCAB_SIZE, order, is_list))
    sequences = [
        TokenSequence(np.array([*token_ids[:7], next_id])) for next_id in range(VOCAB_SIZE)
    ]
    total = sum(pruned.score_sequence(sequence, is_list)[-1] for sequence in sequences)
    assert total == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("has_discounts", [True, False])
def test_pruning_keeps_almost_all_repeated_ngrams(has_discounts):
    vocabulary, sequence = encode_corpus([VERSE_TEXT], WordTokenizer(), 30_000)
    ngram_lm = train_kneser_ney(sequence.token_ids, len(vocabulary), order=4, is_list=False)
    if not has_discounts:
        ngram_lm = replace(ngram_lm, singleton_discounts=())
    kept = collect_ngrams(prune_singletons(ngram_lm))
    repeated = collect_repeated_ngrams(sequence.token_ids.tolist(), order=4)
    assert kept <= repeated
    assert len(kept) > 0.995 * len(repeated)


@given(token_ids=token_id_lists, order=orders)
def test_pruning_a_token_keeps_all_other_ngrams(token_ids, order):
    ngram_lm = train_kneser_ney(np.array(token_ids), VOCAB_SIZE, order, is_list=False)
    pruned_lm = prune_tokens(ngram_lm, np.arange(VOCAB_SIZE) != 3)
    assert collect_ngrams(pruned_lm) == {
        tuple(token_id - (token_id > 3) for token_id in ngram)
        for ngram in collect_ngrams(ngram_lm)
        if 3 not in ngram
    }
    probabilities, _ = pruned_lm.predict(pruned_lm.prefill(np.array([2, 3])))
    assert probabilities.sum() == pytest.approx(1, abs=1e-4)


def test_pruning_a_span_keeps_the_ngrams_that_other_passages_need():
    ngram_lm = train_kneser_ney(np.array([2, 3, 4, 1, 5, 3, 4, 1]), VOCAB_SIZE, 3, is_list=False)
    pruned_lm = prune_spans(ngram_lm, np.array([1, 2, 3, 4]), np.array([False, True, True, False]))
    removed_ngrams = collect_ngrams(ngram_lm) - collect_ngrams(pruned_lm)
    assert removed_ngrams == {(1, 2), (2, 3), (1, 2, 3), (2, 3, 4)}
