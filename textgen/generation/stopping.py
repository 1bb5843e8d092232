"""Stopping criteria: the conditions, other than its token limit, that end a hypothesis."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from textgen.errors import ParameterError
from textgen.generation.config import GenerationConfig, build_conflict_error
from textgen.generation.constraints.base import ConstraintStatus, FinishReason, StoppingCriterion
from textgen.generation.constraints.fsm import WORD_END, FSMConstraint, StateIds, find_partial_word
from textgen.generation.hypotheses import FinishedHypothesis, GenerationState
from textgen.generation.token_table import EncodedText, TokenTable
from textgen.generation.verse.sentences import SENTENCE_SUFFIX_LENGTH, ends_sentence
from textgen.messages import Message

# A word that is neither an abbreviation that `ends_sentence` knows nor the start of one.
_ORDINARY_WORD = r"\b(?!(?:Mrs?|Ms?|Dr?|St?|[A-HJ-Z])\b)\w+"
_LAST_WORD_AND_PUNCTUATION = r"\w*[^\w\n]{0,6}\Z"


def get_sentence_suffix(text: str) -> str:
    """Reduce `text` to the suffix that `ends_sentence` needs, so that an FSM has few states."""
    suffix = text[-SENTENCE_SUFFIX_LENGTH:].replace(WORD_END, "")
    suffix = re.sub(_ORDINARY_WORD, "aa", suffix)
    match = re.search(_LAST_WORD_AND_PUNCTUATION, suffix)
    return match[0] if match else ""


def get_initial_sentence_suffix(prompt: str) -> str:
    """Return the sentence suffix after `prompt`, whose complete sentences do not count."""
    return "" if ends_sentence(prompt.rstrip()) else get_sentence_suffix(prompt)


class LineCountState(NamedTuple):
    """The state of a `LineCountCriterion`."""

    completed_count: int
    line_has_content: bool


class LineCountCriterion(FSMConstraint[LineCountState], StoppingCriterion[StateIds]):
    """Stops after `line_count` lines that are not blank."""

    finish_reason = FinishReason.LINES

    def __init__(self, token_table: TokenTable, line_count: int) -> None:
        super().__init__(token_table)
        self._line_count = line_count

    def get_initial_state(self, prompt: str) -> LineCountState:
        return LineCountState(completed_count=0, line_has_content=False)

    def get_next_state(self, state: LineCountState, piece: str) -> tuple[LineCountState, int]:
        if piece != "\n":
            has_content = state.line_has_content or not piece.isspace()
            return LineCountState(state.completed_count, has_content), ConstraintStatus.OK
        completed_count = state.completed_count + int(state.line_has_content)
        next_state = LineCountState(completed_count, line_has_content=False)
        return next_state, _get_status(is_finished=completed_count == self._line_count)

    def trim_text(self, text: str, last_piece: str) -> str:
        return text


class ListItemCriterion(LineCountCriterion):
    """Stops after one list item, and rejects a line break before the item has any content."""

    finish_reason = FinishReason.ITEM

    def __init__(self, token_table: TokenTable) -> None:
        super().__init__(token_table, line_count=1)

    def get_next_state(self, state: LineCountState, piece: str) -> tuple[LineCountState, int]:
        if piece == "\n" and not state.line_has_content:
            return state, ConstraintStatus.REJECTED
        return super().get_next_state(state, piece)


class SentenceCountState(NamedTuple):
    """The state of a `SentenceCountCriterion`."""

    completed_count: int
    suffix: str  # see `get_sentence_suffix`


class SentenceCountCriterion(FSMConstraint[SentenceCountState], StoppingCriterion[StateIds]):
    """Stops after `sentence_count` sentences. A sentence counts once the next token confirms it."""

    finish_reason = FinishReason.SENTENCES

    def __init__(self, token_table: TokenTable, sentence_count: int) -> None:
        super().__init__(token_table)
        self._sentence_count = sentence_count

    def get_initial_state(self, prompt: str) -> SentenceCountState:
        return SentenceCountState(completed_count=0, suffix=get_initial_sentence_suffix(prompt))

    def get_next_state(
        self, state: SentenceCountState, piece: str
    ) -> tuple[SentenceCountState, int]:
        first_character = piece[:1]
        can_start_sentence = first_character.isspace() or (
            first_character.isalnum() and not self.token_table.profile.has_word_spaces
        )
        completed_count = state.completed_count
        if can_start_sentence and ends_sentence(state.suffix):
            completed_count += 1
        next_state = SentenceCountState(completed_count, get_sentence_suffix(state.suffix + piece))
        return next_state, _get_status(is_finished=completed_count == self._sentence_count)

    def trim_text(self, text: str, last_piece: str) -> str:
        return text


def count_sentences(token_table: TokenTable, prompt: str, continuation: str) -> int:
    """Count the sentences of `continuation` as the criterion does, and an unfinished last one."""
    criterion = SentenceCountCriterion(token_table, sentence_count=0)
    state = criterion.get_initial_state(prompt)
    has_unfinished_sentence = False
    for character in continuation + " ":
        previous_count = state.completed_count
        state, _ = criterion.get_next_state(state, character)
        if state.completed_count > previous_count:
            has_unfinished_sentence = False
        has_unfinished_sentence |= character.isalnum()
    return state.completed_count + has_unfinished_sentence


class WordCountState(NamedTuple):
    """The state of a `WordCountCriterion`."""

    completed_count: int
    is_inside_word: bool


class WordCountCriterion(FSMConstraint[WordCountState], StoppingCriterion[StateIds]):
    """Ends a segment at the first word boundary after `word_count` words or punctuation marks."""

    finish_reason = FinishReason.SEGMENT

    def __init__(self, token_table: TokenTable, word_count: int) -> None:
        super().__init__(token_table)
        self._word_count = word_count

    def get_initial_state(self, prompt: str) -> WordCountState:
        return WordCountState(completed_count=0, is_inside_word=False)

    def get_next_state(self, state: WordCountState, piece: str) -> tuple[WordCountState, int]:
        is_inside_word = bool(find_partial_word(piece))
        completed_count = state.completed_count
        if not is_inside_word or (state.is_inside_word and piece[0] == " "):
            completed_count += 1
        is_finished = completed_count >= self._word_count and not is_inside_word
        return WordCountState(completed_count, is_inside_word), _get_status(is_finished)


class StopStringCriterion(FSMConstraint[str], StoppingCriterion[StateIds]):
    """Stops after any of `stop_strings`. Its state is the longest partial match."""

    finish_reason = FinishReason.STOP

    def __init__(self, token_table: TokenTable, stop_strings: Sequence[str]) -> None:
        super().__init__(token_table)
        self._stop_strings = stop_strings

    def get_initial_state(self, prompt: str) -> str:
        return ""

    def get_next_state(self, state: str, piece: str) -> tuple[str, int]:
        text = state + piece.replace(WORD_END, "")
        is_finished = any(stop in text for stop in self._stop_strings)
        partial_match = text
        while not any(stop.startswith(partial_match) for stop in self._stop_strings):
            partial_match = partial_match[1:]
        return partial_match, _get_status(is_finished)

    def trim_text(self, text: str, last_piece: str) -> str:
        text += last_piece
        match_ends = [text.find(stop) + len(stop) for stop in self._stop_strings if stop in text]
        return text[: min(match_ends, default=len(text))]


class CharacterCountCriterion(FSMConstraint[int], StoppingCriterion[StateIds]):
    """Bounds the number of characters, including the prompt. Its state is the count so far.

    A list item that exceeds the maximum is discarded instead of being truncated.

    Args:
        token_table: The model's tokens.
        min_chars: The sample cannot finish with fewer characters.
        max_chars: If given, the sample stops before the token that would exceed it.
    """

    finish_reason = FinishReason.LENGTH
    applies_to_segments = False

    def __init__(self, token_table: TokenTable, min_chars: int, max_chars: int | None) -> None:
        super().__init__(token_table)
        self._min_chars = min_chars
        self._max_chars = max_chars

    def get_initial_state(self, prompt: str) -> int:
        return len(prompt)

    def get_next_state(self, state: int, piece: str) -> tuple[int, int]:
        is_list = self.token_table.profile.is_list
        if is_list and piece == "\n":
            return state, ConstraintStatus.OK
        character_count = state + len(piece.replace(WORD_END, ""))
        if self._max_chars is None:  # larger counts are equivalent, so they share one state
            return min(character_count, self._min_chars + 1), ConstraintStatus.OK
        if character_count <= self._max_chars:
            return character_count, ConstraintStatus.OK
        return state, ConstraintStatus.FAILED if is_list else ConstraintStatus.FINISHED

    def is_final_state(self, state: int) -> bool:
        return state >= self._min_chars

    def trim_text(self, text: str, last_piece: str) -> str:
        return text


class StoppingCriteriaList:
    """Applies stopping criteria after the fact, to one sample that is generated without them.

    Args:
        criteria: The criteria. The first to finish at a token gives the finish reason.
        prompt: The sample's prompt.
        max_length: The limit on generated tokens, if there is one.
    """

    def __init__(
        self,
        criteria: Sequence[StoppingCriterion[Any]],
        prompt: EncodedText,
        max_length: int | None,
    ) -> None:
        self._criteria = criteria
        self._states = [criterion.create_state(prompt) for criterion in criteria]
        self._max_length = max_length
        self._length = 0

    def find_stop(self, state: GenerationState) -> FinishedHypothesis | None:
        """Check the new tokens of `state`, and return it truncated if it has to stop."""
        for token_id in state.token_ids[self._length :]:
            self._length += 1
            for index, criterion in enumerate(self._criteria):
                self._states[index], status = criterion.advance_state(self._states[index], token_id)
                if status == ConstraintStatus.FINISHED:
                    return state.to_hypothesis(criterion.finish_reason, self._length, criterion)
            if self._length == self._max_length:
                return state.to_hypothesis(FinishReason.LENGTH, self._length)
        return None


def build_stopping_criteria(
    token_table: TokenTable, config: GenerationConfig, prompt: str, is_list_item: bool
) -> list[StoppingCriterion[Any]]:
    """Return the stopping criteria that `config` asks for.

    Args:
        token_table: The model's tokens.
        config: The request's options.
        prompt: The request's prompt, which counts towards `max_chars`.
        is_list_item: Whether each hypothesis is one item of a list.
    """
    if config.num_lines and config.sentences and not is_list_item:
        raise build_conflict_error(config, "num_lines", "sentences")
    suffix_length = len(config.suffix or "")
    if config.max_chars and len(prompt) + suffix_length >= config.max_chars:
        message = Message(
            "`max_chars={max_chars}` includes {fixed_text}, which already has {length:,} "
            "characters.",
            max_chars=config.max_chars,
            fixed_text=Message("the prompt with `suffix`") if config.suffix else "the prompt",
            length=len(prompt) + suffix_length,
        )
        raise ParameterError(message, "max_chars", config.max_chars)
    criteria: list[StoppingCriterion[Any]] = []
    if config.min_chars or config.max_chars:
        min_chars = max(0, (config.min_chars or 0) - suffix_length)
        max_chars = config.max_chars and config.max_chars - suffix_length
        criteria.append(CharacterCountCriterion(token_table, min_chars, max_chars))
    if config.stop:
        criteria.append(StopStringCriterion(token_table, config.stop))
    if config.sentences:
        criteria.append(SentenceCountCriterion(token_table, config.sentences))
    if is_list_item:
        criteria.append(ListItemCriterion(token_table))
    elif config.num_lines:
        criteria.append(LineCountCriterion(token_table, config.num_lines))
    return criteria


def _get_status(is_finished: bool) -> int:
    return ConstraintStatus.FINISHED if is_finished else ConstraintStatus.OK
