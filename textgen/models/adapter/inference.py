"""The logit adapter in NumPy, and its combination with the backbone."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.generation.batch_ops import PerRow
from textgen.models.adapter.backbone import (
    MAX_CONTEXT_TOKENS,
    RETAINED_TOKENS,
    Backbone,
    normalize_hidden_states,
)
from textgen.models.adapter.config import AdapterConfig
from textgen.models.neural_lm import RNNState, SequenceScores, softmax_in_place
from textgen.nn.cells import (
    CELL_STEP_FUNCTIONS,
    STATE_COUNTS,
    CellWeights,
    State,
    gelu,
    project_inputs,
    scan_layers,
)
from textgen.parallel import limit_blas_threads
from textgen.pretrained.kv_cache import KVCache
from textgen.storage.tensors import Tensors
from textgen.text.vocabulary import Vocabulary

_UNSEEN_CHARACTER_PENALTY = 1e-3


class LogitAdapter:
    """The NumPy form of `AdapterNetwork`. It uses one BLAS thread, to leave the backbone the cores.

    Its state is the forward layers' state, followed by the last `window_size - 1` embedded inputs.

    Args:
        config: The dimensions.
        weights: The trained weights.
    """

    def __init__(self, config: AdapterConfig, weights: Tensors) -> None:
        self.config = config
        self.weights = weights
        self._forward_layers = [
            CellWeights.from_layer(name, weights.__getitem__) for name in config.forward_layer_names
        ]

    def forward(
        self, state: RNNState | None, hidden_states: np.ndarray, label_index: int | None
    ) -> tuple[np.ndarray, RNNState]:
        """Return the (time * batch, embedding_dim) features after each position, and the state.

        Args:
            state: The state before the first position. None starts a text.
            hidden_states: (time, batch, backbone_feature_dim), normalized.
            label_index: The label of all rows, if the model has labels.
        """
        config = self.config
        weights = self.weights
        sequence_length, batch_size, _ = hidden_states.shape
        with limit_blas_threads(1):
            flat_inputs = hidden_states.reshape(sequence_length * batch_size, -1)
            embedded = gelu(np, flat_inputs @ weights["input/kernel"] + weights["input/bias"])
            if state is None:
                state = self._create_initial_state(embedded[:batch_size])
            label_embedded = 0 if label_index is None else weights["label_embedding"][label_index]

            projected_inputs = project_inputs(self._forward_layers[0], embedded + label_embedded)
            hidden, layer_states = scan_layers(  # (time * batch, hidden_size)
                config.cell_type, self._forward_layers, projected_inputs, state
            )
            window_inputs = np.concatenate(  # (window_size - 1 + time, batch, embedding_dim)
                [state[-1].swapaxes(0, 1), embedded.reshape(sequence_length, batch_size, -1)]
            )
            if config.backward_hidden_size:
                hidden = np.hstack([hidden, self._scan_windows(window_inputs, sequence_length)])
            features = hidden @ weights["projection/kernel"] + weights["projection/bias"]
        next_context = window_inputs[sequence_length:].swapaxes(0, 1)
        return features + label_embedded, [*layer_states, next_context]

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Map (row_count, embedding_dim) `features` to an adjustment for each class."""
        with limit_blas_threads(1):
            return features @ self.weights["embedding"].T + self.weights["output_bias"]

    def _create_initial_state(self, first_embedded: np.ndarray) -> RNNState:
        """Return zeros, with copies of the first input to fill the first backward window."""
        config = self.config
        zeros = np.zeros((len(first_embedded), config.hidden_size), np.float32)
        layer_states = [zeros] * STATE_COUNTS[config.cell_type] * config.layer_count
        return [*layer_states, first_embedded[:, None].repeat(config.window_size - 1, 1)]

    def _scan_windows(self, window_inputs: np.ndarray, sequence_length: int) -> np.ndarray:
        """Return the backward layer's (time * batch, backward_hidden_size) output."""
        config = self.config
        layer = CellWeights.from_layer("backward", self.weights.__getitem__)
        position_count = sequence_length * window_inputs.shape[1]
        zeros = np.zeros((position_count, config.backward_hidden_size), np.float32)
        state: State = [zeros] * STATE_COUNTS[config.cell_type]
        for offset in reversed(range(config.window_size)):
            step_inputs = window_inputs[offset : offset + sequence_length]
            projected_inputs = project_inputs(layer, step_inputs.reshape(position_count, -1))
            state = CELL_STEP_FUNCTIONS[config.cell_type](np, projected_inputs, layer, state)
        return state[0]


class AdapterState(NamedTuple):
    """The state of an `AdapterLM`."""

    kv_cache: KVCache
    token_ids: np.ndarray  # (batch_size, length): what `kv_cache` holds after the prompt prefix
    last_hidden_state: np.ndarray  # (batch_size, the backbone's hidden_size)
    rnn_state: RNNState
    features: np.ndarray  # (batch_size, embedding_dim)
    label_index: int | None


