"""The textbook preset."""

import numpy as np
import pytest

import textgen
from tests.support.files import VERSE_TEXT
from tests.support.weights import randomize_weights
from textgen.models.textbook.config import TextbookConfig, initialize_weights
from textgen.models.textbook.inference import NumpyTextbookRNN


@pytest.fixture(scope="module")
def model(train_cached):
    return train_cached("textbook", VERSE_TEXT[:1500], preset="textbook", units=32, epochs=25)


def test_numpy_logits_match_keras(cpu):
    from textgen.models.textbook.network import TextbookNetwork

    config = TextbookConfig(
        vocab_size=9, embedding_dim=6, hidden_size=5, backward_hidden_size=5, window_size=6
    )
    weights = randomize_weights(initialize_weights(config, seed=0))
    token_ids = np.random.default_rng(0).integers(2, 9, (2, 4)).astype(np.int32)
    padded_ids = np.pad(token_ids, ((0, 0), (2, 0)))
    expected = TextbookNetwork(config, weights, cpu).compute_logits(padded_ids)

    rnn = NumpyTextbookRNN(config, weights)
    features, _ = rnn.forward(rnn.create_zero_state(2), token_ids.T)
    np.testing.assert_allclose(rnn.compute_logits(features[-2:]), expected, atol=1e-5)


def test_training_fits_the_text(model):
    assert model.history[-1]["accuracy"] > 0.8


def test_nothing_is_held_out(model):
    assert "valid_loss" not in model.report


def test_generated_text_is_lower_case(model):
    assert model.generate("the", length=5).islower()


def test_fine_tuning_by_name_keeps_the_variant(model):
    model.save("checkpoints/verse.safetensors")
    fine_tuned = textgen.train(texts=[VERSE_TEXT[1500:2000]], init="verse.safetensors", epochs=1)
    assert fine_tuned.info()["textbook"]


def test_window_limits_the_prefixes(model):
    assert model.config.window_size > 3
    limited_model = textgen.train(
        texts=[VERSE_TEXT[:300]], preset="textbook", window=3, units=4, epochs=1
    )
    assert limited_model.encode("in the town of athy").shape == (1, 3)


def test_dropout_is_rejected():
    with pytest.raises(textgen.TextgenError, match="has no dropout"):
        textgen.train(texts=[VERSE_TEXT[:300]], preset="textbook", dropout=0.5)
