"""Banned words and phrases, and how a phrase is matched against text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.fsm import WORD_END, FSMConstraint
from textgen.generation.profile import CorpusProfile
from textgen.generation.token_table import TokenTable
from textgen.text.encoding import normalize_text
from textgen.text.patterns import WORD_CHARACTER_PATTERN

_WORD_BOUNDARY = "\1"
_LETTERS_SPACES_OR_OTHER = re.compile(rf"({WORD_CHARACTER_PATTERN}+)|(\s+)|(.)", re.DOTALL)
# Character classes.
_LETTER = "letter"
_SPACE = "space"
_OTHER = "other"


def fold_text(text: str) -> str:
    """Normalize the case, Unicode form and apostrophes of `text`, for comparison."""
    return normalize_text(text).casefold().replace("’", "'")


def matches_substrings(profile: CorpusProfile) -> bool:
    """Return whether phrases match inside words for `profile`: in names and unspaced scripts."""
    return not profile.has_word_spaces or (profile.has_short_items and not profile.is_word_level)


def compile_phrase_pattern(phrases: Iterable[str], profile: CorpusProfile) -> re.Pattern[str]:
    """Return a pattern that finds any of `phrases` in folded text, as `profile` matches them."""
    pattern = "|".join(r"\s+".join(map(re.escape, fold_text(phrase).split())) for phrase in phrases)
    if not matches_substrings(profile):
        pattern = rf"(?<!{WORD_CHARACTER_PATTERN})(?:{pattern})(?!{WORD_CHARACTER_PATTERN})"
    return re.compile(pattern)


class BannedPhrasesState(NamedTuple):
    """The state of a `BannedPhrasesConstraint`."""

    partial_match: str  # the longest suffix of the canonical text that starts a banned phrase
    last_character_class: str


class BannedPhrasesConstraint(FSMConstraint[BannedPhrasesState]):
    """Prevents the text from containing any of some phrases.

    Phrases and text are compared in a canonical form: folded, with word boundaries marked and
    consecutive spaces collapsed. A line break matches a space, unless the phrase has a line break.

    Args:
        token_table: The model's tokens.
        phrases: The banned phrases.
    """

    def __init__(self, token_table: TokenTable, phrases: Sequence[str]) -> None:
        super().__init__(token_table)
        self._boundary = "" if matches_substrings(token_table.profile) else _WORD_BOUNDARY
        self._phrases = [self._canonicalize(phrase + WORD_END, _OTHER)[0] for phrase in phrases]
        self._multiline_phrases = {
            canonical
            for canonical, phrase in zip(self._phrases, phrases, strict=True)
            if "\n" in phrase
        }
        self._prefixes = {
            phrase[:end] for phrase in self._phrases for end in range(len(phrase) + 1)
        }
        self._max_length = max(map(len, self._phrases))

    def get_initial_state(self, prompt: str) -> BannedPhrasesState:
        prompt_suffix = prompt[-self._max_length - 1 :]
        state, _ = self.get_next_state(BannedPhrasesState("", _OTHER), prompt_suffix)
        # The model cannot replace the prompt's last word, so a banned one is treated as complete.
        if self.token_table.has_whole_word_tokens or not self.is_final_state(state):
            state, _ = self.get_next_state(state, WORD_END)
        return state

    def get_next_state(
        self, state: BannedPhrasesState, piece: str
    ) -> tuple[BannedPhrasesState, int]:
        canonical_piece, character_class = self._canonicalize(piece, state.last_character_class)
        text = state.partial_match + canonical_piece
        status = ConstraintStatus.OK
        for phrase in self._phrases:
            searched = text if phrase in self._multiline_phrases else text.replace("\n", " ")
            start = max(0, len(state.partial_match) - len(phrase) + 1)  # a match ends in `piece`
            if phrase in searched[start:]:
                ends_word = phrase.endswith(_WORD_BOUNDARY)
                status = ConstraintStatus.BACKTRACK if ends_word else ConstraintStatus.REJECTED
        return BannedPhrasesState(self._find_partial_match(text), character_class), status

    def is_final_state(self, state: BannedPhrasesState) -> bool:
        _, status = self.get_next_state(state, WORD_END)
        return status == ConstraintStatus.OK

    def _find_partial_match(self, text: str) -> str:
        for start in range(max(0, len(text) - self._max_length), len(text)):
            suffix = text[start:]
            if suffix in self._prefixes or suffix.replace("\n", " ") in self._prefixes:
                return suffix
        return ""

    def _canonicalize(self, text: str, previous_class: str) -> tuple[str, str]:
        """Return the canonical form of `text`, and the class of its last character."""
        canonical = ""
        for letters, spaces, other in _LETTERS_SPACES_OR_OTHER.findall(fold_text(text)):
            if bool(letters) != (previous_class == _LETTER):
                canonical += self._boundary
            if letters:
                canonical += letters
                previous_class = _LETTER
            elif spaces:
                if "\n" in spaces:
                    canonical += "\n" * spaces.count("\n")
                elif previous_class != _SPACE:
                    canonical += " "
                previous_class = _SPACE
            else:
                canonical += other.strip(WORD_END)
                previous_class = _OTHER
        return canonical, previous_class
