"""Stock Keras layers that are loaded with trained weights. `model.keras()` is built from these."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from textgen.nn.cells import Array, CellWeights, State
from textgen.storage.tensors import Tensors

RECURRENT_LAYER_CLASSES = {
    "lstm": keras.layers.LSTM,
    "gru": keras.layers.GRU,
    "rnn": keras.layers.SimpleRNN,
}


def apply_layer(
    layer: Any, weights: Iterable[np.ndarray], inputs: Array, **call_arguments: Any
) -> Array:
    """Call `layer` on the symbolic `inputs`, with `call_arguments`, and load `weights` into it."""
    outputs = layer(inputs, **call_arguments)  # the first call creates the layer's variables
    layer.set_weights(list(weights))
    return outputs


def apply_embedding(layer_name: str, table: np.ndarray, token_ids: Array) -> Array:
    """Look up `token_ids` in an `Embedding` layer called `layer_name` that holds `table`."""
    vocab_size, embedding_dim = table.shape
    layer = keras.layers.Embedding(vocab_size, embedding_dim, name=layer_name)
    return apply_layer(layer, [table], token_ids)


def apply_dense(
    layer_name: str, weights: Tensors, inputs: Array, activation: str | None = None
) -> Array:
    """Pass `inputs` through a `Dense` layer that holds the `weights` under `layer_name`."""
    kernel = weights[f"{layer_name}/kernel"]
    bias = weights[f"{layer_name}/bias"]
    layer = keras.layers.Dense(len(bias), activation, name=layer_name)
    return apply_layer(layer, [kernel, bias], inputs)


def apply_recurrent(
    layer_name: str,
    cell_type: str,
    weights: Tensors,
    inputs: Array,
    initial_state: State | None = None,
    **layer_options: bool,
) -> Array:
    """Pass `inputs` through a recurrent layer.

    Args:
        layer_name: The layer's name, and the prefix of its entries in `weights`.
        cell_type: One of `CELL_TYPES`.
        weights: The weights of the whole network.
        inputs: (batch, time, input_dim).
        initial_state: The state before the first step. None means zeros.
        **layer_options: Arguments for the Keras layer, such as `return_sequences`.
    """
    cell_weights = CellWeights.from_layer(layer_name, weights.__getitem__)
    hidden_size = len(cell_weights.recurrent_kernel)
    layer = RECURRENT_LAYER_CLASSES[cell_type](hidden_size, name=layer_name, **layer_options)
    return apply_layer(layer, cell_weights, inputs, initial_state=initial_state)
