"""The n-gram trie, compared with direct counting."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from textgen.models.ngram.counting import train_kneser_ney
from textgen.text.vocabulary import NEWLINE_ID

token_id_lists = st.lists(st.integers(0, 4), max_size=60).map(lambda ids: [*ids, NEWLINE_ID])
# With 256 tokens, ids fill a byte. With 70,000, a naive key for a 5-gram would overflow 64 bits.
vocab_sizes = st.sampled_from([5, 256, 70_000])


def decode_node(ngram_lm, node):
    if node == 0:
        return ()
    parent_node, token_id = divmod(int(ngram_lm.keys[node]), ngram_lm.vocab_size)
    return (*decode_node(ngram_lm, parent_node), token_id)


@given(token_id_lists, vocab_sizes, st.integers(2, 5), st.booleans())
def test_trie_contains_exactly_the_ngrams_of_the_text(token_ids, vocab_size, order, is_list):
    ngram_lm = train_kneser_ney(np.array(token_ids, np.uint8), vocab_size, order, is_list)

    text = (NEWLINE_ID, *token_ids)
    expected = {
        text[start : start + length]
        for length in range(2, order + 1)
        for start in range(len(text) - length + 1)
    }
    if is_list:
        expected = {ngram for ngram in expected if NEWLINE_ID not in ngram[1:-1]}
    actual = [decode_node(ngram_lm, node) for node in range(1 + vocab_size, len(ngram_lm.keys))]
    assert actual == sorted(expected, key=lambda ngram: (len(ngram), ngram))


def test_unigram_probability_follows_the_continuation_count():
    """Chen and Goodman's example: "Francisco" is frequent, but it only follows "San"."""
    san_id = 2
    francisco_id = 3
    glasses_id = 4
    token_ids = [san_id, francisco_id] * 20
    for preceding_id in (5, 6, 7, 8):
        token_ids += [preceding_id, glasses_id]
    ngram_lm = train_kneser_ney(np.array([*token_ids, NEWLINE_ID]), 9, order=3, is_list=False)
    assert ngram_lm.unigram_probabilities[glasses_id] > ngram_lm.unigram_probabilities[francisco_id]


def test_large_token_ids_give_the_same_probabilities_as_small_ones():
    small_ids = np.append(np.random.default_rng(0).integers(2, 30, 3000), NEWLINE_ID)
    large_ids = np.where(small_ids > NEWLINE_ID, small_ids + 999_970, small_ids)
    small_lm = train_kneser_ney(small_ids, 30, order=4, is_list=False)
    large_lm = train_kneser_ney(large_ids, 1_000_000, order=4, is_list=False)
    assert large_lm.keys.dtype == np.int64
    np.testing.assert_array_equal(
        large_lm.discounted_probabilities[1_000_001:], small_lm.discounted_probabilities[31:]
    )
