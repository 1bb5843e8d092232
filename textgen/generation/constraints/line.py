"""A constraint on the number of syllables in one line of verse."""

import re
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow, RecordCache
from textgen.generation.constraints.base import (
    Branches,
    BranchingConstraint,
    ConstraintStatus,
    FinishReason,
    ScoreProcessor,
    StoppingCriterion,
    select_best_branches,
)
from textgen.generation.constraints.fsm import WORD_END, FSMConstraint, StateIds, find_partial_word
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.forms import SyllableRange
from textgen.generation.verse.pronunciation import PronunciationDictionary, split_words
from textgen.text.patterns import SENTENCE_TERMINATORS, WORD_CHARACTER_PATTERN
from textgen.text.vocabulary import NEWLINE_ID

_LETTER = re.compile(WORD_CHARACTER_PATTERN)
_CLAUSE_PUNCTUATION = (",", ";", ":", "，", "；")
_MAX_CACHED_PIECES = 50_000
_GET_ENDS_WITH_MARK = attrgetter("ends_with_mark")  # one object, since `map_states` caches by it


class LineState(NamedTuple):
    """The state of a `LineConstraint`."""

    syllable_count: int  # of the complete words
    partial_word: str
    has_ended_sentence: bool  # since the last letter
    ends_with_mark: bool = False  # that can end a clause or a sentence


