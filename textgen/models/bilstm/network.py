"""The BiLSTM in Keras: the network that is trained, and a copy made of stock layers."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from textgen.models.bilstm.config import BiLSTMConfig
from textgen.models.bilstm.input_ngrams import (
    NGRAM_EMBEDDING_SCALE,
    NGRAM_EMBEDDING_WEIGHT,
    NGramLookup,
)
from textgen.models.neural_lm import RNNState
from textgen.nn.cells import CELL_STEP_FUNCTIONS, STATE_COUNTS, Array, CellWeights, project_inputs
from textgen.nn.keras_layers import apply_dense, apply_embedding, apply_recurrent
from textgen.storage.tensors import Tensors
from textgen.training.device import Device
from textgen.training.network import EmbeddingLookup, LossOutput, Network, RecurrentLayer


class BiLSTMNetwork(Network):
    """A BiLSTM over every prefix of a sequence, with the computation shared between prefixes.

    The forward layers pass over the sequence once. The backward layer restarts at each position and
    reads only the preceding window, so no prediction sees its own target. Keras's `Bidirectional`
    would see it.

    The `inputs` of a batch are:

        input_ids               (batch, context_length + time), with the first position's context
        target_ids              (batch, time)
        label_ids               (batch, time), if the model has labels
        input_dropout_mask      (batch, embedding_dim), optional
        hidden_dropout_mask{i}  (batch, hidden_size) for forward layer i, optional
        ngram_rows              from `NGramLookup.find_rows`, if the model has `input_ngrams`
        ngram_dropout_mask      of the same shape, optional

    For a sampled softmax, `shared_inputs` has `candidate_ids` and `logit_corrections`, each
    (candidate_count,), and `target_ids` are indices into `candidate_ids`.

    Args:
        config: The dimensions.
        initial_weights: The initial value of each weight.
        device: Where the network runs.
    """

    def __init__(self, config: BiLSTMConfig, initial_weights: Tensors, device: Device) -> None:
        super().__init__(initial_weights, device)
        self.config = config
        self.forward_layers = [
            RecurrentLayer(self, name, config.cell_type) for name in config.forward_layer_names
        ]
        self.add_variables(*sorted(initial_weights.keys() - self.variables.keys()))
        self._scan_windows = self.compile_on_cpu(_scan_backward_windows)

    def compute_features(
        self, inputs: dict[str, Array], carry: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        """Return the (time * batch, embedding_dim) features for `inputs`, and the next `carry`."""
        config = self.config
        embedded = self.embed_inputs(inputs)  # (window_size - 1 + time, batch, embedding_dim)
        embedded = self._apply_dropout(embedded, inputs.get("input_dropout_mask"))

        hidden = embedded[config.window_size - 1 :]  # (time, batch, embedding_dim)
        if config.label_count:
            label_embedded = self._look_up("label_embedding", inputs["label_ids"])
            hidden = hidden + label_embedded
        if config.input_ngrams:
            hidden = hidden + self._embed_ngrams(inputs)
        lookup = self._get_embedding_lookup(inputs, hidden)
        state_count = STATE_COUNTS[config.cell_type]
        next_carry = []
        for index, layer in enumerate(self.forward_layers):
            state = carry[index * state_count : (index + 1) * state_count]
            hidden, state = layer(hidden, state, lookup if index == 0 else None)
            hidden = self._apply_dropout(hidden, inputs.get(f"hidden_dropout_mask{index}"))
            next_carry += state

        # Each direction is projected by its own rows of the kernel, which avoids a concatenation.
        kernel = self.get_weight("projection/kernel")
        features = _merge_leading_axes(hidden) @ kernel[: config.hidden_size]
        features = features + self.get_weight("projection/bias")  # (time * batch, embedding_dim)
        if config.backward_hidden_size:
            backward_weights = self.get_cell_weights("backward")
            projected_inputs = project_inputs(backward_weights, _merge_leading_axes(embedded))
            batch_size = embedded.shape[1]
            backward_outputs = self._scan_windows(  # (time * batch, backward_hidden_size)
                projected_inputs, backward_weights, config.cell_type, config.window_size, batch_size
            )
            features = features + backward_outputs @ kernel[config.hidden_size :]
        if config.label_count:  # a direct path, by which each label biases its own tokens
            features = features + _merge_leading_axes(label_embedded)
        return features, next_carry

    def compute_loss(
        self, inputs: dict[str, Array], shared_inputs: dict[str, Array], carry: Sequence[Array]
    ) -> LossOutput:
        features, next_carry = self.compute_features(inputs, carry)
        embedding = self.variables["embedding"]
        bias = self.variables["output_bias"]
        if "candidate_ids" in shared_inputs:
            candidate_ids = shared_inputs["candidate_ids"]
            embedding = ops.take(embedding, candidate_ids, axis=0)
            bias = ops.take(bias, candidate_ids) + shared_inputs["logit_corrections"]
        logits = features @ ops.transpose(self.cast(embedding))  # (time * batch, class_count)
        target_ids = ops.reshape(ops.transpose(inputs["target_ids"]), (-1,))  # (time * batch,)
        loss, accuracy = self.compute_cross_entropy(logits, bias, target_ids)
        return loss, accuracy, next_carry

    def embed_inputs(self, inputs: dict[str, Array]) -> Array:
        """Return the (window_size - 1 + time, batch, embedding_dim) embeddings of `inputs`."""
        window_start = self.config.context_length - (self.config.window_size - 1)
        return self._look_up("embedding", inputs["input_ids"][:, window_start:])

    def _embed_ngrams(self, inputs: dict[str, Array]) -> Array:
        """Return the (time, batch, embedding_dim) sum of each position's n-gram embeddings."""
        embedded = ops.take(self.variables[NGRAM_EMBEDDING_WEIGHT], inputs["ngram_rows"], axis=0)
        if "ngram_dropout_mask" in inputs:
            embedded = embedded * ops.expand_dims(inputs["ngram_dropout_mask"], -1)
        return self.cast(ops.swapaxes(ops.sum(embedded, axis=2), 0, 1) * NGRAM_EMBEDDING_SCALE)

    def _look_up(self, table_name: str, ids: Array) -> Array:
        """Map (batch, time) `ids` to (time, batch, embedding_dim) rows of a table."""
        return self.cast(ops.take(self.variables[table_name], ops.transpose(ids), axis=0))

    def _get_embedding_lookup(
        self, inputs: dict[str, Array], layer_inputs: Array
    ) -> EmbeddingLookup | None:
        """Describe `layer_inputs` as a lookup, if they are unmodified rows of a small table."""
        config = self.config
        is_modified = config.label_count or config.input_ngrams or "input_dropout_mask" in inputs
        token_count = layer_inputs.shape[0] * layer_inputs.shape[1]
        if is_modified or 2 * config.vocab_size >= token_count:
            return None
        table = self.get_weight("embedding")
        token_ids = ops.transpose(inputs["input_ids"])[config.window_size - 1 :]
        return EmbeddingLookup(table, token_ids)

    def _apply_dropout(self, activations: Array, mask: Array | None) -> Array:
        """Variational dropout: a row has the same mask at every time step."""
        return activations if mask is None else activations * self.cast(mask)


