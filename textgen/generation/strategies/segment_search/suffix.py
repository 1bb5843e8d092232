"""Decoding the segment before a suffix: where it may end, and how well the suffix follows it."""

import re
from collections.abc import Sequence

import numpy as np

from textgen.generation.batch_ops import PerRow
from textgen.generation.constraints.base import Branches, ConstraintStatus
from textgen.generation.constraints.fsm import StateIds
from textgen.generation.constraints.line import LineConstraint, LineState
from textgen.generation.constraints.punctuation import BalancedQuotesConstraint, QuoteState
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import GenerationState
from textgen.generation.strategies.segment_search.segments import SegmentSpec
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.forms import SyllableRange
from textgen.generation.verse.pronunciation import PronunciationDictionary
from textgen.text.patterns import SENTENCE_TERMINATORS
from textgen.text.vocabulary import NEWLINE_ID

_SCORED_FOLLOWING_WORDS = 10
# The fixed text on both sides already pairs its own quotes and brackets.
_REJECTED_CHARACTERS = re.compile(rf'[\n"“”«»()\[\]{SENTENCE_TERMINATORS}]')


def score_following_text(
    context: GenerationContext,
    state: GenerationState,
    segments: Sequence[np.ndarray],
    following_text: str,
) -> np.ndarray:
    """Return the log-probability of the first words of a text after each of some segments.

    Args:
        context: The request.
        state: The sample that the segments continue.
        segments: The token ids of each alternative. They are scored as one batch.
        following_text: The text that follows the segment.
    """
    if context.profile.is_word_level:  # the space before a word is implicit
        following_text = following_text.lstrip(" ")
    max_token_count = _SCORED_FOLLOWING_WORDS * context.profile.tokens_per_100_words // 100
    following_ids = context.token_table.encode(following_text).token_ids[:max_token_count]
    starts = np.array([len(segment) for segment in segments])
    ends = starts + len(following_ids)
    token_ids = np.full((len(segments), ends.max()), NEWLINE_ID)
    for row, segment in enumerate(segments):
        token_ids[row, : ends[row]] = np.concatenate([segment, following_ids])

    positions = np.arange(ends.max())
    is_scored = (starts[:, None] <= positions) & (positions < ends[:, None])
    return context.loop.score_tokens(state.batch, token_ids, is_scored).sum(1)


class GapQuotesConstraint(BalancedQuotesConstraint):
    """Balances quotes and brackets, apart from those of the prompt that the suffix closes.

    Args:
        token_table: The model's tokens.
        uses_single_quotes: Whether `'` can be a quotation mark as well as an apostrophe.
        suffix: The text after the gap.
    """

    def __init__(self, token_table: TokenTable, uses_single_quotes: bool, suffix: str) -> None:
        super().__init__(token_table, uses_single_quotes)
        paragraph = suffix.partition("\n\n")[0]
        self._suffix_closes_marks = self._update_open_marks(QuoteState("", " "), paragraph) is None

    def get_initial_state(self, prompt: str) -> QuoteState:
        state = super().get_initial_state(prompt)
        return state._replace(open_marks="") if self._suffix_closes_marks else state


class SpanConstraint(LineConstraint):
    """Generates part of a line or a sentence, and finishes with the first token of the suffix.

    Args:
        token_table: The model's tokens.
        pronunciations: Counts the syllables.
        syllable_range: The allowed syllable counts. In verse, they include the start of the line.
        spec: Supplies `kind` and `end_token_id`.
    """

    def __init__(
        self,
        token_table: TokenTable,
        pronunciations: PronunciationDictionary,
        syllable_range: SyllableRange,
        spec: SegmentSpec,
    ) -> None:
        is_clause = spec.kind == "clause"
        super().__init__(
            token_table,
            pronunciations,
            syllable_range,
            must_end_sentence=False,
            is_clause=is_clause,
        )
        self._is_verse = is_clause or spec.kind == "line"
        self._end_token_id = spec.end_token_id

    def get_initial_state(self, prompt: str) -> LineState:
        return super().get_initial_state(prompt if self._is_verse else "")

    def get_next_state(self, state: LineState, piece: str) -> tuple[LineState, int]:
        next_state, status = super().get_next_state(state, piece)
        if status == ConstraintStatus.FINISHED or _REJECTED_CHARACTERS.search(piece):
            return state, ConstraintStatus.REJECTED
        return next_state, status

    def advance_state(self, state: StateIds, token_ids: PerRow) -> tuple[StateIds, PerRow]:
        next_state, status = super().advance_state(state, token_ids)
        is_end = (token_ids == self._end_token_id) * self.map_states(self._can_end, state)
        return next_state, status * (1 - is_end) + ConstraintStatus.FINISHED * is_end

    def list_branches(self, state: StateIds, probabilities: np.ndarray) -> list[Branches]:
        """Propose the end token, and the most probable mark before it, where the span may end."""
        _, marks = super().list_branches(state, probabilities)
        rows = np.flatnonzero(self.map_states(self._can_end, state))
        return [Branches(rows, np.full(len(rows), self._end_token_id)), marks]

    def _can_end(self, state: LineState) -> int:
        minimum, maximum = self.syllable_range
        return int(minimum <= self.count_syllables(state) <= maximum)
