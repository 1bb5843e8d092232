"""The constraints and stopping criteria of a reply."""

from typing import NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow
from textgen.generation.constraints.base import (
    ConstraintStatus,
    FinishReason,
    ScoreProcessor,
    StoppingCriterion,
)
from textgen.generation.constraints.bloom_filter import NGramBloomFilter
from textgen.generation.constraints.fsm import WORD_END, FSMConstraint, StateIds
from textgen.generation.token_table import EncodedText, TokenTable
from textgen.models.chat.dialogue import Dialogue
from textgen.text.tokenizers import NEWLINE


class TurnEndState(NamedTuple):
    """The state of a `TurnEndCriterion`."""

    has_content: bool
    line_break_count: int  # since the last content
    partial_header: str | None  # the text of a later line, while it may be the start of a header


class TurnEndCriterion(FSMConstraint[TurnEndState], StoppingCriterion[StateIds]):
    """Stops at the separator after a turn or, if the model omits that, at a speaker's header.

    Args:
        token_table: The model's tokens.
        dialogue: The separator and the headers.
        can_end: If false, those are rejected, so that another criterion ends the turn.
    """

    finish_reason = FinishReason.ITEM

    def __init__(self, token_table: TokenTable, dialogue: Dialogue, can_end: bool) -> None:
        super().__init__(token_table)
        self._dialogue = dialogue
        self._end_status = ConstraintStatus.FINISHED if can_end else ConstraintStatus.REJECTED

    def get_initial_state(self, prompt: str) -> TurnEndState:
        return TurnEndState(has_content=False, line_break_count=0, partial_header=None)

    def get_next_state(self, state: TurnEndState, piece: str) -> tuple[TurnEndState, int]:
        if piece == NEWLINE:
            return self._end_line(state)
        line = None
        if state.partial_header is not None:
            line = state.partial_header + piece.replace(WORD_END, "")
            if line.startswith(self._dialogue.name_tags):
                return state, self._end_status
            if not self._dialogue.may_start_header(line):
                line = None
        if piece.isspace():
            return state._replace(partial_header=line), ConstraintStatus.OK
        next_state = TurnEndState(has_content=True, line_break_count=0, partial_header=line)
        return next_state, ConstraintStatus.OK

    def trim_text(self, text: str, last_piece: str) -> str:
        return (text + last_piece).rpartition(NEWLINE)[0]

    def _end_line(self, state: TurnEndState) -> tuple[TurnEndState, int]:
        line_break_count = state.line_break_count + 1
        is_end = line_break_count == len(self._dialogue.separator)
        if not state.has_content:
            return state, ConstraintStatus.REJECTED
        next_state = TurnEndState(True, line_break_count, partial_header="")
        return next_state, self._end_status if is_end else ConstraintStatus.OK


class NovelMessageConstraint(FSMConstraint[str]):
    """Keeps a reply from ending where it equals a training message. Its state is the text so far.

    A list model discards such a sample. A reply is streamed and may be greedy, so it continues.

    Args:
        token_table: The model's tokens.
        bloom_filter: Holds the hashes of the training messages.
    """

    def __init__(self, token_table: TokenTable, bloom_filter: NGramBloomFilter) -> None:
        super().__init__(token_table)
        self._bloom_filter = bloom_filter

    def get_initial_state(self, prompt: str) -> str:
        return ""

    def get_next_state(self, state: str, piece: str) -> tuple[str, int]:
        return state + piece.replace(WORD_END, ""), ConstraintStatus.OK

    def is_final_state(self, state: str) -> bool:
        return not self._bloom_filter.contains_item(state)


class ForcedTokensState(NamedTuple):
    """The state of a `ForcedTokensProcessor`."""

    position: PerRow


class ForcedTokensProcessor(
    ScoreProcessor[ForcedTokensState], StoppingCriterion[ForcedTokensState]
):
    """Makes every hypothesis consist of `token_ids`, and stops after the last."""

    finish_reason = FinishReason.ITEM

    def __init__(self, token_ids: np.ndarray) -> None:
        self._token_ids = token_ids

    def create_state(self, prompt: EncodedText) -> ForcedTokensState:
        return ForcedTokensState(position=np.int64(0))

    def process_scores(self, state: ForcedTokensState, scores: np.ndarray) -> ForcedTokensState:
        scores[:] = 0
        scores[np.arange(len(scores)), self._token_ids[state.position]] = 1
        return state

    def advance_state(
        self, state: ForcedTokensState, token_ids: PerRow
    ) -> tuple[ForcedTokensState, PerRow]:
        position = state.position + np.ones_like(token_ids)
        is_finished = position == len(self._token_ids)
        return ForcedTokensState(position), is_finished * ConstraintStatus.FINISHED
