"""The BiLSTM in NumPy, with a constant cost per generated token."""

import mmap
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from textgen.generation.batch_ops import SingleRowCache
from textgen.models.bilstm.config import BiLSTMConfig
from textgen.models.bilstm.input_ngrams import (
    NGRAM_EMBEDDING_SCALE,
    NGRAM_EMBEDDING_WEIGHT,
    NGramLookup,
)
from textgen.models.neural_lm import RNNState
from textgen.nn.cells import (
    CELL_STEP_FUNCTIONS,
    GATE_COUNTS,
    STATE_COUNTS,
    CellWeights,
    project_inputs,
    scan_layers,
)
from textgen.storage.tensors import Tensors
from textgen.text.vocabulary import NEWLINE_ID

_TABLE_BLOCK_SIZE = 16  # tokens whose table rows are computed together
_MAX_CACHED_WINDOWS = 5000
_MAX_COPIED_KERNEL_SIZE = 1_000_000


class NumpyBiLSTM:
    """The `NumpyRNN` that computes the same function as `BiLSTMNetwork`.

    Its state is the forward layers' state, followed by the last `context_length` token ids.

    Args:
        config: The dimensions.
        weights: The trained weights.
    """

    def __init__(self, config: BiLSTMConfig, weights: Tensors) -> None:
        self.config = config
        self.weights = weights
        self._step_function = CELL_STEP_FUNCTIONS[config.cell_type]
        self._forward_layers = [
            CellWeights.from_layer(name, weights.__getitem__) for name in config.forward_layer_names
        ]

        # Terms that depend only on the token are stored in (vocab_size, width) tables, which are
        # filled on demand: its projected input to each direction, and the backward layer's state
        # after reading it as the newest token.
        gate_count = GATE_COUNTS[config.cell_type]
        vocab_size = config.vocab_size
        self._forward_input_table = _allocate_lazily(vocab_size, gate_count * config.hidden_size)
        self._backward_layer = None
        if backward_size := config.backward_hidden_size:
            self._backward_layer = CellWeights.from_layer("backward", weights.__getitem__)
            self._backward_input_table = _allocate_lazily(vocab_size, gate_count * backward_size)
            self._backward_state_tables = [
                _allocate_lazily(vocab_size, backward_size)
                for _ in range(STATE_COUNTS[config.cell_type])
            ]
        self._filled_blocks: set[int] = set()
        self._ngram_lookup = NGramLookup(config.input_ngrams) if config.input_ngrams else None
        self._window_cache = SingleRowCache(_MAX_CACHED_WINDOWS)

    def create_zero_state(self, batch_size: int) -> RNNState:
        """Return a state of `batch_size` rows of zeros, with newlines as the preceding tokens."""
        config = self.config
        layer_state = self._create_layer_state(batch_size, config.hidden_size)
        context_ids = np.full((batch_size, config.context_length), NEWLINE_ID)
        return [*layer_state * config.layer_count, context_ids]

    def forward(
        self, state: RNNState, token_ids: np.ndarray, label_ids: np.ndarray | None = None
    ) -> tuple[np.ndarray, RNNState]:
        projected_inputs, feature_offsets, context_ids = self._window_cache(
            self._compute_window_terms, state[-1], token_ids
        )
        if label_ids is not None:
            flat_label_ids = np.broadcast_to(label_ids, token_ids.shape).ravel()
            label_embedded = self.weights["label_embedding"][flat_label_ids]
            projected_inputs = projected_inputs + label_embedded @ self._forward_layers[0].kernel
            feature_offsets = feature_offsets + label_embedded
        hidden, layer_states = scan_layers(  # (time * batch, hidden_size)
            self.config.cell_type, self._forward_layers, projected_inputs, state
        )
        features = hidden.dot(self.weights["projection/kernel"][: self.config.hidden_size])
        features += feature_offsets  # (time * batch, embedding_dim)
        return features, [*layer_states, context_ids]

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        if len(features) > 1:
            # Fold the bias into the product. Adding it would be another pass over a large array.
            features_and_ones = np.ones((len(features), features.shape[1] + 1), np.float32)
            features_and_ones[:, :-1] = features
            return features_and_ones @ self._output_kernel_and_bias
        logits = features.dot(self._output_kernel)
        logits += self._output_bias
        return logits

    def _compute_window_terms(
        self, context_ids: np.ndarray, token_ids: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compute everything that depends only on the tokens in each position's window.

        Returns:
            The first forward layer's projected inputs, the backward layer's and the bias's
            contribution to the features, and the next `context_ids`.
        """
        all_ids = np.concatenate([context_ids.T, token_ids])  # (context_length + time, batch)
        flat_ids = all_ids.ravel()
        for block in set((flat_ids // _TABLE_BLOCK_SIZE).tolist()) - self._filled_blocks:
            self._fill_tables(block)

        feature_offsets = self.weights["projection/bias"]
        if self._backward_layer:
            batch_size = all_ids.shape[1]
            newest_offset = self.config.context_length * batch_size
            state: Sequence[np.ndarray] = [
                table.take(flat_ids[newest_offset:], 0) for table in self._backward_state_tables
            ]
            for distance in range(1, self.config.window_size):
                offset = newest_offset - distance * batch_size
                step_ids = flat_ids[offset : offset + token_ids.size]
                step_inputs = self._backward_input_table.take(step_ids, 0)
                state = self._step_function(np, step_inputs, self._backward_layer, state)
            backward_kernel = self.weights["projection/kernel"][self.config.hidden_size :]
            feature_offsets = state[0].dot(backward_kernel) + feature_offsets

        projected_inputs = self._forward_input_table.take(token_ids.ravel(), 0)
        if self._ngram_lookup:
            rows = self._ngram_lookup.find_rows(np, all_ids.T, self.config.context_length)
            # (MAX_NGRAM_LENGTH - 1, time, batch, embedding_dim)
            embedded = self.weights[NGRAM_EMBEDDING_WEIGHT].take(rows.T, 0)
            ngram_inputs = embedded.sum(0).reshape(token_ids.size, -1) * NGRAM_EMBEDDING_SCALE
            projected_inputs += ngram_inputs.dot(self._forward_layers[0].kernel)
        return projected_inputs, feature_offsets, all_ids[len(token_ids) :].T

    def _fill_tables(self, block: int) -> None:
        """Compute the table rows of one block of token ids.

        A matrix product's rounding depends on its shape. Fixed blocks make the results independent
        of which tokens were read before.
        """
        rows = slice(block * _TABLE_BLOCK_SIZE, (block + 1) * _TABLE_BLOCK_SIZE)
        embedded = self.weights["embedding"][rows]
        self._forward_input_table[rows] = project_inputs(self._forward_layers[0], embedded)
        if self._backward_layer:
            backward_inputs = project_inputs(self._backward_layer, embedded)
            self._backward_input_table[rows] = backward_inputs
            zero_state = self._create_layer_state(len(embedded), self.config.backward_hidden_size)
            state = self._step_function(np, backward_inputs, self._backward_layer, zero_state)
            for table, array in zip(self._backward_state_tables, state, strict=True):
                table[rows] = array
        self._filled_blocks.add(block)

    def _create_layer_state(self, batch_size: int, hidden_size: int) -> list[np.ndarray]:
        zeros = np.zeros((batch_size, hidden_size), np.float32)
        return [zeros] * STATE_COUNTS[self.config.cell_type]

    @cached_property
    def _output_kernel(self) -> np.ndarray:
        """(embedding_dim, vocab_size). A contiguous copy is faster, but delays the first token."""
        kernel = self.weights["embedding"].T
        return kernel.copy() if kernel.size < _MAX_COPIED_KERNEL_SIZE else kernel

    @cached_property
    def _output_bias(self) -> np.ndarray:
        """(1, vocab_size)."""
        return self.weights["output_bias"][None]

    @cached_property
    def _output_kernel_and_bias(self) -> np.ndarray:
        """(embedding_dim + 1, vocab_size)."""
        return np.vstack([self._output_kernel, self._output_bias])


def _allocate_lazily(row_count: int, width: int) -> np.ndarray:
    """Return float32 zeros that use memory only where written. `np.zeros` would use huge pages."""
    byte_count = row_count * width * np.dtype(np.float32).itemsize
    buffer = mmap.mmap(-1, byte_count, access=mmap.ACCESS_COPY)
    return np.frombuffer(buffer, np.float32).reshape(row_count, width)
