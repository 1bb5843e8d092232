"""The dimensions and initial weights of the textbook network."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from textgen.models.config import ModelConfig
from textgen.nn.initializers import initialize_dense
from textgen.storage.schema.generator import TEXTBOOK_KEY
from textgen.storage.tensors import Tensors

# Keras's defaults for `Embedding` and `LSTM`.
_EMBEDDING_LIMIT = 0.05
_FORGET_BIAS = 1.0


@dataclass(frozen=True, kw_only=True)
class TextbookConfig(ModelConfig):
    """`Embedding`, `Bidirectional(LSTM)` and `Dense(softmax)` over a prefix of one line.

    Both directions read the whole prefix, which is left-padded with zeros to `window_size` tokens.
    """

    predicts_newlines: ClassVar[bool] = False  # the label of a prefix is always a word

    @property
    def approximate_parameter_count(self) -> int:
        embedding_and_output = self.vocab_size * (self.embedding_dim + 2 * self.hidden_size)
        return 2 * self.recurrent_parameter_count + embedding_and_output

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | {TEXTBOOK_KEY: True}


def initialize_weights(config: TextbookConfig, seed: int) -> Tensors:
    """Return the initial weights for `config`, drawn with the random `seed`."""
    rng = np.random.default_rng(seed)
    weights = config.initialize_recurrent_weights(rng, _EMBEDDING_LIMIT, _FORGET_BIAS)
    feature_dim = config.hidden_size + config.backward_hidden_size
    return weights | initialize_dense(rng, "output", feature_dim, config.vocab_size)
