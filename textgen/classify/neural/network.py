"""The Keras variables and the loss of a neural classifier, for training."""

from collections.abc import Sequence

from keras import ops

from textgen.classify.neural.architectures import NetworkConfig, compute_features
from textgen.nn.cells import Array
from textgen.storage.tensors import Tensors
from textgen.training.device import Device
from textgen.training.network import LossOutput, Network, RecurrentLayer


class ClassifierNetwork(Network):
    """A trainable classifier network.

    Args:
        config: The network's configuration.
        initial_weights: The initial value of every variable, by name.
        device: Where the network runs, and in which precision.
        freeze_embeddings: Whether to exclude the embedding table from training.
    """

    def __init__(
        self,
        config: NetworkConfig,
        initial_weights: Tensors,
        device: Device,
        freeze_embeddings: bool,
    ) -> None:
        super().__init__(initial_weights, device)
        self.config = config
        self.recurrent_layers = {
            name: RecurrentLayer(self, name, config.cell_type)
            for name in config.recurrent_input_sizes
        }
        self.add_variables("embedding", trainable=not freeze_embeddings)
        dense_weight_names = sorted(set(initial_weights) - set(self.variables))
        self.add_variables(*dense_weight_names)

    def compute_loss(
        self, inputs: dict[str, Array], shared_inputs: dict[str, Array], carry: Sequence[Array]
    ) -> LossOutput:
        """Run the forward pass on `inputs`, from `BucketedBatcher`. The others are empty."""
        token_ids = ops.transpose(inputs["token_ids"])  # (time, batch)
        embeddings = ops.take(self.variables["embedding"], token_ids, axis=0)
        features = compute_features(
            ops,
            self.config,
            self.get_weight,
            self._run_recurrent_layer,
            self.cast(embeddings * inputs["embedding_dropout_mask"]),
            self.cast(inputs["mask"]),
            inputs["reverse_positions"],
        )
        features = features * self.cast(inputs["feature_dropout_mask"])  # (batch, feature_size)
        logits = features @ self.get_weight("output/kernel")
        bias = self.variables["output/bias"]
        loss, accuracy = self.compute_cross_entropy(logits, bias, inputs["targets"])
        return loss, accuracy, []

    def _run_recurrent_layer(self, layer_name: str, x: Array) -> Array:
        outputs, _ = self.recurrent_layers[layer_name](x)
        return outputs
