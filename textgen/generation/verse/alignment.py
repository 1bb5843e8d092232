"""Matching the lines that the user wrote against a poem's pattern."""

import re
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from textgen.generation.verse.forms import PoemPattern
from textgen.generation.verse.pronunciation import PronunciationDictionary, split_words

_METRICAL_TOLERANCE = 1  # syllables, for a feminine ending or an elision in a metrical line
_MAX_MATCHED_LINES = 200
_MAX_TITLE_LINES = 3


class FixedLine(NamedTuple):
    """A line of the prompt or the suffix."""

    text: str
    follows_blank_line: bool = False


def split_lines(text: str) -> list[FixedLine]:
    """Return the lines of `text` that are not blank, and its last line, even if that is empty."""
    lines = []
    follows_blank_line = False
    *complete_lines, last_line = text.split("\n")
    for line in complete_lines:
        if line.strip():
            lines.append(FixedLine(line, follows_blank_line))
        follows_blank_line = not line.strip()
    return [*lines, FixedLine(last_line, follows_blank_line)]


def are_rhymed(first: str, second: str, pronunciations: PronunciationDictionary) -> bool:
    """Return whether two lines that the user wrote end alike, in sound or in spelling."""
    last_words = [*split_words(first)[-1:], *split_words(second)[-1:]]
    if len(last_words) < 2:
        return False
    first_endings, second_endings = (
        {
            rhyme.ending
            for pronunciation in (pronunciations[word], pronunciations.guess_from_spelling(word))
            for rhyme in pronunciation.rhymes
        }
        for word in last_words
    )
    return not first_endings.isdisjoint(second_endings)


class PatternMatcher:
    """Checks fixed lines against what the user requested of a pattern.

    Args:
        pattern: The poem's pattern, which repeats.
        pronunciations: Supplies syllables and rhymes.
        first_letters: The first letter of each line of `pattern`, in an acrostic.
        checks_syllables: Whether the syllable counts of `pattern` were requested.
        checks_rhymes: Whether its rhyme scheme was.
    """

    def __init__(
        self,
        pattern: PoemPattern,
        pronunciations: PronunciationDictionary,
        *,
        first_letters: str,
        checks_syllables: bool,
        checks_rhymes: bool,
    ) -> None:
        self._pattern = pattern
        self._scheme = pattern.full_scheme
        self._stanza_starts = set(accumulate(map(len, pattern.rhyme_schemes), initial=0))
        self._pronunciations = pronunciations
        self._first_letters = first_letters.lower()
        self._checks_syllables = checks_syllables
        self._checks_rhymes = checks_rhymes

    def starts_stanza(self, line_index: int) -> bool:
        """Return whether the pattern has a stanza break before `line_index`."""
        return line_index % len(self._scheme) in self._stanza_starts

    def count_poem_lines(self, lines: list[FixedLine]) -> int | None:
        """Return how many complete lines at the end of a prompt begin the poem.

        The lines above them are a title or other text. It is None if even the unfinished line,
        which is the last of `lines`, cannot begin the poem.
        """
        excess_count = max(0, len(lines) - _MAX_MATCHED_LINES)
        *complete_lines, partial_line = lines[excess_count - excess_count % len(self._scheme) :]
        self._pronunciations.load_words(
            split_words(" ".join(line.text for line in (*complete_lines, partial_line)))
        )
        starts = [0]
        starts += [index for index, line in enumerate(complete_lines) if line.follows_blank_line]
        starts += [starts[-1] + count for count in range(1, _MAX_TITLE_LINES + 1)]
        for start in [*starts, len(complete_lines)]:
            poem_lines = dict(enumerate(complete_lines[start:]))
            line_count = len(poem_lines)
            if self._fits_partial_line(partial_line, poem_lines) and self.fits_lines(poem_lines):
                return line_count
        return None

    def fits_lines(self, lines: Mapping[int, FixedLine]) -> bool:
        """Return whether complete `lines`, by line index, fit the pattern."""
        first_lines: dict[tuple[int, str], str] = {}  # by repetition and rhyme letter
        for index, line in lines.items():
            if not (self._fits_start(line, index) and self._fits_syllables(line.text, index)):
                return False
            repetition, scheme_index = divmod(index, len(self._scheme))
            group = (repetition, self._scheme[scheme_index])
            if group not in first_lines:
                first_lines[group] = line.text
            elif self._checks_rhymes and not are_rhymed(
                first_lines[group], line.text, self._pronunciations
            ):
                return False
        return True

    def _fits_partial_line(self, line: FixedLine, earlier_lines: Mapping[int, FixedLine]) -> bool:
        index = len(earlier_lines)
        syllable_range = self._pattern.get_syllable_range(index)
        syllable_count = self._pronunciations.count_syllables(line.text)
        if syllable_range is None or syllable_count < syllable_range.maximum:
            return self._fits_start(line, index)
        is_full = syllable_count == syllable_range.maximum
        return (is_full or bool(earlier_lines)) and self.fits_lines({**earlier_lines, index: line})

    def _fits_start(self, line: FixedLine, index: int) -> bool:
        if line.follows_blank_line and not self.starts_stanza(index):
            return False
        first_letter = re.search(r"\w", line.text)
        if not (self._first_letters and first_letter):
            return True
        return first_letter[0].lower() == self._first_letters[index % len(self._first_letters)]

    def _fits_syllables(self, text: str, index: int) -> bool:
        syllable_range = self._pattern.get_syllable_range(index)
        if not (self._checks_syllables and syllable_range):
            return True
        tolerance = _METRICAL_TOLERANCE if self._pattern.metre else 0
        syllable_count = self._pronunciations.count_syllables(text)
        minimum, maximum = syllable_range
        return minimum - tolerance <= syllable_count <= maximum + tolerance
