import numpy as np
import pytest

from tests.support.weights import randomize_weights
from textgen.nn.cells import (
    CELL_STEP_FUNCTIONS,
    CELL_TYPES,
    STATE_COUNTS,
    CellWeights,
    activate_lstm_gates,
    project_inputs,
    scan_layers,
)
from textgen.nn.initializers import initialize_recurrent

BATCH_SIZE = 2
HIDDEN_SIZE = 3


def build_layers(cell_type):
    rng = np.random.default_rng(0)
    weights = {}
    for name in ("first", "second"):
        weights |= initialize_recurrent(rng, name, cell_type, HIDDEN_SIZE, HIDDEN_SIZE)
    weights = randomize_weights(weights)
    return [CellWeights.from_layer(name, weights.__getitem__) for name in ("first", "second")]


def test_lstm_gates_are_three_sigmoids_and_a_tanh():
    values = np.float32([[-2, 0.5, 3]])
    sigmoid = 1 / (1 + np.exp(-values))
    expected = np.hstack([sigmoid, sigmoid, np.tanh(values), sigmoid])
    np.testing.assert_allclose(activate_lstm_gates(np, np.tile(values, 4)), expected, atol=1e-6)


@pytest.mark.parametrize("sequence_length", [1, 4])
@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_scan_layers_equals_stepping_each_layer(cell_type, sequence_length):
    layers = build_layers(cell_type)
    inputs = np.random.default_rng(1).normal(size=(sequence_length, BATCH_SIZE, HIDDEN_SIZE))
    zero_state = [np.zeros((BATCH_SIZE, HIDDEN_SIZE))] * STATE_COUNTS[cell_type]
    states = [zero_state, zero_state]
    expected_outputs = []
    for hidden in inputs:
        for index, weights in enumerate(layers):
            projected = project_inputs(weights, hidden)
            states[index] = CELL_STEP_FUNCTIONS[cell_type](np, projected, weights, states[index])
            hidden = states[index][0]
        expected_outputs.append(hidden)

    projected = project_inputs(layers[0], inputs.reshape(-1, HIDDEN_SIZE))
    outputs, final_state = scan_layers(cell_type, layers, projected, zero_state * 2)

    np.testing.assert_allclose(outputs, np.concatenate(expected_outputs))
    np.testing.assert_allclose(final_state, [*states[0], *states[1]])
