"""The textbook network in Keras: the network that is trained, and a copy made of stock layers."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from textgen.models.textbook.config import TextbookConfig
from textgen.nn.cells import Array, CellWeights
from textgen.nn.keras_layers import (
    RECURRENT_LAYER_CLASSES,
    apply_dense,
    apply_embedding,
    apply_recurrent,
)
from textgen.storage.tensors import Tensors
from textgen.training.device import Device
from textgen.training.network import LossOutput, Network, RecurrentLayer


class TextbookNetwork(Network):
    """A BiLSTM that classifies each prefix separately.

    The `inputs` of a batch are `prefix_ids`, (batch, window_size), and `one_hot_labels`,
    (batch, vocab_size).

    Args:
        config: The dimensions.
        initial_weights: The initial value of each weight.
        device: Where the network runs.
    """

    def __init__(self, config: TextbookConfig, initial_weights: Tensors, device: Device) -> None:
        super().__init__(initial_weights, device)
        self.forward_layers = [
            RecurrentLayer(self, name, config.cell_type) for name in config.forward_layer_names
        ]
        self.backward_layer = None
        if config.backward_hidden_size:
            self.backward_layer = RecurrentLayer(self, "backward", config.cell_type)
        self.add_variables(*sorted(initial_weights.keys() - self.variables.keys()))

    def compute_logits(self, prefix_ids: Array) -> Array:
        """Map left-padded (batch, window_size) `prefix_ids` to (batch, vocab_size) logits."""
        embedded = ops.take(self.variables["embedding"], ops.transpose(prefix_ids), axis=0)
        embedded = self.cast(embedded)  # (window_size, batch, embedding_dim)
        hidden = embedded
        for layer in self.forward_layers:
            hidden, _ = layer(hidden)
        features = hidden[-1]  # (batch, hidden_size)
        if self.backward_layer:
            backward_outputs, _ = self.backward_layer(ops.flip(embedded, 0))
            features = ops.concatenate([features, backward_outputs[-1]], -1)
        return ops.cast(self.apply_dense("output", features), "float32")

    def compute_loss(
        self, inputs: dict[str, Array], shared_inputs: dict[str, Array], carry: Sequence[Array]
    ) -> LossOutput:
        logits = self.compute_logits(inputs["prefix_ids"])
        labels = inputs["one_hot_labels"]
        losses = ops.categorical_crossentropy(labels, logits, from_logits=True)
        is_correct = ops.argmax(logits, -1) == ops.argmax(labels, -1)
        return ops.mean(losses), ops.mean(is_correct), []


def build_keras_model(config: TextbookConfig, weights: Tensors) -> Any:
    """Return a `keras.Model` of stock layers for `config`, loaded with `weights`.

    It maps (batch, window_size) token ids to (batch, vocab_size) probabilities.
    """
    # `Bidirectional` pairs one forward layer with one backward layer.
    if config.layer_count > 1 or not config.backward_hidden_size:
        return _build_unpaired_model(config, weights)
    recurrent_layer = RECURRENT_LAYER_CLASSES[config.cell_type](config.hidden_size)
    model = keras.Sequential(
        [
            keras.Input((None,), dtype="int32", name="ids"),
            keras.layers.Embedding(config.vocab_size, config.embedding_dim, name="embedding"),
            keras.layers.Bidirectional(recurrent_layer, name="bidirectional"),
            keras.layers.Dense(config.vocab_size, activation="softmax", name="output"),
        ],
        name="generator",
    )
    model.set_weights(
        [
            weights["embedding"],
            *CellWeights.from_layer("forward0", weights.__getitem__),
            *CellWeights.from_layer("backward", weights.__getitem__),
            weights["output/kernel"],
            weights["output/bias"],
        ]
    )
    return model


def _build_unpaired_model(config: TextbookConfig, weights: Tensors) -> Any:
    prefix_ids = keras.Input((None,), dtype="int32", name="ids")
    embedded = apply_embedding("embedding", weights["embedding"], prefix_ids)
    hidden = embedded
    for index, name in enumerate(config.forward_layer_names):
        is_last = index == config.layer_count - 1
        hidden = apply_recurrent(
            name, config.cell_type, weights, hidden, return_sequences=not is_last
        )
    if config.backward_hidden_size:
        window = embedded[:, -config.window_size :]
        backward = apply_recurrent("backward", config.cell_type, weights, window, go_backwards=True)
        hidden = keras.layers.Concatenate()([hidden, backward])
    probabilities = apply_dense("output", weights, hidden, "softmax")
    return keras.Model(prefix_ids, probabilities, name="generator")
