"""The dimensions that the networks of all variants have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from textgen.nn.cells import GATE_COUNTS, CellWeights
from textgen.nn.initializers import initialize_recurrent, sample_uniform
from textgen.storage.schema.generator import MODEL_CONFIG_SCHEMA, VARIANT_KEY_DEFAULTS
from textgen.storage.tensors import Tensors

_MAX_WINDOW_SIZE = 1000


@dataclass(frozen=True, kw_only=True)
class ModelConfig(ABC):
    """An embedding table, a stack of forward recurrent layers, and one backward layer.

    Attributes:
        vocab_size: The number of output classes.
        embedding_dim: The dimension of the token embeddings.
        hidden_size: The state size of each forward layer.
        layer_count: The number of forward layers.
        cell_type: One of `CELL_TYPES`.
        backward_hidden_size: The state size of the backward layer, or 0 if there is none.
        window_size: The number of most recent tokens that the backward layer reads.
        label_count: The number of labels that the model is conditioned on, or 0.
    """

    vocab_size: int
    embedding_dim: int
    hidden_size: int
    layer_count: int = 1
    cell_type: str = "lstm"
    backward_hidden_size: int = 16
    window_size: int = 2
    label_count: int = 0

    # Whether newlines are training targets. If they are not, losses exclude them.
    predicts_newlines: ClassVar[bool] = True

    @property
    def forward_layer_names(self) -> list[str]:
        """The weight name prefix of each forward layer, from the input upwards."""
        return [f"forward{index}" for index in range(self.layer_count)]

    @property
    def recurrent_parameter_count(self) -> int:
        """The size of the forward layers' kernels."""
        total_input_dim = self.embedding_dim + (self.layer_count - 1) * self.hidden_size
        total_state_dim = self.layer_count * self.hidden_size
        gate_width = GATE_COUNTS[self.cell_type] * self.hidden_size
        return gate_width * (total_input_dim + total_state_dim)

    @property
    @abstractmethod
    def approximate_parameter_count(self) -> int:
        """The size of the network's large matrices, for comparison with a limit."""

    def initialize_recurrent_weights(
        self, rng: np.random.Generator, embedding_limit: float, forget_bias: float
    ) -> Tensors:
        """Return initial values for the embedding table and for the recurrent layers.

        Args:
            rng: The source of the random values.
            embedding_limit: Embeddings are uniform between this and its negative.
            forget_bias: The bias of an LSTM's forget gate.
        """
        weights = {
            "embedding": sample_uniform(rng, embedding_limit, self.vocab_size, self.embedding_dim)
        }
        input_dim = self.embedding_dim
        for name in self.forward_layer_names:
            weights |= initialize_recurrent(
                rng, name, self.cell_type, input_dim, self.hidden_size, forget_bias
            )
            input_dim = self.hidden_size
        if self.backward_hidden_size:
            weights |= initialize_recurrent(
                rng,
                "backward",
                self.cell_type,
                self.embedding_dim,
                self.backward_hidden_size,
                forget_bias,
            )
        return weights

    def validate_weights(self, weights: Tensors) -> None:
        """Raise `ValueError` unless the saved `weights` have these dimensions."""
        forward_weight_count = sum(name.startswith("forward") for name in weights)
        is_consistent = (
            weights["embedding"].shape == (self.vocab_size, self.embedding_dim)
            and forward_weight_count // len(CellWeights._fields) == self.layer_count
            and len(weights["forward0/recurrent_kernel"]) == self.hidden_size
            and len(weights.get("backward/recurrent_kernel", ())) == self.backward_hidden_size
            and 1 <= self.window_size <= _MAX_WINDOW_SIZE
        )
        if not is_consistent:
            raise ValueError("the shapes of its weights do not match its configuration")

    def to_record(self) -> dict[str, Any]:
        """Return the saved form of this config. A subclass sets its own variant key."""
        return MODEL_CONFIG_SCHEMA.serialize(self) | VARIANT_KEY_DEFAULTS

    @classmethod
    def from_record(cls, record: Mapping[str, Any], **extra: Any) -> Self:
        """Create a config from the saved `record`, and from the subclass's `extra` fields."""
        shared = {key: value for key, value in record.items() if key not in VARIANT_KEY_DEFAULTS}
        return MODEL_CONFIG_SCHEMA.deserialize(cls, shared, **extra)
