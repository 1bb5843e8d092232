"""Forcing the first letters of the generated text."""

import numpy as np

from textgen.generation.constraints.base import ConstraintStatus, ScoreProcessor
from textgen.generation.constraints.fsm import WORD_END, FSMConstraint, StateIds
from textgen.generation.token_table import TokenTable


class PrefixConstraint(FSMConstraint[str], ScoreProcessor[StateIds]):
    """Requires the first word to start with a prefix. Its state is the rest of the prefix.

    Args:
        token_table: The model's tokens.
        prefix: The required letters. Case is ignored.
    """

    def __init__(self, token_table: TokenTable, prefix: str) -> None:
        super().__init__(token_table)
        self._prefix = prefix.lower()
        self._masks: dict[str, np.ndarray] = {}

    def get_initial_state(self, prompt: str) -> str:
        return self._prefix

    def get_next_state(self, state: str, piece: str) -> tuple[str, int]:
        text = piece.lower()
        if state == self._prefix:
            text = text.lstrip(" ")
        is_match = text.startswith(state) or state.startswith(text)
        return state[len(text) :], ConstraintStatus.OK if is_match else ConstraintStatus.REJECTED

    def is_final_state(self, state: str) -> bool:
        return not state

    def process_scores(self, state: StateIds, scores: np.ndarray) -> StateIds:
        state_ids = np.atleast_1d(state)
        for state_id in set(state_ids.tolist()):
            if remaining_letters := self.states[state_id]:
                scores[state_ids == state_id] *= self._get_allowed_mask(remaining_letters)
        return state

    def _get_allowed_mask(self, remaining_letters: str) -> np.ndarray:
        if remaining_letters not in self._masks:
            table = self.token_table
            suffix = WORD_END if table.has_whole_word_tokens else ""
            self._masks[remaining_letters] = table.build_mask(
                self.get_next_state(remaining_letters, text + suffix)[1] == ConstraintStatus.OK
                for text in table.token_texts
            )
        return self._masks[remaining_letters]
