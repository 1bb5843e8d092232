"""Preventing output that is only white space or punctuation."""

from typing import NamedTuple

from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.fsm import WORD_END, FSMConstraint
from textgen.generation.token_table import TokenTable

_MAX_LEADING_BLANKS = 2  # white space tokens after a prompt, which allows a stanza break
_MAX_CONSECUTIVE_NON_WORDS = 8


class NonEmptyState(NamedTuple):
    """The state of a `NonEmptyConstraint`."""

    has_content: bool
    remaining_blanks: int  # white space tokens that may still precede the content
    non_word_count: int  # consecutive tokens that are not words


class NonEmptyConstraint(FSMConstraint[NonEmptyState]):
    """Requires a sample to contain more than white space.

    Args:
        token_table: The model's tokens.
        limit_non_words: Whether to also limit consecutive tokens that are not words. It requires
            whole-word tokens, whose n-gram constraints do not see punctuation.
    """

    applies_to_segments = False  # a line that the prompt has filled needs only its line break

    def __init__(self, token_table: TokenTable, limit_non_words: bool) -> None:
        super().__init__(token_table)
        self._limit_non_words = limit_non_words

    def get_initial_state(self, prompt: str) -> NonEmptyState:
        remaining_blanks = _MAX_LEADING_BLANKS if prompt.strip() else 0
        return NonEmptyState(has_content=False, remaining_blanks=remaining_blanks, non_word_count=0)

    def get_next_state(self, state: NonEmptyState, piece: str) -> tuple[NonEmptyState, int]:
        non_word_count = 0
        if self._limit_non_words and WORD_END not in piece:
            non_word_count = state.non_word_count + 1
        if non_word_count > _MAX_CONSECUTIVE_NON_WORDS:
            return state, ConstraintStatus.REJECTED
        has_content = state.has_content or not piece.isspace()
        remaining_blanks = 0 if has_content else state.remaining_blanks - 1
        if remaining_blanks < 0:
            return state, ConstraintStatus.REJECTED
        return NonEmptyState(has_content, remaining_blanks, non_word_count), ConstraintStatus.OK

    def is_final_state(self, state: NonEmptyState) -> bool:
        return state.has_content


class NonEmptySegmentConstraint(NonEmptyConstraint):
    """Requires a segment to add more than a line break to the prompt's last line."""

    applies_to_segments = True