class LineConstraint(
    FSMConstraint[LineState],
    ScoreProcessor[StateIds],
    StoppingCriterion[StateIds],
    BranchingConstraint[StateIds],
):
    """Generates one line whose syllable count is in a range, and then finishes.

    Args:
        token_table: The model's tokens.
        pronunciations: Counts the syllables.
        syllable_range: The allowed syllable counts.
        must_end_sentence: Whether the line must end with sentence-final punctuation.
        is_clause: Whether the line ends with punctuation instead of a line break.
    """

    finish_reason = FinishReason.SEGMENT

    def __init__(
        self,
        token_table: TokenTable,
        pronunciations: PronunciationDictionary,
        syllable_range: SyllableRange,
        must_end_sentence: bool,
        is_clause: bool,
    ) -> None:
        super().__init__(token_table)
        self.pronunciations = pronunciations
        self.syllable_range = syllable_range
        self._must_end_sentence = must_end_sentence
        self._is_clause = is_clause
        self._first_ids_by_syllable_count: dict[int, int] = {}
        self._equivalent_tokens = RecordCache(self._find_equivalent_token, token_id=int)

    def get_initial_state(self, prompt: str) -> LineState:
        line = re.split(r"\W" if self._is_clause else "\n", prompt)[-1]
        if self.token_table.has_whole_word_tokens:
            line += WORD_END
        empty_line = LineState(syllable_count=0, partial_word="", has_ended_sentence=False)
        return self._append_text(empty_line, line)

    def get_next_state(self, state: LineState, piece: str) -> tuple[LineState, int]:
        next_state = self._append_text(state, piece)
        if next_state.syllable_count > self.syllable_range.maximum:
            if self.token_table.has_whole_word_tokens:
                return state, ConstraintStatus.REJECTED
            return state, ConstraintStatus.FAILED  # the word that is too long precedes this token

        is_line_break = piece == "\n"
        if is_line_break or (self._is_clause and WORD_END not in piece):
            is_complete = (
                next_state.syllable_count >= self.syllable_range.minimum
                and (next_state.has_ended_sentence or not self._must_end_sentence)
                and not (self._is_clause and is_line_break)
            )
            status = ConstraintStatus.FINISHED if is_complete else ConstraintStatus.REJECTED
            return next_state, status

        is_full = next_state.syllable_count == self.syllable_range.maximum
        if self._must_end_sentence and is_full and piece.strip() in _CLAUSE_PUNCTUATION:
            return next_state, ConstraintStatus.REJECTED  # no word could follow to end the sentence
        return next_state, ConstraintStatus.OK

    def advance_state(self, state: StateIds, token_ids: PerRow) -> tuple[StateIds, PerRow]:
        if self.token_table.has_whole_word_tokens and isinstance(token_ids, np.ndarray):
            # Equally long words share their transitions, so a search computes a tenth as many.
            token_ids = self._equivalent_tokens.look_up(token_ids.tolist())["token_id"]
        return super().advance_state(state, token_ids)

    def process_scores(self, state: StateIds, scores: np.ndarray) -> StateIds:
        """Mask new words in full lines and line breaks in short ones, to avoid many rejections."""
        syllable_counts = self.map_states(self.count_syllables, state)
        full_rows = np.flatnonzero(syllable_counts >= self.syllable_range.maximum)
        if len(full_rows):
            scores[full_rows] *= self._is_allowed_in_full_line
        scores[np.flatnonzero(syllable_counts < self.syllable_range.minimum), NEWLINE_ID] = 0
        return state

    def list_branches(self, state: StateIds, probabilities: np.ndarray) -> list[Branches]:
        """Propose a line break and the most probable mark for each line that is long enough."""
        syllable_counts = self.map_states(self.count_syllables, state)
        is_long_enough = syllable_counts >= self.syllable_range.minimum
        has_no_mark = self.map_states(_GET_ENDS_WITH_MARK, state) == 0
        rows = np.flatnonzero(is_long_enough)
        unmarked_rows = np.flatnonzero(is_long_enough & has_no_mark)
        return [
            Branches(rows, np.full(len(rows), NEWLINE_ID)),
            select_best_branches(probabilities, unmarked_rows, self._final_mark_ids),
        ]

    def count_syllables(self, state: LineState) -> int:
        """Return the syllable count that the line would have if it ended in `state`."""
        if not state.partial_word:
            return state.syllable_count
        return state.syllable_count + self.pronunciations.count_syllables(state.partial_word)

    @cached_property
    def _final_mark_ids(self) -> np.ndarray:
        marks = set(SENTENCE_TERMINATORS)
        if not self._must_end_sentence:
            marks.update(_CLAUSE_PUNCTUATION)
        texts = self.token_table.token_texts
        non_word_ids = np.flatnonzero(~self.token_table.has_letters).tolist()
        return np.array([token_id for token_id in non_word_ids if texts[token_id] in marks], int)

    @cached_property
    def _is_allowed_in_full_line(self) -> np.ndarray:
        table = self.token_table
        always_starts_word = table.starts_word[0]
        is_space = table.build_mask(text == " " for text in table.token_texts)
        return ~(always_starts_word | is_space)

    def _find_equivalent_token(self, token_id: int) -> tuple[int]:
        """Return the first word seen with as many syllables as `token_id`, if that is a word."""
        token = self.token_table.tokens[token_id]
        if not token.isalpha():
            return (token_id,)
        syllable_count = self.pronunciations.count_syllables(token)
        return (self._first_ids_by_syllable_count.setdefault(syllable_count, token_id),)

    def _append_text(self, state: LineState, piece: str) -> LineState:
        split = _split_piece(state.partial_word, piece)
        syllable_count = state.syllable_count
        for word in split.complete_words:
            syllable_count += len(self.pronunciations[word].stress_pattern)
        has_ended_sentence = split.ends_sentence or (state.has_ended_sentence and split.is_mark)
        ends_with_mark = has_ended_sentence or split.ends_clause
        return LineState(syllable_count, split.partial_word, has_ended_sentence, ends_with_mark)


class _PieceSplit(NamedTuple):
    """The effect of a token's text on a line, whatever the line's length."""

    complete_words: tuple[str, ...]
    partial_word: str
    is_mark: bool  # whether it has no letters
    ends_sentence: bool
    ends_clause: bool


@lru_cache(maxsize=_MAX_CACHED_PIECES)
def _split_piece(partial_word: str, piece: str) -> _PieceSplit:
    text = partial_word + piece
    next_partial_word = find_partial_word(text)
    trailing_marks = _LETTER.split(piece)[-1]
    return _PieceSplit(
        complete_words=tuple(split_words(text.removesuffix(next_partial_word))),
        partial_word=next_partial_word,
        is_mark=trailing_marks == piece,
        ends_sentence=any(map(trailing_marks.__contains__, SENTENCE_TERMINATORS)),
        ends_clause=piece.endswith(_CLAUSE_PUNCTUATION),
    )
