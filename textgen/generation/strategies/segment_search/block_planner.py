"""Planning text that has no stanza pattern: paragraphs, speeches or free verse."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle

import numpy as np

from textgen.generation.context import GenerationContext
from textgen.generation.strategies.segment_search.segments import SegmentSpec, sample_decile
from textgen.generation.verse.forms import Form, PoemPattern

# Block sizes, in segments.
_DEFAULT_BLOCK_SIZE = 4
_MAX_BLOCK_SIZE = 29  # anything larger means that the text has no real blocks
_MAX_SPEECH_SIZE = 5
_MIN_SPEAKERS = 2
_MAX_SPEAKERS = 3
_SPEAKER_NAME = re.compile(r"[^.!?]{1,30}:|[A-Z ]+\.")


class BlockPlanner:
    """Plans blocks whose sizes are drawn from those of the training text.

    Args:
        context: The request.
        form: The form to follow.
    """

    def __init__(self, context: GenerationContext, form: Form) -> None:
        self._context = context
        self._form = form
        self._prompt = context.prompt.text
        self._rng = context.rng
        self._syllable_range = None
        if form.stanzas:  # dialogue in verse
            stanza = form.stanzas[0]
            pattern = PoemPattern(
                [stanza.rhyme_scheme], stanza.syllable_counts, syllable_tolerance=1
            )
            self._syllable_range = pattern.get_syllable_range(0)

    def iter_blocks(self) -> Iterator[list[SegmentSpec]]:
        """Yield the segments of one block after another, without end."""
        speakers = self._sample_speakers()
        ends_sentences = self._form.blocks_end_sentences or bool(self._context.config.sentences)
        for block_index in count():
            prefix = self._build_prefix(block_index, speakers)
            size = self._sample_block_size(is_speech=speakers is not None)
            segments = [self._plan_segment() for _ in range(size)]
            segments[0] = replace(segments[0], prefix=prefix)
            segments[-1] = replace(segments[-1], must_end_sentence=ends_sentences)
            yield segments

    def _build_prefix(self, block_index: int, speakers: Iterator[str] | None) -> str:
        if block_index > 0:
            separator = self._form.block_separator
            if self._form.kind != "prose":  # a line of verse includes its own line break
                separator = separator.removeprefix("\n")
            return separator + next(speakers) if speakers else separator
        if speakers and (not self._prompt.strip() or self._prompt.endswith("\n\n")):
            return next(speakers)
        if speaker := self._find_prompt_speaker():
            last_line = self._prompt.rpartition("\n")[2]
            return speaker[len(last_line) :].rstrip(" ")  # the line break after the name, if any
        return ""

    def _sample_block_size(self, is_speech: bool) -> int:
        size = sample_decile(self._form.block_size_deciles, self._rng) or _DEFAULT_BLOCK_SIZE
        if is_speech:
            return min(size, _MAX_SPEECH_SIZE)
        return size if size <= _MAX_BLOCK_SIZE else _DEFAULT_BLOCK_SIZE

    def _plan_segment(self) -> SegmentSpec:
        form = self._form
        if form.kind == "prose":
            deciles = form.segment_word_deciles[:-2]  # without the longest sentences
            word_count = sample_decile(deciles, self._rng)
            return SegmentSpec(kind="sentence", word_count=word_count)
        if self._syllable_range:
            return SegmentSpec(kind="line", syllable_range=self._syllable_range, metre=form.metre)
        word_count = sample_decile(form.segment_word_deciles, self._rng)
        return SegmentSpec(kind="line", word_count=word_count, metre=form.metre)

    def _find_prompt_speaker(self) -> str | None:
        """If the prompt ends with a speaker's name, return it as a key of `speaker_fractions`."""
        last_line = self._prompt.rpartition("\n")[2].strip()
        if not (self._form.speaker_fractions and _SPEAKER_NAME.fullmatch(last_line)):
            return None
        spacing = next(iter(self._form.speaker_fractions))[-1]
        return last_line + spacing

    def _sample_speakers(self) -> Iterator[str] | None:
        """Return a cycle of a few speakers, or None if the form is not dialogue."""
        fractions = {
            name: fraction
            for name, fraction in self._form.speaker_fractions.items()
            if self._context.token_table.encode_exactly(name)
        }
        if len(fractions) < _MIN_SPEAKERS:
            return None
        weights = np.array(list(fractions.values()))
        speaker_count = min(
            len(fractions), int(self._rng.integers(_MIN_SPEAKERS, _MAX_SPEAKERS + 1))
        )
        names = self._rng.choice(
            list(fractions), speaker_count, replace=False, p=weights / weights.sum()
        )
        prompt_speaker = self._find_prompt_speaker()
        speakers = [str(name) for name in names if name != prompt_speaker]
        if prompt_speaker in fractions:  # is speaking now, and so comes last
            speakers = [*speakers[: speaker_count - 1], prompt_speaker]
        return cycle(speakers)
