"""The interface of a variant's neural language model, and its implementation for a NumPy RNN."""

from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.generation.batch_ops import PerRow, compute_row_maxima, sum_rows
from textgen.models.config import ModelConfig
from textgen.parallel import limit_blas_threads, map_in_threads
from textgen.storage.schema.generator import START_STATE_PREFIX
from textgen.storage.tensors import Tensors, add_prefix, extract_prefixed
from textgen.text.vocabulary import NEWLINE_ID

WARMUP_TOKENS = 150  # after this many tokens, the initial state no longer matters

_SCORING_SEGMENT_TOKENS = 1000
_SCORING_BATCH_SIZE = 256  # segments per forward pass
_SCORING_LOGIT_COUNT = 2_000_000  # per softmax
_SCORING_CHUNK_LENGTH = 16  # time steps per forward pass
_MAX_LABEL_BIAS = 10  # in logits

# The arrays of an RNN's state, each (batch_size, ...). The last holds the most recent inputs.
type RNNState = list[np.ndarray]


class SequenceScores(NamedTuple):
    """A neural model's output at each position of a text."""

    features: np.ndarray  # (token_count, feature_dim), from before each token
    probabilities: np.ndarray  # (token_count,), of each token
    is_top_prediction: np.ndarray  # (token_count,)


class NeuralLM(Protocol):
    """The main component of an `InterpolatedLM`.

    Its state is opaque, except for an attribute `features` of shape (batch_size, feature_dim).
    """

    @property
    def config(self) -> ModelConfig:
        """The dimensions of the trained network."""

    @property
    def weights(self) -> Tensors:
        """The weights of the trained network."""

    @property
    def embedding(self) -> np.ndarray:
        """The token embeddings, with shape (vocab_size, embedding_dim)."""

    def prefill_with_features(
        self, token_ids: np.ndarray, label_index: int | None
    ) -> tuple[Any, np.ndarray]:
        """Return the one-row state after `token_ids`, which start a line, for `label_index`.

        The second result holds the features before each token and after the last.
        """

    def decode_step(self, state: Any, token_ids: np.ndarray) -> Any:
        """Return `state` advanced by `token_ids`, of shape (batch_size,)."""

    def reorder_state(self, state: Any, row_indices: np.ndarray) -> Any:
        """Return a copy of the rows `row_indices` of `state`."""

    def compute_probabilities(self, state: Any, total: PerRow = 1.0) -> np.ndarray:
        """Return the (batch_size, vocab_size) distribution for `state`, scaled to sum `total`."""

    def compute_sampling_scores(self, state: Any, probabilities: np.ndarray) -> np.ndarray:
        """Return a copy of `probabilities`, with the model's sampling bias for `state`."""

    def evaluate_sequence(self, sequence: TokenSequence, is_list: bool) -> SequenceScores:
        """Run the model over `sequence`, line by line if `is_list`."""


