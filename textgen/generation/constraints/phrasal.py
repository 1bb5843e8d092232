"""Constraints that put a phrase into a hypothesis: a required word, a last word or a rhyme.

`PhrasalConstraint` forces the phrase while sampling. `BranchingPhraseConstraint` only proposes it
to a search, where the model finds it plausible.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow
from textgen.generation.constraints.banned_phrases import matches_substrings
from textgen.generation.constraints.base import (
    Branches,
    BranchingConstraint,
    BranchProgress,
    ConstraintStatus,
    FinishReason,
    ScoreProcessor,
    StoppingCriterion,
    select_best_branches,
)
from textgen.generation.constraints.fsm import StateIds, TransitionCache
from textgen.generation.constraints.line import LineConstraint
from textgen.generation.token_table import EncodedText, TokenTable

# The ids of two nodes that are not part of any trie.
_NOT_STARTED = 0
_SATISFIED = 1
_BRANCHES_PER_ROW = 2


def find_tokenizations(token_table: TokenTable, phrase: str) -> list[list[int]]:
    """Return the token ids of `phrase` in `token_table`, and for subwords also after a space."""
    tokenizations = [token_table.encode_exactly(phrase)]
    if token_table.profile.level == "subword":
        tokenizations.append(token_table.encode_exactly(" " + phrase))
    return [
        token_ids
        for token_ids in tokenizations
        if token_ids and token_table.token_texts[token_ids[0]].strip()
    ]


@dataclass(slots=True)
class _TrieNode:
    children: dict[int, int] = field(default_factory=dict)  # node ids, by token id
    depth: int = 0
    is_root: bool = False
    ends_phrase: bool = False


class _PhraseTrie:
    """Tries of the tokenizations of some phrases. Each root has those that can start somewhere.

    Args:
        token_table: The model's tokens.
        phrases: The phrases. Each is also added with a capital, as it would start a line.
        line: If given, a phrase can start only where it fills this line.
    """

    def __init__(
        self, token_table: TokenTable, phrases: Sequence[str], line: LineConstraint | None = None
    ) -> None:
        self.nodes = [_TrieNode(), _TrieNode(ends_phrase=True)]  # _NOT_STARTED and _SATISFIED
        self.matches_substrings = matches_substrings(token_table.profile)
        self._token_table = token_table
        self._line = line
        capitalized_phrases = [phrase[:1].upper() + phrase[1:] for phrase in phrases]
        self._tokenizations = {
            phrase: find_tokenizations(token_table, phrase)
            for phrase in dict.fromkeys([*phrases, *capitalized_phrases])
        }
        self._root_ids: dict[tuple[int, int], int] = {}

    def get_root_id(self, at_word_boundary: int, syllable_count: int = 0) -> int:
        """Return the root for a position, given `at_word_boundary` and its `syllable_count`."""
        key = (at_word_boundary, syllable_count)
        if key not in self._root_ids:
            root_id = self._root_ids[key] = len(self.nodes)
            self.nodes.append(_TrieNode(is_root=True))
            starts_word = self.get_word_start_mask(at_word_boundary)
            for phrase, tokenizations in self._tokenizations.items():
                if self._fills_line(phrase, syllable_count):
                    for token_ids in tokenizations:
                        if self.matches_substrings or starts_word[token_ids[0]]:
                            self._insert_tokens(root_id, token_ids)
        return self._root_ids[key]

    def get_word_start_mask(self, at_word_boundary: int) -> np.ndarray:
        """Return whether each token starts a word, given `at_word_boundary` before it."""
        if self.matches_substrings:
            return self._token_table.has_letters
        return self._token_table.starts_word[at_word_boundary]

    def adds_contraction(self, token_id: int) -> bool:
        """Return whether `token_id` would extend the previous word with an apostrophe."""
        table = self._token_table
        if table.has_whole_word_tokens or self.matches_substrings:
            return False
        return table.token_texts[token_id][:1] in "'’"

    def mark_phrase_ends(self, node_ids: PerRow) -> PerRow:
        """Return whether a phrase is complete at each of `node_ids`."""
        id_list = np.atleast_1d(node_ids).tolist()
        flags = np.array([self.nodes[node_id].ends_phrase for node_id in id_list])
        return flags if len(flags) > 1 else flags[0]

    def _fills_line(self, phrase: str, syllable_count: int) -> bool:
        if self._line is None:
            return True
        total = syllable_count + self._line.pronunciations.count_syllables(phrase)
        return self._line.syllable_range.minimum <= total <= self._line.syllable_range.maximum

    def _insert_tokens(self, root_id: int, token_ids: list[int]) -> None:
        node = self.nodes[root_id]
        for token_id in token_ids:
            if token_id not in node.children:
                node.children[token_id] = len(self.nodes)
                self.nodes.append(_TrieNode(depth=node.depth + 1))
            node = self.nodes[node.children[token_id]]
        node.ends_phrase = True


class PhrasalState(NamedTuple):
    """How far each hypothesis has advanced through a phrase."""

    node_id: PerRow
    at_word_boundary: PerRow
    line_state: StateIds  # unused without a line constraint


def _create_phrasal_state(token_table: TokenTable, prompt: EncodedText) -> PhrasalState:
    at_word_boundary = (
        not len(prompt.token_ids)
        or token_table.ends_word[prompt.token_ids[-1]]
        or prompt.text.endswith(" ")
    )
    return PhrasalState(np.int64(_NOT_STARTED), np.int64(at_word_boundary), line_state=0)


class BranchingPhraseConstraint(BranchingConstraint[PhrasalState]):
    """Recognizes one of several phrases, and proposes the tokens that start or continue one.

    Args:
        token_table: The model's tokens.
        phrases: The alternatives.
        min_probability: No token with a lower probability is proposed.
        is_required: Whether a hypothesis needs a phrase in order to finish.
        is_last: Whether only a phrase that no word follows counts.
        line: If given, only a phrase that fills this line counts. It requires `is_last`.
    """

    def __init__(
        self,
        token_table: TokenTable,
        phrases: Sequence[str],
        min_probability: float = 0,
        *,
        is_required: bool = True,
        is_last: bool = False,
        line: LineConstraint | None = None,
    ) -> None:
        self._token_table = token_table
        self._trie = _PhraseTrie(token_table, phrases, line)
        self._min_probability = min_probability
        self._is_required = is_required
        self._is_last = is_last
        self._line = line

    def create_state(self, prompt: EncodedText) -> PhrasalState:
        state = _create_phrasal_state(self._token_table, prompt)
        return state._replace(line_state=self._line.create_state(prompt)) if self._line else state

    def advance_state(self, state: PhrasalState, token_ids: PerRow) -> tuple[PhrasalState, PerRow]:
        columns = (state.node_id, state.at_word_boundary, self._get_root_ids(state), token_ids)
        lists = (np.atleast_1d(column).tolist() for column in columns)
        next_node_ids = list(map(self._get_next_node_id, *lists, strict=True))
        node_ids = np.reshape(next_node_ids, np.shape(token_ids))[()]  # a scalar for one row
        at_word_boundary = self._token_table.ends_word[token_ids]
        next_state = PhrasalState(node_ids, at_word_boundary, state.line_state)
        if not self._line:
            return next_state, ConstraintStatus.OK
        line_state, _ = self._line.advance_state(state.line_state, token_ids)
        syllable_counts = self._line.map_states(self._line.count_syllables, line_state)
        is_full = syllable_counts >= self._line.syllable_range.maximum
        is_dead_end = is_full & (next_state.node_id == _NOT_STARTED)
        return next_state._replace(line_state=line_state), is_dead_end * ConstraintStatus.REJECTED

    def can_finish(self, state: PhrasalState) -> PerRow:
        return not self._is_required or self._trie.mark_phrase_ends(state.node_id)

    def get_progress(self, state: PhrasalState) -> BranchProgress:
        nodes = self._trie.nodes
        depths = [nodes[node_id].depth for node_id in np.atleast_1d(state.node_id).tolist()]
        is_complete = self._trie.mark_phrase_ends(state.node_id)
        return BranchProgress(is_complete, np.where(is_complete, 0, depths))

    def list_branches(self, state: PhrasalState, probabilities: np.ndarray) -> list[Branches]:
        node_ids = np.atleast_1d(state.node_id)
        source_ids = np.where(node_ids == _NOT_STARTED, self._get_root_ids(state), node_ids)
        all_branches = []
        for rows in _group_equal_rows(source_ids):
            node = self._trie.nodes[source_ids[rows[0]]]
            child_token_ids = np.array(list(node.children), int)
            best = select_best_branches(probabilities, rows, child_token_ids, _BRANCHES_PER_ROW)
            is_plausible = probabilities[best] >= self._min_probability
            all_branches.append(Branches(best.rows[is_plausible], best.token_ids[is_plausible]))
            if node.ends_phrase and self._is_last:
                terminator_ids = np.flatnonzero(self._token_table.is_terminator)
                all_branches.append(select_best_branches(probabilities, rows, terminator_ids))
        return all_branches

    def _get_root_ids(self, state: PhrasalState) -> list[int]:
        boundary_flags = np.atleast_1d(state.at_word_boundary)
        syllable_counts = np.zeros_like(boundary_flags)
        if self._line:
            syllable_counts += self._line.map_states(self._line.count_syllables, state.line_state)
        columns = (boundary_flags.tolist(), syllable_counts.tolist())
        return list(map(self._trie.get_root_id, *columns, strict=True))

    def _get_next_node_id(
        self, node_id: int, at_word_boundary: int, root_id: int, token_id: int
    ) -> int:
        trie = self._trie
        node = trie.nodes[node_id]
        if token_id in node.children:
            return node.children[token_id]
        if node.ends_phrase and (node_id == _SATISFIED or not trie.adds_contraction(token_id)):
            if not self._token_table.has_letters[token_id]:
                return _SATISFIED
            starts_word = trie.get_word_start_mask(at_word_boundary)[token_id]
            if not self._is_last and (starts_word or node_id == _SATISFIED):
                return _SATISFIED
        return trie.nodes[root_id].children.get(token_id, _NOT_STARTED)


class PhrasalConstraint(ScoreProcessor[PhrasalState], StoppingCriterion[PhrasalState]):
    """Requires one of several phrases, and follows a trie of their tokens.

    At each step, some hypotheses are forced to start a phrase. They are drawn in proportion to
    the probability that the model gives to the phrases' first tokens.

    Args:
        token_table: The model's tokens.
        phrases: The alternatives, of which one is required.
        rng: Draws the hypotheses that start a phrase.
        horizon: The approximate number of tokens within which a phrase starts.
        is_last: Whether no word may follow the phrase.
        stop_after_phrase: Whether the hypothesis finishes one token after the phrase.
    """

    finish_reason = FinishReason.SEGMENT

    def __init__(
        self,
        token_table: TokenTable,
        phrases: Sequence[str],
        rng: np.random.Generator,
        horizon: float,
        *,
        is_last: bool = False,
        stop_after_phrase: bool = False,
    ) -> None:
        self._token_table = token_table
        self._trie = _PhraseTrie(token_table, phrases)
        self._rng = rng
        self._horizon = horizon
        self._is_last = is_last
        self._stop_after_phrase = stop_after_phrase
        self._transitions = TransitionCache(token_table.vocab_size, self._compute_transition)

    def create_state(self, prompt: EncodedText) -> PhrasalState:
        return _create_phrasal_state(self._token_table, prompt)

    def process_scores(self, state: PhrasalState, scores: np.ndarray) -> PhrasalState:
        node_ids = np.array(state.node_id, ndmin=1)  # (batch_size,), a copy
        boundary_flags = np.atleast_1d(state.at_word_boundary)
        for rows in _group_equal_rows(node_ids, boundary_flags):
            node_id = node_ids.item(rows[0])
            at_word_boundary = boundary_flags.item(rows[0])
            if node_id == _NOT_STARTED:
                root_id = self._trie.get_root_id(at_word_boundary)
                node_ids[self._start_phrase(scores, rows, root_id, at_word_boundary)] = root_id
            elif node_id != _SATISFIED or self._is_last:
                scores[rows] *= self._build_allowed_mask(node_id, at_word_boundary)
        return state._replace(node_id=node_ids if len(node_ids) > 1 else node_ids[0])

    def advance_state(self, state: PhrasalState, token_ids: PerRow) -> tuple[PhrasalState, PerRow]:
        node_id, status = self._transitions.look_up(state.node_id, token_ids)
        at_word_boundary = self._token_table.ends_word[token_ids]
        return PhrasalState(node_id, at_word_boundary, state.line_state), status

    def can_finish(self, state: PhrasalState) -> PerRow:
        return self._trie.mark_phrase_ends(state.node_id)

    def _start_phrase(
        self, scores: np.ndarray, rows: np.ndarray, root_id: int, at_word_boundary: int
    ) -> np.ndarray:
        """Draw some of `rows`, restrict their next word to a phrase, and return them."""
        first_token_ids = np.array(list(self._trie.nodes[root_id].children), int)
        group_scores = scores[rows]  # (group_size, vocab_size)
        phrase_mass = group_scores[:, first_token_ids].sum(1)
        phrase_fractions = phrase_mass / (group_scores.sum(1) + 1e-37)
        # The mean start probability is 2 / horizon, so the mean start is at half of the horizon.
        start_probabilities = (
            2 / self._horizon * phrase_fractions / (phrase_fractions.mean() + 1e-37)
        )
        is_started = self._rng.random(len(rows)) < start_probabilities

        # Move the mass of all words onto the phrases, so that punctuation keeps its probability.
        is_word_start = self._trie.get_word_start_mask(at_word_boundary)
        started_scores = group_scores[is_started]
        word_mass = np.einsum("ij,j->i", started_scores, is_word_start.astype(np.float32))
        first_token_scores = started_scores[:, first_token_ids]
        first_token_scores /= phrase_mass[is_started, None] + 1e-30
        first_token_scores *= word_mass[:, None]
        started_scores *= ~is_word_start
        started_scores[:, first_token_ids] = first_token_scores
        started_rows = rows[is_started]
        scores[started_rows] = started_scores
        return started_rows

    def _build_allowed_mask(self, node_id: int, at_word_boundary: int) -> np.ndarray:
        table = self._token_table
        node = self._trie.nodes[node_id]
        if not node.ends_phrase:
            is_allowed = np.zeros(table.vocab_size, bool)
        elif not self._is_last:  # any token that does not extend the phrase's last word
            is_allowed = self._trie.get_word_start_mask(at_word_boundary) | ~table.has_letters
        elif self._stop_after_phrase:
            is_allowed = table.is_terminator.copy()
        else:
            is_allowed = ~table.has_letters
        is_allowed[list(node.children)] = True
        return is_allowed

    def _compute_transition(self, node_id: int, token_id: int) -> tuple[int, int]:
        node = self._trie.nodes[node_id]
        if token_id in node.children:
            return node.children[token_id], ConstraintStatus.OK
        if node_id == _NOT_STARTED or node.is_root:
            return _NOT_STARTED, ConstraintStatus.OK
        extends_word = node_id != _SATISFIED and self._trie.adds_contraction(token_id)
        if not node.ends_phrase or extends_word:
            return node_id, ConstraintStatus.REJECTED
        status = ConstraintStatus.FINISHED if self._stop_after_phrase else ConstraintStatus.OK
        return _SATISFIED, status


def _group_equal_rows(*columns: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the indices of the rows that are equal in all `columns`, in lexicographic order."""
    keys = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
    for key in sorted(set(keys.tolist())):
        yield np.flatnonzero(keys == key)
