"""The dimensions and initial weights of the logit adapter."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from textgen.models.bilstm.config import WORD_EMBEDDING_LIMIT, BiLSTMConfig
from textgen.nn.initializers import initialize_dense
from textgen.storage.schema.generator import BACKBONE_FEATURE_DIM_KEY
from textgen.storage.tensors import Tensors


@dataclass(frozen=True, kw_only=True)
class AdapterConfig(BiLSTMConfig):
    """A BiLSTM that reads a backbone's hidden states, and whose logits are added to the backbone's.

    Its input is `gelu(dense(hidden_states))` instead of a token embedding. `vocab_size` counts only
    the adapter's classes. Class i > 0 is token i, one of the training text's most frequent. Class 0
    represents all other tokens, which share one adjustment.

    Attributes:
        backbone_feature_dim: The total size of the hidden states that it reads for each token.
    """

    backbone_feature_dim: int

    def validate_weights(self, weights: Tensors) -> None:
        super().validate_weights(weights)
        if weights["input/kernel"].shape != (self.backbone_feature_dim, self.embedding_dim):
            raise ValueError("the shape of its input kernel does not match its configuration")

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | {BACKBONE_FEATURE_DIM_KEY: self.backbone_feature_dim}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], **extra: Any) -> Self:
        return super().from_record(record, backbone_feature_dim=record[BACKBONE_FEATURE_DIM_KEY])


def initialize_weights(config: AdapterConfig, seed: int) -> Tensors:
    """Return the initial weights for `config`, drawn with the random `seed`."""
    rng = np.random.default_rng(seed)
    weights = config.initialize_feature_weights(rng, WORD_EMBEDDING_LIMIT)
    # With a zero output layer, training starts from the backbone's own distribution.
    weights["embedding"] *= 0
    weights["output_bias"] = np.zeros(config.vocab_size, np.float32)
    input_layer = initialize_dense(rng, "input", config.backbone_feature_dim, config.embedding_dim)
    return weights | input_layer