def _scan_backward_windows(
    projected_inputs: Array, weights: CellWeights, cell_type: str, window_size: int, batch_size: int
) -> Array:
    """Run the backward layer over every position's window at once, from newest token to oldest.

    `projected_inputs` is ((window_size - 1 + time) * batch, gate_count * backward_hidden_size), and
    the result is (time * batch, backward_hidden_size).
    """
    newest_offset = (window_size - 1) * batch_size
    position_count = projected_inputs.shape[0] - newest_offset
    hidden_size = weights.recurrent_kernel.shape[0]
    float_inputs = ops.cast(projected_inputs, "float32")
    float_weights = CellWeights(*(ops.cast(weight, "float32") for weight in weights))
    step_function = CELL_STEP_FUNCTIONS[cell_type]
    state: Sequence[Array] = [ops.zeros((position_count, hidden_size))] * STATE_COUNTS[cell_type]
    for offset in range(newest_offset, -1, -batch_size):
        step_inputs = float_inputs[offset : offset + position_count]
        state = step_function(ops, step_inputs, float_weights, state)
    return ops.cast(state[0], projected_inputs.dtype)


def _merge_leading_axes(tensor: Array) -> Array:
    """Reshape (time, batch, width) to (time * batch, width)."""
    return ops.reshape(tensor, (-1, tensor.shape[-1]))


def build_keras_model(config: BiLSTMConfig, weights: Tensors, start_state: RNNState) -> Any:
    """Return a `keras.Model` of stock layers that gives (batch, vocab_size) probabilities.

    Its inputs are token ids, (batch, time), and, if it has labels, label indices, (batch,).

    Args:
        config: The dimensions.
        weights: The trained weights.
        start_state: The recurrent state at the start of a line.
    """
    token_ids = keras.Input((None,), dtype="int32", name="ids")
    model_inputs = token_ids
    embedded = apply_embedding("embedding", weights["embedding"], token_ids)
    hidden = embedded[:, config.context_length :]  # the first ids are only context
    if config.input_ngrams:
        rows = NGramLookup(config.input_ngrams).find_rows(ops, token_ids, config.context_length)
        table = weights[NGRAM_EMBEDDING_WEIGHT] * NGRAM_EMBEDDING_SCALE
        hidden = hidden + ops.sum(apply_embedding(NGRAM_EMBEDDING_WEIGHT, table, rows), axis=2)
    if config.label_count:
        label_ids = keras.Input((), dtype="int32", name="label")
        model_inputs = [token_ids, label_ids]
        label_embedded = apply_embedding("label_embedding", weights["label_embedding"], label_ids)
        hidden = hidden + ops.expand_dims(label_embedded, 1)

    state_count = STATE_COUNTS[config.cell_type]
    for layer_index, name in enumerate(config.forward_layer_names):
        # Each array of the start state is stored as an embedding table with one row.
        initial_state = [
            apply_embedding(f"start{index}", start_state[index], token_ids[:, 0] * 0)
            for index in range(layer_index * state_count, (layer_index + 1) * state_count)
        ]
        is_last = layer_index == config.layer_count - 1
        hidden = apply_recurrent(
            name, config.cell_type, weights, hidden, initial_state, return_sequences=not is_last
        )
    if config.backward_hidden_size:
        window = embedded[:, -config.window_size :]
        backward = apply_recurrent("backward", config.cell_type, weights, window, go_backwards=True)
        hidden = keras.layers.Concatenate()([hidden, backward])

    features = apply_dense("projection", weights, hidden)  # (batch, embedding_dim)
    if config.label_count:
        features = features + label_embedded
    tied_weights = {"output/kernel": weights["embedding"].T, "output/bias": weights["output_bias"]}
    probabilities = apply_dense("output", tied_weights, features, "softmax")
    return keras.Model(model_inputs, probabilities, name="generator")