class NumpyRNN(Protocol):
    """A trained recurrent network over token ids."""

    weights: Tensors

    @property
    def config(self) -> ModelConfig:
        """The dimensions of the network."""

    def forward(
        self, state: RNNState, token_ids: np.ndarray, label_ids: np.ndarray | None = None
    ) -> tuple[np.ndarray, RNNState]:
        """Return the (time * batch_size, feature_dim) features after each token, and the state.

        Args:
            state: The state before the first token.
            token_ids: (time, batch_size).
            label_ids: Broadcasts to `token_ids`. It is None for a model without labels.
        """

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Map (row_count, feature_dim) `features` to (row_count, vocab_size) logits."""


class RecurrentLMState(NamedTuple):
    """The state of a `RecurrentLM`."""

    rnn_state: RNNState
    features: np.ndarray  # (batch_size, feature_dim)
    label_ids: np.ndarray | None  # (batch_size,)


class RecurrentLM:
    """A `NeuralLM` that is also a `Predictor`. Those protocols document its methods.

    Args:
        rnn: The network.
        start_state: The one-row state in which `rnn` reads the newline that precedes a text.
    """

    def __init__(self, rnn: NumpyRNN, start_state: RNNState) -> None:
        self.rnn = rnn
        self.start_state = start_state

    @classmethod
    def from_tensors(cls, rnn: NumpyRNN, tensors: Tensors, vocab_size: int) -> RecurrentLM:
        """Combine `rnn` with the start state in a file's `tensors`, and check its `vocab_size`."""
        if rnn.config.vocab_size != vocab_size:
            raise ValueError("the size of its vocabulary does not match its configuration")
        state_arrays = extract_prefixed(START_STATE_PREFIX, tensors)
        model = cls(rnn, [state_arrays[str(index)] for index in range(len(state_arrays))])
        model.predict(model.prefill(np.zeros(0, int)))  # raises if any shapes are incompatible
        return model

    def serialize_start_state(self) -> Tensors:
        """Return the tensors that `from_tensors` reads."""
        state_arrays = {str(index): array for index, array in enumerate(self.start_state)}
        return add_prefix(START_STATE_PREFIX, state_arrays)

    @property
    def config(self) -> ModelConfig:
        return self.rnn.config

    @property
    def weights(self) -> Tensors:
        return self.rnn.weights

    @property
    def embedding(self) -> np.ndarray:
        return self.rnn.weights["embedding"]

    def prefill(self, token_ids: np.ndarray, label_index: int | None = None) -> RecurrentLMState:
        state, _ = self.prefill_with_features(token_ids, label_index)
        return state

    def prefill_with_features(
        self, token_ids: np.ndarray, label_index: int | None
    ) -> tuple[RecurrentLMState, np.ndarray]:
        return self.prefill_sequence(TokenSequence(token_ids), label_index)

    def prefill_sequence(
        self, sequence: TokenSequence, label_index: int | None
    ) -> tuple[RecurrentLMState, np.ndarray]:
        """Like `prefill_with_features`. Any labels of `sequence` replace `label_index` in it."""
        label_ids = None if label_index is None else np.array([label_index])
        input_ids = np.append(NEWLINE_ID, sequence.token_ids).astype(np.int64)[:, None]  # (time, 1)
        target_label_ids = label_ids
        if sequence.label_ids is not None and label_ids is not None:
            target_label_ids = np.append(sequence.label_ids, label_ids)[:, None]
        features, rnn_state = self.rnn.forward(self.start_state, input_ids, target_label_ids)
        return RecurrentLMState(rnn_state, features[-1:], label_ids), features

    def decode_step(self, state: RecurrentLMState, token_ids: np.ndarray) -> RecurrentLMState:
        features, rnn_state = self.rnn.forward(state.rnn_state, token_ids[None], state.label_ids)
        return RecurrentLMState(rnn_state, features, state.label_ids)

    def reorder_state(self, state: RecurrentLMState, row_indices: np.ndarray) -> RecurrentLMState:
        rnn_state = [array[row_indices] for array in state.rnn_state]
        label_ids = None if state.label_ids is None else state.label_ids[row_indices]
        return RecurrentLMState(rnn_state, state.features[row_indices], label_ids)

    def predict(
        self, state: RecurrentLMState, familiarity: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.compute_probabilities(state)
        return probabilities, self.compute_sampling_scores(state, probabilities)

    def compute_probabilities(self, state: RecurrentLMState, total: PerRow = 1.0) -> np.ndarray:
        return softmax_in_place(self.rnn.compute_logits(state.features), total)

    def compute_sampling_scores(
        self, state: RecurrentLMState, probabilities: np.ndarray
    ) -> np.ndarray:
        if state.label_ids is None:
            return probabilities.copy()
        # Apply the label's bias a second time. Otherwise samples drift away from its topic.
        return probabilities * self._label_multipliers[state.label_ids]

    def score_sequence(self, sequence: TokenSequence, is_list: bool) -> np.ndarray:
        return self.evaluate_sequence(sequence, is_list).probabilities

    def evaluate_sequence(self, sequence: TokenSequence, is_list: bool) -> SequenceScores:
        features = self._compute_features(sequence, is_list)
        batch_size = max(1, _SCORING_LOGIT_COUNT // self.config.vocab_size)

        def score_batch(start: int) -> tuple[np.ndarray, np.ndarray]:
            batch = slice(start, start + batch_size)
            logits = self.rnn.compute_logits(features[batch])
            return _score_targets(logits, sequence.token_ids[batch])

        with limit_blas_threads(1):  # half of the work is not matrix products
            results = map_in_threads(score_batch, range(0, len(sequence), batch_size))
            probabilities, is_top_prediction = map(np.concatenate, zip(*results, strict=True))
        return SequenceScores(features, probabilities, is_top_prediction)

    def _compute_features(self, sequence: TokenSequence, is_list: bool) -> np.ndarray:
        """Return the features before each token, by running segments of `sequence` as a batch."""
        input_ids = np.append(NEWLINE_ID, sequence.token_ids[:-1]).astype(np.int64)
        warmup_starts, starts, ends = _split_into_segments(sequence, is_list)
        lengths = ends - warmup_starts
        longest_first = np.argsort(-lengths)

        features = None  # allocated once its width is known
        for batch_start in range(0, len(lengths), _SCORING_BATCH_SIZE):
            segments = longest_first[batch_start : batch_start + _SCORING_BATCH_SIZE]
            state = [array.repeat(len(segments), 0) for array in self.start_state]
            for offset in range(0, lengths[segments[0]], _SCORING_CHUNK_LENGTH):
                is_unfinished = offset < lengths[segments]
                segments = segments[is_unfinished]
                state = [array[is_unfinished] for array in state]

                time_steps = offset + np.arange(_SCORING_CHUNK_LENGTH)[:, None]
                positions = warmup_starts[segments] + time_steps  # (time, batch_size)
                label_ids = None
                if sequence.label_ids is not None:
                    label_ids = sequence.label_ids.take(positions, mode="clip")
                chunk_ids = input_ids.take(positions, mode="clip")
                outputs, state = self.rnn.forward(state, chunk_ids, label_ids)

                if features is None:
                    features = np.empty((len(sequence), outputs.shape[1]), np.float32)
                is_scored = (positions >= starts[segments]) & (positions < ends[segments])
                features[positions[is_scored]] = outputs[is_scored.ravel()]
        assert features is not None
        return features

    @cached_property
    def _label_multipliers(self) -> np.ndarray:
        """(label_count, vocab_size): each label's factor for each token, relative to the mean."""
        label_embedding = self.weights["label_embedding"]
        biases = (label_embedding - label_embedding.mean(0)) @ self.embedding.T
        return np.exp(biases.clip(-_MAX_LABEL_BIAS, _MAX_LABEL_BIAS))


def softmax_in_place(logits: np.ndarray, total: PerRow = 1.0) -> np.ndarray:
    """Overwrite each row of `logits` with its softmax, scaled to sum to `total`, and return it."""
    logits -= compute_row_maxima(logits)
    np.exp(logits, out=logits)
    logits *= total / sum_rows(logits)
    return logits


def _score_targets(logits: np.ndarray, target_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each target's probability, and whether it is the argmax. `logits` is overwritten."""
    rows = np.arange(len(logits))
    top_ids = logits.argmax(1)
    logits -= logits[rows, top_ids, None]
    exponentials = np.exp(logits, out=logits)
    probabilities = exponentials[rows, target_ids, None] / sum_rows(exponentials)
    return probabilities[:, 0], top_ids == target_ids


def _split_into_segments(
    sequence: TokenSequence, is_list: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where each segment's input starts, where its scored part starts, and its end."""
    if is_list:
        starts = sequence.line_offsets[:-1]
        return starts, starts, sequence.line_offsets[1:]
    starts = np.arange(0, len(sequence), _SCORING_SEGMENT_TOKENS)
    ends = np.minimum(starts + _SCORING_SEGMENT_TOKENS, len(sequence))
    return np.maximum(0, starts - WARMUP_TOKENS), starts, ends
