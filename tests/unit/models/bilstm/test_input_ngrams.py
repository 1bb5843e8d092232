import numpy as np

from textgen.models.bilstm import input_ngrams
from textgen.models.bilstm.input_ngrams import NGramLookup, find_frequent_ngrams


def test_only_frequent_ngrams_are_found():
    token_ids = np.array([2, 3] * 21 + [4, 5], np.uint8)
    expected = {(2, 3), (3, 2), (2, 3, 2), (3, 2, 3), (2, 3, 2, 3)}  # (3, 2, 3, 2) occurs 19 times
    assert set(find_frequent_ngrams(token_ids, vocab_size=6)) == expected


def test_limit_keeps_the_suffix_of_each_ngram(monkeypatch):
    monkeypatch.setattr(input_ngrams, "_MAX_NGRAM_COUNT", 20)
    ngrams = find_frequent_ngrams(np.random.default_rng(0).integers(0, 3, 5000), vocab_size=3)
    assert len(ngrams) == 20
    assert {ngram[1:] for ngram in ngrams if len(ngram) > 2} <= set(ngrams)


def test_lookup_matches_a_dictionary_even_for_larger_token_ids():
    rng = np.random.default_rng(0)
    ngrams = find_frequent_ngrams(rng.integers(0, 4, 5000), vocab_size=4)
    row_by_ngram = {ngram: row for row, ngram in enumerate(ngrams, 1)}
    token_ids = rng.integers(0, 7, 500).tolist()
    expected = [
        [row_by_ngram.get(tuple(token_ids[end - length : end]), 0) for length in (2, 3, 4)]
        for end in range(6, len(token_ids) + 1)
    ]
    rows = NGramLookup(ngrams).find_rows(np, np.array([token_ids]), context_length=5)
    assert rows.tolist() == [expected]
