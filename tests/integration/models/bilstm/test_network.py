"""The BiLSTM against its definition and its NumPy form.

The first three tests show that the network cannot see the token that it predicts.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

import textgen
from tests.support.files import write_file
from tests.support.weights import randomize_weights, read_history
from textgen.models.bilstm.config import BiLSTMConfig, initialize_weights
from textgen.models.bilstm.inference import NumpyBiLSTM
from textgen.models.bilstm.input_ngrams import NGramLookup, find_frequent_ngrams
from textgen.nn.cells import STATE_COUNTS, CellWeights

CONFIG = BiLSTMConfig(
    vocab_size=9, embedding_dim=6, hidden_size=5, backward_hidden_size=4, window_size=3
)
BATCH_SIZE = 2
SEQUENCE_LENGTH = 12
TOKEN_IDS = np.random.default_rng(0).integers(2, 9, (BATCH_SIZE, SEQUENCE_LENGTH)).astype(np.int32)
INPUT_NGRAMS = find_frequent_ngrams(np.tile(TOKEN_IDS[0], 30), CONFIG.vocab_size)


def build_network(config, device):
    from textgen.models.bilstm.network import BiLSTMNetwork

    weights = randomize_weights(initialize_weights(config, np.ones(config.vocab_size), seed=0))
    return BiLSTMNetwork(config, weights, device)


def create_zero_carry(config):
    zeros = np.zeros((BATCH_SIZE, config.hidden_size), np.float32)
    return [zeros] * config.layer_count * STATE_COUNTS[config.cell_type]


def compute_features(network, **inputs):
    features, _ = network.compute_features(inputs, create_zero_carry(network.config))
    return np.array(features)


def build_stock_lstm(weights, layer_name, **layer_options):
    import keras

    cell_weights = CellWeights.from_layer(layer_name, weights.__getitem__)
    layer = keras.layers.LSTM(len(cell_weights.recurrent_kernel), **layer_options)
    layer.build((None, None, CONFIG.embedding_dim))
    layer.set_weights(cell_weights)
    return layer


def test_later_tokens_never_change_an_earlier_prediction(cpu):
    network = build_network(CONFIG, cpu)
    changed_ids = TOKEN_IDS.copy()
    changed_ids[:, 7:] = 1
    position_count = SEQUENCE_LENGTH - (CONFIG.window_size - 1)
    original = compute_features(network, input_ids=TOKEN_IDS).reshape(position_count, -1)
    changed = compute_features(network, input_ids=changed_ids).reshape(position_count, -1)
    np.testing.assert_array_equal(original[:5], changed[:5])  # position 4 has read up to token 6
    assert (original[5:] != changed[5:]).any(axis=1).all()


def test_shared_pass_gives_the_loss_of_separate_prefixes(cpu):
    network = build_network(CONFIG, cpu)
    window_size = CONFIG.window_size
    inputs = {"input_ids": TOKEN_IDS[:, :-1], "target_ids": TOKEN_IDS[:, window_size:]}
    shared_loss, _, _ = network.compute_loss(inputs, {}, create_zero_carry(CONFIG))

    weights = network.initial_weights
    forward_layer = build_stock_lstm(weights, "forward0")
    backward_layer = build_stock_lstm(weights, "backward", go_backwards=True)
    losses = []
    for end in range(window_size, SEQUENCE_LENGTH):
        prefix = weights["embedding"][TOKEN_IDS[:, :end]]
        forward_output = forward_layer(prefix[:, window_size - 1 :])
        backward_output = backward_layer(prefix[:, -window_size:])
        hidden = np.hstack([forward_output, backward_output])
        features = hidden @ weights["projection/kernel"] + weights["projection/bias"]
        logits = features @ weights["embedding"].T + weights["output_bias"]
        losses.append(-log_softmax(logits, axis=1)[np.arange(BATCH_SIZE), TOKEN_IDS[:, end]])
    assert float(shared_loss) == pytest.approx(np.mean(losses), abs=1e-5)


def test_random_letters_cannot_be_predicted():
    letters = "".join(np.random.default_rng(0).choice(list("abcd"), 20_000))
    model = textgen.train(write_file("abcd.txt", letters), level="char", units=32, epochs=3)
    entropy = pytest.approx(math.log(4), abs=0.03)
    assert model.report["valid_network_loss"] == entropy
    assert read_history(model.path.parent)[-1]["loss"] == entropy


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"cell_type": "gru", "layer_count": 2},
        {"cell_type": "rnn", "label_count": 2},
        {"backward_hidden_size": 0, "window_size": 1},
        pytest.param({"input_ngrams": INPUT_NGRAMS}, id="ngrams"),
        pytest.param({"input_ngrams": INPUT_NGRAMS, "window_size": 6}, id="ngrams, long window"),
    ],
    ids=str,
)
def test_stepwise_numpy_features_match_keras(cpu, overrides):
    config = replace(CONFIG, **overrides)
    network = build_network(config, cpu)
    context_length = config.context_length
    inputs = {"input_ids": TOKEN_IDS}
    if config.input_ngrams:
        inputs["ngram_rows"] = NGramLookup(INPUT_NGRAMS).find_rows(np, TOKEN_IDS, context_length)
    label_ids = None
    if config.label_count:
        label_ids = np.array([0, 1])
        inputs["label_ids"] = label_ids[:, None].repeat(SEQUENCE_LENGTH - context_length, axis=1)

    rnn = NumpyBiLSTM(config, network.initial_weights)
    state = [*create_zero_carry(config), TOKEN_IDS[:, :context_length]]
    step_features = []
    for step_ids in TOKEN_IDS.T[context_length:]:
        features, state = rnn.forward(state, step_ids[None], label_ids)
        step_features.append(features)
    expected = compute_features(network, **inputs)
    np.testing.assert_allclose(np.concatenate(step_features), expected, atol=1e-5)
