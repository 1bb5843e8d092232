"""The textbook network in NumPy."""

from abc import ABC, abstractmethod

import numpy as np

from textgen.models.neural_lm import RNNState
from textgen.models.textbook.config import TextbookConfig
from textgen.nn.cells import STATE_COUNTS, CellWeights, project_inputs, scan_layer
from textgen.storage.tensors import Tensors
from textgen.text.vocabulary import NEWLINE_ID


class PrefixRNN(ABC):
    """A `NumpyRNN` whose only state is the padded prefix, which it reads again for every token.

    Args:
        config: The dimensions.
        weights: The trained weights.
    """

    def __init__(self, config: TextbookConfig, weights: Tensors) -> None:
        self.config = config
        self.weights = weights

    def create_zero_state(self, batch_size: int) -> RNNState:
        """Return `batch_size` empty prefixes."""
        return [np.zeros((batch_size, self.config.window_size), np.int64)]

    def forward(
        self, state: RNNState, token_ids: np.ndarray, label_ids: np.ndarray | None = None
    ) -> tuple[np.ndarray, RNNState]:
        (prefix_ids,) = state  # (batch, window_size)
        features = []
        for new_ids in token_ids[:, :, None]:  # (batch, 1)
            prefix_ids = np.concatenate([prefix_ids[:, 1:], new_ids], 1)
            prefix_ids *= new_ids != NEWLINE_ID  # a newline resets its row to padding
            features.append(self._encode_prefixes(prefix_ids))
        return np.concatenate(features), [prefix_ids]

    @abstractmethod
    def _encode_prefixes(self, prefix_ids: np.ndarray) -> np.ndarray:
        """Map (batch, window_size) `prefix_ids` to (batch, feature_dim) features."""


class NumpyTextbookRNN(PrefixRNN):
    """Computes the same function as `TextbookNetwork`."""

    def __init__(self, config: TextbookConfig, weights: Tensors) -> None:
        super().__init__(config, weights)
        self._forward_layers = [
            CellWeights.from_layer(name, weights.__getitem__) for name in config.forward_layer_names
        ]
        self._backward_layer = None
        if config.backward_hidden_size:
            self._backward_layer = CellWeights.from_layer("backward", weights.__getitem__)

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights["output/kernel"] + self.weights["output/bias"]

    def _encode_prefixes(self, prefix_ids: np.ndarray) -> np.ndarray:
        """Return the final outputs of both directions, concatenated."""
        cell_type = self.config.cell_type
        batch_size = len(prefix_ids)
        zeros = np.zeros((batch_size, self.config.hidden_size), np.float32)
        zero_state = [zeros] * STATE_COUNTS[cell_type]

        hidden = self.weights["embedding"][prefix_ids.T.ravel()]  # (time * batch, embedding_dim)
        for layer in self._forward_layers:
            hidden, _ = scan_layer(cell_type, layer, project_inputs(layer, hidden), zero_state)
        forward_output = hidden[-batch_size:]
        if self._backward_layer is None:
            return forward_output

        reversed_embedded = self.weights["embedding"][prefix_ids.T[::-1].ravel()]
        backward_inputs = project_inputs(self._backward_layer, reversed_embedded)
        _, backward_state = scan_layer(cell_type, self._backward_layer, backward_inputs, zero_state)
        return np.concatenate([forward_output, backward_state[0]], 1)
