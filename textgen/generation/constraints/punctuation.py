"""Constraints on punctuation: balanced quotes and brackets, and one complete sentence."""

from typing import NamedTuple

from textgen.generation.constraints.base import ConstraintStatus, FinishReason, StoppingCriterion
from textgen.generation.constraints.fsm import WORD_END, FSMConstraint, StateIds
from textgen.generation.stopping import get_initial_sentence_suffix, get_sentence_suffix
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.sentences import ends_sentence

_CLOSING_MARKS = dict(zip("([“‘«「『（《\"'", ")]”’»」』）》\"'", strict=True))  # by opening mark
_STRAIGHT_QUOTES = "\"'"  # the same character opens and closes
_MARKS_BEFORE_OPENING_QUOTE = "([—-：:"


class QuoteState(NamedTuple):
    """The state of a `BalancedQuotesConstraint`."""

    open_marks: str  # the innermost is last
    last_character: str  # "a" for any letter or digit, to limit the number of states


class BalancedQuotesConstraint(FSMConstraint[QuoteState]):
    """Requires quotes and brackets to be closed, in nesting order.

    Args:
        token_table: The model's tokens.
        uses_single_quotes: Whether `'` can be a quotation mark as well as an apostrophe.
    """

    def __init__(self, token_table: TokenTable, uses_single_quotes: bool) -> None:
        super().__init__(token_table)
        self._uses_single_quotes = uses_single_quotes

    def get_initial_state(self, prompt: str) -> QuoteState:
        paragraph = prompt.rpartition("\n\n")[2]
        open_marks = self._update_open_marks(QuoteState("", " "), paragraph)
        return QuoteState(open_marks or "", _classify_last_character(prompt))

    def get_next_state(self, state: QuoteState, piece: str) -> tuple[QuoteState, int]:
        piece = piece.replace(WORD_END, "")
        open_marks = self._update_open_marks(state, piece)
        if open_marks is None:
            return state, ConstraintStatus.REJECTED
        return QuoteState(open_marks, _classify_last_character(piece)), ConstraintStatus.OK

    def is_final_state(self, state: QuoteState) -> bool:
        return not state.open_marks

    def _update_open_marks(self, state: QuoteState, text: str) -> str | None:
        """Return the marks that are open after `text`, or None if it has a misplaced mark."""
        open_marks = state.open_marks
        for previous, mark in zip(state.last_character + text, text, strict=False):
            if mark in "'’" and self._is_apostrophe(previous, mark):
                continue
            if open_marks and mark == _CLOSING_MARKS[open_marks[-1]] and _can_close(previous, mark):
                open_marks = open_marks[:-1]
            elif mark in _CLOSING_MARKS:
                if mark in open_marks or not _can_open(previous, mark):
                    return None
                open_marks += mark
            elif mark in _CLOSING_MARKS.values() and mark != "’":  # ’ may start a word, as in ’tis
                return None
        return open_marks

    def _is_apostrophe(self, previous: str, mark: str) -> bool:
        return previous.isalnum() or (mark == "'" and not self._uses_single_quotes)


def _can_open(previous: str, mark: str) -> bool:
    if mark not in _STRAIGHT_QUOTES:
        return True
    return previous.isspace() or previous in _MARKS_BEFORE_OPENING_QUOTE


def _can_close(previous: str, mark: str) -> bool:
    return mark not in _STRAIGHT_QUOTES or not previous.isspace()


def _classify_last_character(text: str) -> str:
    character = text[-1:] or " "
    return "a" if character.isalnum() else character


class SentenceState(NamedTuple):
    """The state of a `SentenceConstraint`."""

    suffix: str  # see `get_sentence_suffix`
    quotes: QuoteState


class SentenceConstraint(FSMConstraint[SentenceState], StoppingCriterion[StateIds]):
    """Generates one sentence with balanced quotes and no line break, and then finishes.

    It ends at the first sentence-final mark outside quotes, or at the quote that closes after one.

    Args:
        token_table: The model's tokens.
        quotes: Tracks the quotes and brackets.
    """

    finish_reason = FinishReason.SEGMENT

    def __init__(self, token_table: TokenTable, quotes: BalancedQuotesConstraint) -> None:
        super().__init__(token_table)
        self._quotes = quotes

    def get_initial_state(self, prompt: str) -> SentenceState:
        suffix = get_initial_sentence_suffix(prompt)
        return SentenceState(suffix, self._quotes.get_initial_state(prompt))

    def get_next_state(self, state: SentenceState, piece: str) -> tuple[SentenceState, int]:
        quotes, quote_status = self._quotes.get_next_state(state.quotes, piece)
        if quote_status != ConstraintStatus.OK or piece == "\n":
            return state, ConstraintStatus.REJECTED
        suffix = get_sentence_suffix(state.suffix + piece)
        is_complete = ends_sentence(suffix) and not quotes.open_marks
        status = ConstraintStatus.FINISHED if is_complete else ConstraintStatus.OK
        return SentenceState(suffix, quotes), status
