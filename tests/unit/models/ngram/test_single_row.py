"""The single-row decoder, compared with the batch code."""

import numpy as np
import pytest

from textgen.models.ngram import single_row
from textgen.models.ngram.counting import train_kneser_ney

VOCAB_SIZE = 30
BOOSTS = (150.0, 1.0, 3.0)


def compute_outputs(ngram_lm, state):
    """Return the weighted probabilities and the boosted scores for the first row of `state`."""
    probabilities = np.zeros((len(state), VOCAB_SIZE), np.float32)
    boost_successors = ngram_lm.add_probabilities(probabilities, state, 0.5)
    scores = probabilities.copy()
    boost_successors(scores, BOOSTS)
    return probabilities[0], scores[0]


@pytest.mark.parametrize("max_cached_elements", [300, 1_000_000])
def test_one_row_equals_row_of_batch(monkeypatch, max_cached_elements):
    monkeypatch.setattr(single_row, "_MAX_CACHED_ELEMENTS", max_cached_elements)
    # With Zipf's law, a context of any length can have many successors, a few or none.
    token_ids = np.random.default_rng(0).zipf(1.5, 5100) % VOCAB_SIZE
    ngram_lm = train_kneser_ney(token_ids[:5000], VOCAB_SIZE, order=4, is_list=False)
    state = ngram_lm.prefill(np.zeros(0, int))
    batch_state = state.repeat(2, 0)
    for token_id in token_ids[5000:]:
        state = ngram_lm.decode_step(state, np.full(1, token_id))
        batch_state = ngram_lm.decode_step(batch_state, np.full(2, token_id))
        assert state[0].tolist() == batch_state[0].tolist()
        expected = compute_outputs(ngram_lm, batch_state)
        np.testing.assert_allclose(compute_outputs(ngram_lm, state), expected, rtol=1e-5)
