"""Planning the segments of a sample, before any of them is generated."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, chain

from textgen.generation.config import build_conflict_error
from textgen.generation.context import GenerationContext
from textgen.generation.strategies.segment_search.block_planner import BlockPlanner
from textgen.generation.strategies.segment_search.gap_planner import GapPlanner
from textgen.generation.strategies.segment_search.segments import (
    SYLLABLES_PER_WORD,
    SegmentSpec,
    sample_decile,
)
from textgen.generation.strategies.segment_search.stanza_planner import (
    StanzaPlanner,
    is_single_poem,
)
from textgen.generation.verse.forms import Form, SyllableRange
from textgen.generation.verse.pronunciation import PronunciationDictionary

_DEFAULT_WORD_COUNT = 90  # a sample ends with the block or sentence that reaches it
# These overestimate the words needed for `length` and `min_chars`, so that a plan is long enough.
_MAX_WORDS_PER_TOKEN = 2
_MIN_CHARACTERS_PER_WORD = 3


class SegmentPlanner:
    """Converts a request and a form into a list of `SegmentSpec`.

    Args:
        context: The request.
        form: The form of the training text.
        pronunciations: Counts the syllables of the prompt.
    """

    def __init__(
        self, context: GenerationContext, form: Form, pronunciations: PronunciationDictionary
    ) -> None:
        self._context = context
        self._config = context.config
        self._form = replace(form, stanzas=()) if context.config.form == "free" else form
        self._block_planner = BlockPlanner(context, self._form)
        self._stanza_planner = StanzaPlanner(context, self._form, pronunciations)
        self._gap_planner = GapPlanner(context, self._form, pronunciations, self._stanza_planner)

    def plan_segments(self) -> list[SegmentSpec]:
        """Draw a plan for one sample. It starts with any lines that the prompt contains."""
        if not self._config.suffix:
            return self._plan_continuation()
        if self._gap_planner.is_verse:
            return self._gap_planner.plan_lines()
        return self._gap_planner.join_sentences(self._plan_continuation())

    def _plan_continuation(self) -> list[SegmentSpec]:
        config = self._config
        if self._context.is_list_item:
            return [self._plan_item()]
        if not (config.requests_form or self._form.is_poetry):
            return self._take_segments(self._block_planner.iter_blocks())
        return self._plan_poem()

    def _plan_item(self) -> SegmentSpec:
        if counts := self._config.syllable_counts:
            return SegmentSpec(kind="line", syllable_range=SyllableRange(counts[0], counts[0]))
        word_count = sample_decile(self._form.segment_word_deciles, self._context.rng)
        return SegmentSpec(kind="item", word_count=word_count)

    def _plan_poem(self) -> list[SegmentSpec]:
        config = self._config
        pattern = self._stanza_planner.sample_pattern()
        alignment = self._stanza_planner.align_prompt(pattern)
        stanzas = self._stanza_planner.iter_stanzas(pattern, alignment)
        if config.acrostic and config.num_lines:
            letter_count = len(pattern.full_scheme)
            if (line_count := alignment.line_count + config.num_lines) % letter_count:
                reason = f"they need {letter_count} and {line_count} lines"
                raise build_conflict_error(config, "acrostic", "num_lines", reason)
        fills_length = config.length and not config.requests_form
        if config.num_lines or config.sentences or fills_length or not pattern.repeat_count:
            return self._take_segments(stanzas)

        repetitions = batched(stanzas, len(pattern.rhyme_schemes), strict=True)
        can_grow = not (config.acrostic or is_single_poem(config.form))
        min_word_count = (config.min_chars or 0) / _MIN_CHARACTERS_PER_WORD if can_grow else 0
        plan: list[SegmentSpec] = []
        word_count = 0.0
        for repeat_count, repetition in enumerate(repetitions, start=1):
            specs = list(chain.from_iterable(repetition))
            plan += specs
            word_count += sum(map(_estimate_word_count, specs))
            if repeat_count >= pattern.repeat_count and word_count >= min_word_count:
                break
        return plan

    def _take_segments(self, blocks: Iterator[list[SegmentSpec]]) -> list[SegmentSpec]:
        """Take segments from the endless `blocks`, up to the requested or the default length."""
        max_lines = self._config.num_lines
        plan: list[SegmentSpec] = []
        line_count = 0
        sentence_count = 0  # in verse, a block counts as one sentence
        word_count = 0.0
        for block in blocks:
            for position, spec in enumerate(block):
                starts_line = not spec.is_in_prompt and (spec.kind == "line" or position == 0)
                if max_lines and line_count + starts_line + _count_name_lines(spec) > max_lines:
                    if line_count == max_lines:
                        if self._form.blocks_end_sentences:
                            plan[-1] = replace(plan[-1], must_end_sentence=True)
                        return plan
                    # Only one line is left, so omit the speaker's name.
                    spec = replace(spec, prefix="\n" if plan and spec.kind != "line" else "")
                plan.append(spec)
                line_count += starts_line + _count_name_lines(spec)
                word_count += _estimate_word_count(spec)
                if spec.kind == "sentence" or spec is block[-1]:
                    sentence_count += 1
                    if self._is_long_enough(sentence_count, word_count):
                        return plan
        return plan

    def _is_long_enough(self, sentence_count: int, word_count: float) -> bool:
        config = self._config
        if config.sentences or config.num_lines:
            return sentence_count == config.sentences
        if config.suffix:  # a gap is one sentence
            return True
        return word_count >= max(
            _DEFAULT_WORD_COUNT,
            _MAX_WORDS_PER_TOKEN * (config.length or 0),
            (config.min_chars or 0) / _MIN_CHARACTERS_PER_WORD,
        )


def _count_name_lines(spec: SegmentSpec) -> int:
    """Return the number of lines that a speaker's name occupies in the prefix of `spec`."""
    return len(re.findall(r".\n", spec.prefix))


def _estimate_word_count(spec: SegmentSpec) -> float:
    if spec.word_count:
        return spec.word_count
    return spec.syllable_range.midpoint / SYLLABLES_PER_WORD if spec.syllable_range else 1