class AdapterLM:
    """The `NeuralLM` whose logits are the backbone's plus the adapter's.

    Args:
        adapter: The trained network.
        backbone: The frozen pretrained model.
        vocabulary: The generator's tokens.
        training_characters: Each character that occurs in the training text.
    """

    def __init__(
        self,
        adapter: LogitAdapter,
        backbone: Backbone,
        vocabulary: Vocabulary,
        training_characters: str,
    ) -> None:
        self.adapter = adapter
        self.backbone = backbone
        self.vocabulary = vocabulary
        self.training_characters = training_characters

    @property
    def config(self) -> AdapterConfig:
        return self.adapter.config

    @property
    def weights(self) -> Tensors:
        return self.adapter.weights

    @property
    def embedding(self) -> np.ndarray:
        return self.backbone.load().embed_tokens(self.backbone.id_map.input_ids)

    def prefill_with_features(
        self, token_ids: np.ndarray, label_index: int | None
    ) -> tuple[AdapterState, np.ndarray]:
        hidden_states, kv_cache = self.backbone.prefill(token_ids, label_index)
        adapter_inputs = normalize_hidden_states(hidden_states)[:, None]  # (time, 1, feature_dim)
        features, rnn_state = self.adapter.forward(None, adapter_inputs, label_index)
        state = AdapterState(
            kv_cache=kv_cache,
            token_ids=token_ids[None],
            last_hidden_state=hidden_states[-1:, -1],
            rnn_state=rnn_state,
            features=features[-1:],
            label_index=label_index,
        )
        return state, features

    def decode_step(self, state: AdapterState, token_ids: np.ndarray) -> AdapterState:
        context_ids = np.hstack([state.token_ids, token_ids[:, None]])
        batch_size, context_length = context_ids.shape
        # Only a single row restarts. Batches are short, and rereading every row would be slow.
        if batch_size == 1 and context_length > MAX_CONTEXT_TOKENS:
            context_ids = context_ids[:, -RETAINED_TOKENS - 1 :]
            hidden_states, kv_cache = self.backbone.prefill(context_ids[0], state.label_index)
            hidden_states = hidden_states[-1:]
        else:
            hidden_states, kv_cache = self.backbone.decode_step(state.kv_cache, token_ids)
        adapter_inputs = normalize_hidden_states(hidden_states)[None]  # (1, batch, feature_dim)
        features, rnn_state = self.adapter.forward(
            state.rnn_state, adapter_inputs, state.label_index
        )
        return AdapterState(
            kv_cache=kv_cache,
            token_ids=context_ids,
            last_hidden_state=hidden_states[:, -1],
            rnn_state=rnn_state,
            features=features,
            label_index=state.label_index,
        )

    def reorder_state(self, state: AdapterState, row_indices: np.ndarray) -> AdapterState:
        return AdapterState(
            kv_cache=state.kv_cache.reorder(row_indices),
            token_ids=state.token_ids[row_indices],
            last_hidden_state=state.last_hidden_state[row_indices],
            rnn_state=[array[row_indices] for array in state.rnn_state],
            features=state.features[row_indices],
            label_index=state.label_index,
        )

    def compute_probabilities(self, state: AdapterState, total: PerRow = 1.0) -> np.ndarray:
        logits = self._compute_backbone_logits(state)  # (batch, vocab_size)
        adjustments = self.adapter.compute_logits(state.features)  # (batch, class_count)
        # Softmax is shift-invariant, so subtracting class 0's adjustment leaves its tokens as is.
        logits[:, : adjustments.shape[1]] += adjustments - adjustments[:, :1]
        return softmax_in_place(logits, total)

    def compute_sampling_scores(self, state: AdapterState, probabilities: np.ndarray) -> np.ndarray:
        return probabilities * self._token_multipliers

    def evaluate_sequence(self, sequence: TokenSequence, is_list: bool) -> SequenceScores:
        probabilities = np.empty(len(sequence), np.float32)
        is_top_prediction = np.empty(len(sequence), bool)
        for segment in self.backbone.extract_features(sequence, is_list):
            rnn_state = None
            for positions, chunk in segment.iterate_chunks():
                inputs = chunk.hidden_states[:, None].astype(np.float32)
                features, rnn_state = self.adapter.forward(rnn_state, inputs, segment.label_index)
                scores = chunk.score_targets(self.adapter.compute_logits(features))
                probabilities[positions], is_top_prediction[positions] = scores
        empty_features = np.zeros((len(sequence), 0), np.float32)  # only a cache would use them
        return SequenceScores(empty_features, probabilities, is_top_prediction)

    def _compute_backbone_logits(self, state: AdapterState) -> np.ndarray:
        """Return the logits of each row. Identical sequences share a row of the KV cache."""
        cache_rows = state.kv_cache.row_indices
        _, distinct_rows, inverse = np.unique(cache_rows, return_index=True, return_inverse=True)
        if len(distinct_rows) == len(cache_rows):  # this saves a copy
            return self.backbone.compute_logits(state.last_hidden_state)
        return self.backbone.compute_logits(state.last_hidden_state[distinct_rows])[inverse]

    @cached_property
    def _token_multipliers(self) -> np.ndarray:
        """(vocab_size,): a penalty for each token with a character that the training text lacks.

        The backbone was trained on web pages and code, and one such token can lead it back to them.
        """
        tokens = self.vocabulary.tokens
        characters = set(self.training_characters)
        has_known_characters = np.fromiter(map(characters.issuperset, tokens), bool, len(tokens))
        return np.where(has_known_characters, 1, _UNSEEN_CHARACTER_PENALTY).astype(np.float32)
