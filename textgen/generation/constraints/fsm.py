"""Constraints that are finite-state machines over text, and so work at every token level."""

import re
from abc import abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache, lru_cache, partial

import numpy as np

from textgen.generation.batch_ops import PerRow, select_rows
from textgen.generation.constraints.base import Constraint, ConstraintStatus
from textgen.generation.token_table import EncodedText, TokenTable
from textgen.text.patterns import TRAILING_WORD_PATTERN
from textgen.text.vocabulary import NEWLINE_ID

WORD_END = "\0"  # appended to the text of a token that is known to be a complete word
_PARTIAL_WORD = re.compile(TRAILING_WORD_PATTERN)

type StateIds = PerRow  # each row's index into `FSMConstraint.states`


def find_partial_word(text: str) -> str:
    """Return the word at the end of `text` that a later token could extend, or an empty string."""
    match = _PARTIAL_WORD.search(text)
    return match[0] if match else ""


class TransitionCache(dict[int, int]):
    """A transition table that computes each entry on first use.

    It maps `state_id * vocab_size + token_id` to an index into two parallel arrays, so that a
    batch costs one dictionary lookup per row.

    Args:
        vocab_size: The number of token ids.
        compute_transition: Maps `(state_id, token_id)` to `(next_state_id, status)`.
    """

    def __init__(
        self, vocab_size: int, compute_transition: Callable[[int, int], tuple[int, int]]
    ) -> None:
        self._vocab_size = vocab_size
        self._compute_transition = compute_transition
        self._next_state_ids = array("q")
        self._statuses = array("q")

    def look_up(self, state_ids: StateIds, token_ids: PerRow) -> tuple[StateIds, PerRow]:
        """Return each row's next state id and status, for its `state_ids` and `token_ids`."""
        keys = state_ids * self._vocab_size + token_ids
        if not isinstance(keys, np.ndarray):
            index = self[keys]
            return self._next_state_ids[index], self._statuses[index]
        indices = np.fromiter(map(self.__getitem__, keys.tolist()), np.int64, len(keys))
        next_state_ids = np.frombuffer(self._next_state_ids, np.int64)[indices]
        statuses = np.frombuffer(self._statuses, np.int64)[indices]
        return next_state_ids, statuses

    def __missing__(self, key: int) -> int:
        state_id, token_id = divmod(int(key), self._vocab_size)
        next_state_id, status = self._compute_transition(state_id, token_id)
        index = self[key] = len(self._statuses)
        self._next_state_ids.append(next_state_id)
        self._statuses.append(status)
        return index


class FSMConstraint[TextState: Hashable](Constraint[StateIds]):
    """A constraint defined as a finite-state machine over decoded text.

    A subclass implements `get_initial_state`, `get_next_state` and optionally `is_final_state`.
    Transitions are cached by `(state, token_id)`, so a machine with fewer states is faster.

    Args:
        token_table: The model's tokens.
    """

    def __init__(self, token_table: TokenTable) -> None:
        self.token_table = token_table
        self.states: list[TextState] = []
        # The space before a word depends on the previous token, so a state id also identifies a
        # token that has the same effect: "a" if a space follows it, and "\n" if none does.
        self._spacing_tokens: list[str] = []
        self._state_ids: dict[tuple[TextState, str], int] = {}
        self._transitions = TransitionCache(token_table.vocab_size, self._compute_transition)
        self._render_token = _get_token_renderer(token_table)
        self._results_by_function = defaultdict[Callable[[TextState], int], "array[int]"](
            partial(array, "q")
        )

    @abstractmethod
    def get_initial_state(self, prompt: str) -> TextState:
        """Return the state after `prompt`."""

    @abstractmethod
    def get_next_state(self, state: TextState, piece: str) -> tuple[TextState, int]:
        """Return the state that follows `state` after a token's text `piece`, and a status."""

    def is_final_state(self, state: TextState) -> bool:
        """Return whether the text may end in `state`."""
        return True

    def create_state(self, prompt: EncodedText) -> StateIds:
        if prompt.text.endswith(" ") or not len(prompt.token_ids):
            previous_id = NEWLINE_ID  # so that no space is added before the next word
        else:
            previous_id = prompt.token_ids[-1]
        state = self.get_initial_state(prompt.text)
        _, spacing_token = self._render_token("\n", int(previous_id))
        return self._get_state_id(state, spacing_token)

    def advance_state(self, state: StateIds, token_ids: PerRow) -> tuple[StateIds, PerRow]:
        return self._transitions.look_up(state, token_ids)

    def can_finish(self, state: StateIds) -> PerRow:
        return self.map_states(self.is_final_state, state) > 0

    def reorder_state(self, state: StateIds, row_indices: np.ndarray) -> StateIds:
        return select_rows(state, row_indices)

    def map_states(self, function: Callable[[TextState], int], state_ids: StateIds) -> PerRow:
        """Return `function(state)` for each of `state_ids`. Results are cached by `function`."""
        if not isinstance(state_ids, np.ndarray):
            return function(self.states[state_ids])
        results = self._results_by_function[function]
        results.extend(map(function, self.states[len(results) :]))
        return np.frombuffer(results, np.int64)[state_ids]

    def _compute_transition(self, state_id: int, token_id: int) -> tuple[int, int]:
        piece, next_spacing_token = self._render_token(self._spacing_tokens[state_id], token_id)
        next_state, status = self.get_next_state(self.states[state_id], piece)
        if status == ConstraintStatus.BACKTRACK and self.token_table.has_whole_word_tokens:
            status = ConstraintStatus.REJECTED  # the word to replace is this token
        return self._get_state_id(next_state, next_spacing_token), status

    def _get_state_id(self, state: TextState, spacing_token: str) -> int:
        state_id = self._state_ids.setdefault((state, spacing_token), len(self.states))
        if state_id == len(self.states):
            self.states.append(state)
            self._spacing_tokens.append(spacing_token)
        return state_id


@lru_cache(maxsize=4)
def _get_token_renderer(table: TokenTable) -> Callable[[str, int], tuple[str, str]]:
    """Return `_render_token` for `table`, with a cache that all its constraints share."""
    return cache(partial(_render_token, table))


def _render_token(table: TokenTable, spacing_token: str, token_id: int) -> tuple[str, str]:
    """Return the text of `token_id` after `spacing_token`, and the next spacing token."""
    token = table.tokens[token_id]
    piece = table.tokenizer.render_token(spacing_token, token)
    if table.has_whole_word_tokens and table.has_letters[token_id]:
        piece += WORD_END
    is_space_added = table.tokenizer.render_token(token, "a") != "a"
    return piece, "a" if is_space_added else "\n"
