"""A predictor that keeps to a subject.

The model reads the subject as a title, and its distribution is then rescaled towards the subject's
words: a word's probability is multiplied by `1 + rate * weight / frequency`, which adds about
`rate * weight` to its frequency, but only in the contexts where the model finds it plausible. A
prefix of a word is rescaled by its own frequency, so this holds at every token level.
"""

from typing import NamedTuple

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.generation.batch_ops import sum_rows
from textgen.generation.resources import Predictor, PredictorState
from textgen.generation.token_table import TokenTable
from textgen.models.subject.trie import ROOT, WordTrie
from textgen.models.subject.words import Subject
from textgen.text.vocabulary import NEWLINE_ID

_TEXT_RATE = 0.05
_LIST_RATE = 2.0  # an item has only a few words in which to mention the subject
_MAX_MULTIPLIER = 100  # before the exponent; more would put a rare word where it is ungrammatical
# The multipliers' exponent, by the number of words since any of the subject's. It starts at 0, so
# that the text is not a word list, and grows while the text is off the subject.
_GAP_KNOTS = (0, 6, 20, 40)
_EXPONENT_KNOTS = (0, 1, 1.5, 2)
_INITIAL_GAP = _GAP_KNOTS[1]
_RECOVERY_WORDS = 100  # after a word is used, until it has its whole weight again


class SubjectState(NamedTuple):
    """The state of a `SubjectPredictor`."""

    model_state: PredictorState
    nodes: np.ndarray  # (batch_size,), in the `WordTrie`
    distances: np.ndarray  # (batch_size, word_count): the words since each was last used
    gaps: np.ndarray  # (batch_size,): the words since any was used


class SubjectPredictor:
    """A `Predictor` that wraps another. That protocol documents its methods.

    Its probabilities are biased like its scores, since searches rank candidates by them.

    Args:
        predictor: The model.
        subject: What to write about.
        token_table: The model's tokens.
    """

    def __init__(self, predictor: Predictor, subject: Subject, token_table: TokenTable) -> None:
        profile = token_table.profile
        self._predictor = predictor
        self._title_ids = token_table.encode(subject.title).token_ids
        self._trie = WordTrie(list(subject.weight_by_word), token_table, subject.lexicon)
        weights = np.fromiter(subject.weight_by_word.values(), np.float32)
        self._rates = weights * (_LIST_RATE if profile.is_list else _TEXT_RATE)
        self._words_per_token = 100 / profile.tokens_per_100_words
        self._recovery_tokens = int(_RECOVERY_WORDS / self._words_per_token)

    def prefill(self, token_ids: np.ndarray, label_index: int | None = None) -> SubjectState:
        state = SubjectState(
            model_state=self._predictor.prefill(np.append(self._title_ids, token_ids), label_index),
            nodes=np.array([self._trie.get_next_node(ROOT, NEWLINE_ID)]),
            distances=np.full((1, len(self._rates)), np.inf, np.float32),
            # A bias directly after the title would make the model repeat it.
            gaps=np.array([0 if len(self._title_ids) else _INITIAL_GAP], np.float32),
        )
        for step_token_ids in token_ids[-self._recovery_tokens :, None]:
            state = self._advance_trie(state, step_token_ids)
        return state

    def decode_step(self, state: SubjectState, token_ids: np.ndarray) -> SubjectState:
        model_state = self._predictor.decode_step(state.model_state, token_ids)
        return self._advance_trie(state, token_ids)._replace(model_state=model_state)

    def reorder_state(self, state: SubjectState, row_indices: np.ndarray) -> SubjectState:
        model_state = self._predictor.reorder_state(state.model_state, row_indices)
        return SubjectState(
            model_state,
            state.nodes[row_indices],
            state.distances[row_indices],
            state.gaps[row_indices],
        )

    def predict(self, state: SubjectState, familiarity: float = 0) -> tuple[np.ndarray, np.ndarray]:
        probabilities, scores = self._predictor.predict(state.model_state, familiarity)
        multipliers = self._compute_node_multipliers(state)
        for node in {ROOT, *state.nodes.tolist()}:
            token_ids, next_nodes = self._trie.get_edges(node)
            # Any row can start a word.
            rows = np.flatnonzero((state.nodes == node) | (node == ROOT))
            edge_multipliers = multipliers[np.ix_(rows, next_nodes)]
            probabilities[np.ix_(rows, token_ids)] *= edge_multipliers
            scores[np.ix_(rows, token_ids)] *= edge_multipliers
        totals = sum_rows(probabilities)
        probabilities /= totals
        scores /= totals
        return probabilities, scores

    def score_sequence(self, sequence: TokenSequence, is_list: bool) -> np.ndarray:
        """Return the model's own probability of each token of `sequence`, given `is_list`."""
        return self._predictor.score_sequence(sequence, is_list)

    def _advance_trie(self, state: SubjectState, token_ids: np.ndarray) -> SubjectState:
        trie = self._trie
        next_nodes = map(trie.get_next_node, state.nodes.tolist(), token_ids.tolist(), strict=True)
        nodes = np.fromiter(next_nodes, int)
        distances = state.distances + self._words_per_token
        distances[trie.is_complete[:, nodes].T] = 0
        gaps = np.minimum(state.gaps + self._words_per_token, distances.min(1))
        return SubjectState(state.model_state, nodes, distances, gaps)

    def _compute_node_multipliers(self, state: SubjectState) -> np.ndarray:
        """Return the (batch_size, node_count) multipliers of the tokens that lead to each node."""
        recovery = np.minimum(state.distances / _RECOVERY_WORDS, 1) ** 2
        multipliers = 1 + (recovery * self._rates) @ self._trie.inverse_frequencies
        exponents = np.interp(state.gaps[:, None], _GAP_KNOTS, _EXPONENT_KNOTS)
        return np.minimum(multipliers, _MAX_MULTIPLIER) ** exponents
