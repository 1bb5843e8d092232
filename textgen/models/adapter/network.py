"""The logit adapter in Keras, for training."""

from collections.abc import Sequence

from keras import ops

from textgen.models.bilstm.network import BiLSTMNetwork
from textgen.nn.cells import STATE_COUNTS, Array, gelu
from textgen.training.network import LossOutput


class AdapterNetwork(BiLSTMNetwork):
    """A BiLSTM over precomputed `BackboneFeatures`. Each row starts from zeros, as a sample does.

    The `inputs` of a batch are the labels and dropout masks of `BiLSTMNetwork`, and:

        hidden_states           (batch, time, backbone_feature_dim)
        class_logits            (batch, time, vocab_size)
        target_classes          (batch, time)
        within_class_log_probs  (batch, time)
    """

    def embed_inputs(self, inputs: dict[str, Array]) -> Array:
        batch_size, sequence_length, _ = inputs["hidden_states"].shape
        hidden_states = self.cast(_flatten_time_major(inputs["hidden_states"]))
        embedded = gelu(ops, self.apply_dense("input", hidden_states))
        embedded = ops.reshape(embedded, (sequence_length, batch_size, -1))
        # Copies of the first position fill the first backward window.
        padding = [embedded[:1]] * (self.config.window_size - 1)
        return ops.concatenate([*padding, embedded])

    def compute_loss(
        self, inputs: dict[str, Array], shared_inputs: dict[str, Array], carry: Sequence[Array]
    ) -> LossOutput:
        config = self.config
        batch_size = inputs["target_classes"].shape[0]
        zeros = ops.zeros((batch_size, config.hidden_size), "float32")
        zero_state = [zeros] * config.layer_count * STATE_COUNTS[config.cell_type]
        features, _ = self.compute_features(inputs, zero_state)  # (time * batch, embedding_dim)

        logits = features @ ops.transpose(self.get_weight("embedding"))
        logits += self.cast(_flatten_time_major(inputs["class_logits"]))
        targets = _flatten_time_major(inputs["target_classes"])
        class_loss, accuracy = self.compute_cross_entropy(
            logits, self.variables["output_bias"], targets
        )
        # This term has no gradient. It makes the loss per token instead of per class.
        return class_loss - ops.mean(inputs["within_class_log_probs"]), accuracy, []


def _flatten_time_major(tensor: Array) -> Array:
    """Reshape (batch, time, ...) to (time * batch, ...)."""
    return ops.reshape(ops.swapaxes(tensor, 0, 1), (-1, *tensor.shape[2:]))
