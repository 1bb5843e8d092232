"""Planning a poem: its rhyme scheme, syllable counts and acrostic."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, cycle, pairwise
from typing import NamedTuple

import numpy as np

from textgen.generation.config import build_conflict_error
from textgen.generation.context import GenerationContext
from textgen.generation.strategies.segment_search.segments import (
    SYLLABLES_PER_WORD,
    RhymeGroup,
    SegmentKind,
    SegmentSpec,
    sample_decile,
    split_last_stanza,
)
from textgen.generation.verse.alignment import FixedLine, PatternMatcher, split_lines
from textgen.generation.verse.forms import NAMED_FORMS, Form, PoemPattern, Stanza
from textgen.generation.verse.pronunciation import PronunciationDictionary
from textgen.generation.verse.sentences import ends_sentence

_UNRHYMED_QUATRAIN = PoemPattern(["ABCD"])
_LETTER_OFFSET = 64  # code points between the letters of successive repetitions of a scheme
# For estimating a line length when neither the request nor the form has one.
_DEFAULT_LINE_WORDS = 8
_MIN_LINE_SYLLABLES = 2
_MAX_LINE_SYLLABLES = 10
_MAX_SHORT_LINE_SYLLABLES = 7


class PromptAlignment(NamedTuple):
    """The position in a pattern at which the prompt ends."""

    line_count: int  # the lines of the pattern that the prompt has completed
    line_break_count: int  # to insert before the first generated line


class StanzaPlanner:
    """Plans stanzas from the request's options and, where they are silent, from a form.

    Args:
        context: The request.
        form: The form of the training text.
        pronunciations: Counts the syllables of the prompt.

    Attributes:
        kind: The kind of segment that a line of the poem is.
    """

    def __init__(
        self, context: GenerationContext, form: Form, pronunciations: PronunciationDictionary
    ) -> None:
        self._config = context.config
        self._prompt = context.prompt.text
        self._rng = context.rng
        self._form = form
        self._pronunciations = pronunciations
        self.kind: SegmentKind = "clause" if form.kind == "clauses" else "line"
        self._first_letters = "".join((self._config.acrostic or "").split())
        self._has_stanza_breaks = (
            self._config.requests_form or form.has_stanza_breaks or self.kind == "clause"
        )

    def sample_pattern(self) -> PoemPattern:
        """Return the poem's pattern. Options override a named form, which overrides the text's."""
        config = self._config
        pattern = self._sample_learned_pattern()
        named_pattern = NAMED_FORMS.get(config.form or "")
        if named_pattern:
            pattern = named_pattern
        if counts := config.syllable_counts:
            pattern = replace(pattern, syllable_counts=counts, syllable_tolerance=0)
            if not named_pattern and len(pattern.rhyme_schemes[0]) % len(counts):
                unrhymed_scheme = _unroll_scheme("A", 0, len(counts))
                pattern = PoemPattern([unrhymed_scheme], counts, repeat_count=1)
        if config.rhyme:
            pattern = replace(pattern, rhyme_schemes=config.rhyme.upper().split(), repeat_count=1)
            if named_pattern:
                self._validate_line_count("rhyme", len(pattern.full_scheme), "form", named_pattern)
        if config.acrostic:
            pattern = self._fit_acrostic(pattern, config.acrostic)
        line_count = len(pattern.full_scheme) * pattern.repeat_count
        if 0 < line_count < len(counts):
            parameter = "acrostic" if config.acrostic else "rhyme" if config.rhyme else "form"
            reason = f"{len(counts)} counts do not fit {line_count} lines"
            raise build_conflict_error(config, "syllables", parameter, reason)

        # A rhyme has to know where its line ends, and prose has no line lengths of its own.
        has_rhyme = len(set(pattern.full_scheme)) < len(pattern.full_scheme)
        if not pattern.syllable_counts and (has_rhyme or self._form.kind != "verse"):
            pattern = self._add_estimated_syllables(pattern)
        return pattern

    def create_matcher(self, pattern: PoemPattern) -> PatternMatcher:
        """Return the matcher for the parts of `pattern` that the request specifies."""
        config = self._config
        is_named = config.form in NAMED_FORMS
        return PatternMatcher(
            pattern,
            self._pronunciations,
            first_letters=self._first_letters,
            checks_syllables=is_named or bool(config.syllables),
            checks_rhymes=is_named or bool(config.rhyme),
        )

    def split_prompt(self) -> list[FixedLine]:
        """Return the prompt's lines or clauses. The last is unfinished, and may be empty."""
        if self.kind == "clause":
            return [*map(FixedLine, split_last_stanza(self._prompt, "clause"))]
        return split_lines(self._prompt)

    def align_prompt(self, pattern: PoemPattern) -> PromptAlignment:
        """Find the position in `pattern` at which the prompt ends."""
        *complete_lines, partial_line = split_last_stanza(self._prompt, self.kind)
        matcher = self.create_matcher(pattern)
        line_count = len(complete_lines)
        if self._config.requests_form:
            poem_line_count = matcher.count_poem_lines(self.split_prompt())
            if poem_line_count is None:  # a blank line sets the prompt apart, like a title
                return PromptAlignment(line_count=0, line_break_count=2)
            line_count = poem_line_count

        line_break_count = 0
        is_between_lines = bool(complete_lines) and not partial_line
        if self.kind == "line" and self._is_line_complete(partial_line, pattern, line_count):
            line_count += 1  # it lacks only its line break
            line_break_count += 1
            is_between_lines = True
        if is_between_lines and self._has_stanza_breaks and matcher.starts_stanza(line_count):
            line_break_count += 1
        return PromptAlignment(line_count % len(pattern.full_scheme), line_break_count)

    def iter_stanzas(
        self, pattern: PoemPattern, alignment: PromptAlignment
    ) -> Iterator[list[SegmentSpec]]:
        """Yield the lines of one stanza of `pattern` after another, without end.

        The prompt ends at `alignment`.
        """
        line_index = 0
        for scheme in cycle(pattern.rhyme_schemes):
            stanza = []
            for position in range(len(scheme)):
                if line_index == alignment.line_count:
                    prefix = "\n" * alignment.line_break_count
                elif self._has_stanza_breaks and position == 0 and line_index > 0:
                    prefix = "\n"
                else:
                    prefix = ""
                spec = replace(
                    self._plan_line(pattern, line_index),
                    prefix=prefix,
                    must_end_sentence=self._must_end_sentence(position, len(scheme)),
                    is_in_prompt=line_index < alignment.line_count,
                )
                stanza.append(spec)
                line_index += 1
            yield stanza

    def _plan_line(self, pattern: PoemPattern, line_index: int) -> SegmentSpec:
        scheme = pattern.full_scheme
        repetition, scheme_index = divmod(line_index, len(scheme))
        letter = scheme[scheme_index]
        word_count = None
        if not pattern.syllable_counts:
            word_count = sample_decile(self._form.segment_word_deciles, self._rng)
        return SegmentSpec(
            kind=self.kind,
            word_count=word_count,
            syllable_range=pattern.get_syllable_range(line_index),
            metre=pattern.metre,
            rhyme_group=RhymeGroup(repetition, letter) if scheme.count(letter) > 1 else None,
            later_rhyme_count=scheme[scheme_index + 1 :].count(letter),
            first_letter=self._first_letters[scheme_index : scheme_index + 1] or None,
            can_end_sample=scheme_index == len(scheme) - 1 or not pattern.repeat_count,
        )

    def _must_end_sentence(self, position: int, stanza_size: int) -> bool:
        if self.kind == "clause":  # clauses form couplets
            return position % 2 == 1
        ends_sentences = self._form.blocks_end_sentences or bool(self._config.sentences)
        return ends_sentences and position == stanza_size - 1

    def _sample_learned_pattern(self) -> PoemPattern:
        form = self._form
        if not form.stanzas:
            return _UNRHYMED_QUATRAIN
        stanzas = [stanza for stanza in form.stanzas if self._fits_prompt(stanza)] or form.stanzas
        weights = np.array([stanza.fraction for stanza in stanzas])
        stanza = stanzas[self._rng.choice(len(stanzas), p=weights / weights.sum())]
        is_whole_poem = self.kind == "clause"
        return PoemPattern(
            rhyme_schemes=[stanza.rhyme_scheme],
            syllable_counts=stanza.syllable_counts,
            syllable_tolerance=0 if is_whole_poem else 1,
            metre=form.metre,
            repeat_count=1 if is_whole_poem else 0,
        )

    def _fits_prompt(self, stanza: Stanza) -> bool:
        """Return whether the prompt's clauses, if the form has clauses, have `stanza`'s length."""
        if self.kind != "clause":
            return True
        *complete_clauses, partial_clause = split_last_stanza(self._prompt, "clause")
        length = stanza.syllable_counts[0]
        return len(partial_clause) <= length and all(
            len(clause) == length for clause in complete_clauses
        )

    def _add_estimated_syllables(self, pattern: PoemPattern) -> PoemPattern:
        estimate = (self._form.median_segment_words or _DEFAULT_LINE_WORDS) * SYLLABLES_PER_WORD
        count = round(min(max(estimate, _MIN_LINE_SYLLABLES), _MAX_LINE_SYLLABLES))
        tolerance = 1 if count <= _MAX_SHORT_LINE_SYLLABLES else 2
        return replace(pattern, syllable_counts=[count], syllable_tolerance=tolerance)

    def _is_line_complete(self, text: str, pattern: PoemPattern, line_index: int) -> bool:
        """Return whether the prompt's last line, `text`, takes no more words."""
        syllable_count = self._pronunciations.count_syllables(text)
        syllable_range = pattern.get_syllable_range(line_index)
        if self._config.suffix and text.strip() and not text.endswith(" "):
            # A writer who asks for a gap has usually finished the line above it.
            min_count = syllable_range.minimum if syllable_range else _DEFAULT_LINE_WORDS
            if text[-1].isalnum():
                return syllable_count >= min_count
            return syllable_count > min_count / 2 or self._is_speaker_line(text)
        if syllable_range is None:
            return ends_sentence(text) and syllable_count > 0
        if self._config.requests_form and syllable_count > syllable_range.maximum:
            return True
        if self._config.num_lines == 1 and syllable_count >= syllable_range.maximum:
            return True  # otherwise the sample would be only a line break
        return ends_sentence(text) and syllable_count >= syllable_range.minimum

    def _is_speaker_line(self, text: str) -> bool:
        has_name_lines = any(name.endswith("\n") for name in self._form.speaker_fractions)
        return has_name_lines and text.endswith(":")

    def _fit_acrostic(self, pattern: PoemPattern, acrostic: str) -> PoemPattern:
        """Give `pattern` a line for each letter of `acrostic`, and if it may, a stanza per word."""
        config = self._config
        letter_count = len(self._first_letters)
        stanza_sizes = [len(word) for word in acrostic.split()]
        if config.rhyme or is_single_poem(config.form):
            parameter = "rhyme" if config.rhyme else "form"
            self._validate_line_count("acrostic", letter_count, parameter, pattern)
            repeat_count = letter_count // len(pattern.full_scheme)
            stanza_sizes = [len(scheme) for scheme in pattern.rhyme_schemes] * repeat_count
        spans = pairwise(accumulate(stanza_sizes, initial=0))
        schemes = [_unroll_scheme(pattern.full_scheme, start, end) for start, end in spans]
        return replace(pattern, rhyme_schemes=schemes, repeat_count=1)

    def _validate_line_count(
        self, parameter: str, line_count: int, pattern_parameter: str, pattern: PoemPattern
    ) -> None:
        """Raise `ParameterError` unless `line_count` lines are whole repetitions of `pattern`."""
        pattern_size = len(pattern.full_scheme)
        if line_count % pattern_size:
            reason = f"they need {line_count} and {pattern_size} lines"
            raise build_conflict_error(self._config, parameter, pattern_parameter, reason)


def is_single_poem(form_name: str | None) -> bool:
    """Return whether `form_name` is a form with a fixed number of lines, such as a sonnet."""
    pattern = NAMED_FORMS.get(form_name or "")
    return pattern is not None and pattern.repeat_count == 1


def _unroll_scheme(scheme: str, start: int, end: int) -> str:
    """Return lines `start` to `end` of `scheme` repeated, with new letters in each repetition."""
    letters = []
    for line_index in range(start, end):
        repetition, scheme_index = divmod(line_index, len(scheme))
        letters.append(chr(ord(scheme[scheme_index]) + _LETTER_OFFSET * repetition))
    return "".join(letters)
