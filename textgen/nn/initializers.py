"""Weight initializers. They use NumPy, so a seed gives the same weights on every backend."""

import numpy as np

from textgen.nn.cells import GATE_COUNTS
from textgen.storage.tensors import Tensors


def sample_uniform(rng: np.random.Generator, limit: float, *shape: int) -> np.ndarray:
    """Draw a float32 array of `shape` from `rng`, uniform between `-limit` and `limit`."""
    return (rng.random(shape, np.float32) * 2 - 1) * np.float32(limit)


def sample_glorot_uniform(rng: np.random.Generator, input_dim: int, output_dim: int) -> np.ndarray:
    """Draw an (`input_dim`, `output_dim`) kernel from `rng`, as Keras's `GlorotUniform` does."""
    limit = (6 / (input_dim + output_dim)) ** 0.5
    return sample_uniform(rng, limit, input_dim, output_dim)


def initialize_dense(
    rng: np.random.Generator, layer_name: str, input_dim: int, output_dim: int
) -> Tensors:
    """Return a Glorot (`input_dim`, `output_dim`) kernel and a zero bias, under `layer_name`."""
    return {
        f"{layer_name}/kernel": sample_glorot_uniform(rng, input_dim, output_dim),
        f"{layer_name}/bias": np.zeros(output_dim, np.float32),
    }


def initialize_recurrent(
    rng: np.random.Generator,
    layer_name: str,
    cell_type: str,
    input_dim: int,
    hidden_size: int,
    forget_bias: float = 1.0,
) -> Tensors:
    """Return a Glorot kernel, an orthogonal recurrent kernel and a bias, as in Keras's layers.

    Args:
        rng: The source of the random values.
        layer_name: The prefix of the weights' names.
        cell_type: One of `CELL_TYPES`.
        input_dim: The size of the layer's input.
        hidden_size: The size of the layer's state.
        forget_bias: The bias of an LSTM's forget gate. Every other bias is zero.
    """
    gate_width = GATE_COUNTS[cell_type] * hidden_size
    bias_shape = (2, gate_width) if cell_type == "gru" else (gate_width,)
    bias = np.zeros(bias_shape, np.float32)
    if cell_type == "lstm":
        bias[hidden_size : 2 * hidden_size] = forget_bias
    gaussian_matrix = rng.standard_normal((gate_width, hidden_size), np.float32)
    orthogonal_matrix = np.linalg.qr(gaussian_matrix).Q
    return {
        f"{layer_name}/kernel": sample_glorot_uniform(rng, input_dim, gate_width),
        f"{layer_name}/recurrent_kernel": np.ascontiguousarray(orthogonal_matrix.T),
        f"{layer_name}/bias": bias,
    }
