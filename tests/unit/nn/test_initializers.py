import numpy as np
import pytest

from textgen.nn.cells import CELL_TYPES
from textgen.nn.initializers import initialize_recurrent


def initialize_layer(cell_type, **options):
    rng = np.random.default_rng(0)
    return initialize_recurrent(rng, "layer", cell_type, input_dim=3, hidden_size=2, **options)


@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_recurrent_kernel_has_orthonormal_rows(cell_type):
    kernel = initialize_layer(cell_type)["layer/recurrent_kernel"]
    np.testing.assert_allclose(kernel @ kernel.T, np.eye(2), atol=1e-6)


def test_forget_bias_applies_only_to_the_forget_gate():
    bias = initialize_layer("lstm", forget_bias=2)["layer/bias"]
    assert bias.tolist() == [0, 0, 2, 2, 0, 0, 0, 0]


def test_gru_has_an_input_bias_and_a_recurrent_bias():
    assert initialize_layer("gru")["layer/bias"].shape == (2, 6)
