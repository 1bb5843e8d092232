"""Exporting a trained classifier as a `keras.Model` that has only built-in layers."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from textgen.classify.neural.architectures import NetworkConfig
from textgen.nn.cells import Array, CellWeights
from textgen.nn.keras_layers import apply_dense, apply_embedding, apply_layer, apply_recurrent
from textgen.storage.tensors import Tensors


def build_keras_model(config: NetworkConfig, weights: Tensors) -> Any:
    """Build the network that `config` describes, with `weights`.

    The model maps ids of shape (batch, time) to probabilities. Id 0 is padding on the right, so a
    token's id is 1 higher than in the vocabulary.
    """
    sequence_length = config.max_length if config.arch == "dense" else None
    token_ids = keras.Input((sequence_length,), dtype="int32", name="ids")
    mask = ops.greater(token_ids, 0)
    embedding_table = np.pad(weights["embedding"], ((1, 0), (0, 0)))  # adds a zero row for padding
    x = apply_embedding("embedding", embedding_table, token_ids)

    if config.arch == "dense":
        x = apply_dense("hidden", weights, layers.Flatten()(x), "relu")
    elif config.arch == "pool":
        x = apply_dense("hidden", weights, layers.GlobalAveragePooling1D()(x, mask=mask), "relu")
    elif config.arch == "conv":
        x = _pool_max_and_mean(_apply_convolution(config, weights, x), mask)
    else:
        for index in range(config.layer_count):
            if config.arch == "bilstm":
                x = _apply_bidirectional_lstm(config, weights, index, x, mask)
            else:
                layer_name = f"forward{index}"
                x = apply_recurrent(layer_name, config.cell_type, weights, x, return_sequences=True)
        x = _pool_max_and_mean(x, mask)
    probabilities = apply_dense("output", weights, x, "softmax")
    return keras.Model(token_ids, probabilities, name=config.arch)


def _apply_convolution(config: NetworkConfig, weights: Tensors, x: Array) -> Array:
    layer = layers.Conv1D(config.hidden_size, config.kernel_size, padding="same", activation="relu")
    kernel = weights["hidden/kernel"].reshape(config.kernel_size, config.embedding_dim, -1)
    return apply_layer(layer, [kernel, weights["hidden/bias"]], x)


def _apply_bidirectional_lstm(
    config: NetworkConfig, weights: Tensors, layer_index: int, x: Array, mask: Array
) -> Array:
    layer = layers.Bidirectional(layers.LSTM(config.hidden_size, return_sequences=True))
    for sublayer in (layer, layer.forward_layer, layer.backward_layer):
        sublayer.supports_masking = True  # they apply the mask, but would warn that they do not
    forward_weights = CellWeights.from_layer(f"forward{layer_index}", weights.__getitem__)
    backward_weights = CellWeights.from_layer(f"backward{layer_index}", weights.__getitem__)
    return apply_layer(layer, [*forward_weights, *backward_weights], x, mask=mask)


def _pool_max_and_mean(x: Array, mask: Array) -> Array:
    mean = layers.GlobalAveragePooling1D()(x, mask=mask)
    masked_x = ops.where(ops.expand_dims(mask, -1), x, -1.0)  # no activation is below -1
    return layers.Concatenate()([ops.max(masked_x, axis=1), mean])
