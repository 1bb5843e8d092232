"""Planning the gap between a prompt and a suffix, so that it fits the text on both sides."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations, cycle, islice
from statistics import median_high

from textgen.errors import ParameterError
from textgen.generation.config import build_conflict_error
from textgen.generation.context import GenerationContext
from textgen.generation.strategies.segment_search.segments import (
    SYLLABLES_PER_WORD,
    SegmentSpec,
    split_last_stanza,
)
from textgen.generation.strategies.segment_search.stanza_planner import (
    PromptAlignment,
    StanzaPlanner,
)
from textgen.generation.verse.alignment import FixedLine, are_rhymed, split_lines
from textgen.generation.verse.forms import Form, PoemPattern, SyllableRange
from textgen.generation.verse.pronunciation import PronunciationDictionary, split_words
from textgen.generation.verse.sentences import ends_sentence
from textgen.messages import Message

type FixedLines = dict[int, FixedLine]  # by index in the pattern, which is negative before it

_QUATRAIN_SCHEMES = ("ABCB", "ABAB", "AABB", "ABBA")
_MAX_VERSE_LINE_SYLLABLES = 20
# If this many fixed lines have exactly the expected syllables, so must the gap's.
_MIN_STRICT_LINES = 3
_MIN_STRICT_FRACTION = 0.75
_MAX_FOLLOWING_CHARACTERS = 200
_MIN_SPAN_SYLLABLES = 2
_SPAN_SYLLABLE_SPREAD = 4  # between the shortest and the longest span in a sentence
_FIRST_LETTER = re.compile(r"""\s*["'“‘«(\[¿¡]*([^\W_])""")


class GapPlanner:
    """Plans the segments before the suffix of the request `context`.

    Args:
        context: The request.
        form: The form of the training text.
        pronunciations: Supplies the syllables and rhymes of the fixed text.
        stanza_planner: Plans lines as if there were no suffix.
    """

    def __init__(
        self,
        context: GenerationContext,
        form: Form,
        pronunciations: PronunciationDictionary,
        stanza_planner: StanzaPlanner,
    ) -> None:
        self._context = context
        self._config = context.config
        self._prompt = context.prompt.text
        self._suffix = context.config.suffix or ""
        self._form = form
        self._pronunciations = pronunciations
        self._stanza_planner = stanza_planner
        self._has_clauses = form.kind == "clauses"

    @property
    def is_verse(self) -> bool:
        """Whether the gap is planned in lines, as the model's text or the fixed text has."""
        if self._context.is_list_item or self._config.sentences:
            return False
        if self._config.requests_form or self._form.kind in ("verse", "clauses"):
            return True
        *earlier_lines, _ = split_last_stanza(self._prompt, "line")
        later_lines = self._suffix.partition("\n\n")[0].rstrip().split("\n")[1:]
        counts = [*map(self._pronunciations.count_syllables, earlier_lines + later_lines)]
        return bool(counts) and max(counts) <= _MAX_VERSE_LINE_SYLLABLES

    def plan_lines(self) -> list[SegmentSpec]:
        """Return the prompt's lines and the gap's, with the metre and rhymes of the fixed lines."""
        pattern = self._stanza_planner.sample_pattern()
        alignment = self._stanza_planner.align_prompt(pattern)
        suffix_lines = self._split_suffix()
        tail = None  # the end of the gap's last line, if the suffix supplies it
        if not self._starts_line(pattern, alignment, suffix_lines[0].text):
            tail = suffix_lines.pop(0).text
        suffix_lines = [line for line in suffix_lines if line.text.strip()]

        earlier_lines = self._index_prompt_lines(pattern, alignment)
        end_index = self._find_end_index(pattern, alignment, earlier_lines, suffix_lines)
        fixed_lines = earlier_lines | self._index_suffix_lines(pattern, end_index, suffix_lines)
        if not self._config.requests_form and self._config.form != "free":
            pattern = self._infer_syllables(pattern, fixed_lines)
            pattern = self._infer_rhyme_scheme(pattern, fixed_lines, alignment.line_count)
        if tail and split_words(tail):
            fixed_lines[end_index - 1] = FixedLine(tail)

        specs = chain.from_iterable(self._stanza_planner.iter_stanzas(pattern, alignment))
        plan = list(islice(specs, max([end_index, *fixed_lines]) + 1))
        later_specs = plan[end_index:]
        plan = [_add_rhyme_words(plan, index, fixed_lines) for index in range(end_index)]
        if not self._config.requests_form and self._is_stanza_irregular(pattern, end_index):
            plan = list(_remove_stanza_breaks(plan, self._prompt))
            later_specs = [replace(later_specs[0], prefix="")]
        if tail == "" and self._prompt.endswith("\n") and not self._config.requests_form:
            # The text on both sides has its line breaks, so it has any stanza break too.
            plan[alignment.line_count] = replace(plan[alignment.line_count], prefix="")
        if tail and tail.strip():
            return [*plan[:-1], self._end_inside_line(plan, tail)]
        line_break = "" if self._has_clauses else "\n"
        separator = "" if tail is not None else line_break + later_specs[0].prefix
        following_text = (separator + self._suffix).lstrip(" ").removeprefix(line_break)
        last_spec = replace(
            plan[-1],
            separator=separator,
            following_text=following_text[:_MAX_FOLLOWING_CHARACTERS],
        )
        return [*plan[:-1], last_spec]

    def join_sentences(self, plan: list[SegmentSpec]) -> list[SegmentSpec]:
        """Return `plan`, which was made without the suffix, with its last segment leading to it."""
        if self._context.is_list_item and self._context.profile.has_short_items:
            message = Message(
                "`suffix` cannot fill a gap in a short item, such as a name. Use `ends_with`."
            )
            raise ParameterError(message, "suffix", self._suffix)
        *earlier_specs, spec = plan
        first_line = self._suffix.partition("\n")[0]
        first_letter = _find_first_letter(first_line)
        starts_sentence = first_letter and not (first_letter.islower() or spec.kind == "item")
        if first_line.strip() and not starts_sentence:
            tail = re.split(r"(?<=[.!?])\s", first_line)[0]
            word_count = (spec.word_count or 0) - len(split_words(tail))
            if not earlier_specs and not ends_sentence(self._prompt.rstrip()):
                head = re.split(r"[.!?\n]", self._prompt)[-1]
                word_count -= len(split_words(head))
            minimum = max(_MIN_SPAN_SYLLABLES, round(word_count * SYLLABLES_PER_WORD / 2))
            syllable_range = SyllableRange(minimum, minimum + _SPAN_SYLLABLE_SPREAD)
            spec = self._end_at_suffix(replace(spec, word_count=None), syllable_range)
            return [*earlier_specs, spec]
        separator = self._get_word_separator()
        if spec.kind == "line" and first_line.strip():
            separator = "\n"
        following_text = separator + self._suffix[:_MAX_FOLLOWING_CHARACTERS]
        if spec.kind != "sentence":  # the segment has its own line break
            following_text = following_text.removeprefix("\n")
        return [*earlier_specs, replace(spec, separator=separator, following_text=following_text)]

    def _split_suffix(self) -> list[FixedLine]:
        """Return the text before the suffix's first line break, and then its other lines."""
        if self._has_clauses:
            clauses = re.findall(r"\w*\W|\w+", self._suffix.partition("\n")[0])
            return [*map(FixedLine, clauses or [""])]
        first_line, _, remainder = self._suffix.partition("\n")
        return [FixedLine(first_line), *split_lines(remainder)]

    def _starts_line(self, pattern: PoemPattern, alignment: PromptAlignment, text: str) -> bool:
        """Return whether the suffix's first `text` is a whole line, not the end of the gap's."""
        first_letter = _find_first_letter(text)
        if not first_letter or (text[0].isspace() and not first_letter.isupper()):
            return False
        if pattern.syllable_counts:
            min_count = min(pattern.syllable_counts) - pattern.syllable_tolerance
            if self._pronunciations.count_syllables(text) >= min_count:
                return True
        has_open_line = self._get_open_line(alignment.line_break_count).strip()
        return first_letter.isupper() and not (has_open_line or text[0].isspace())

    def _get_open_line(self, line_break_count: int) -> str:
        """Return the start of the gap's first line, which `line_break_count` breaks precede."""
        kind = self._stanza_planner.kind
        return "" if line_break_count else split_last_stanza(self._prompt, kind)[-1]

    def _index_prompt_lines(self, pattern: PoemPattern, alignment: PromptAlignment) -> FixedLines:
        """Return the prompt's complete lines in the current and the previous repetition."""
        *lines, last_line = self._stanza_planner.split_prompt()
        if alignment.line_break_count and last_line.text.strip():
            lines.append(last_line)
        indices = range(alignment.line_count - 1, -len(pattern.full_scheme) - 1, -1)
        return dict(zip(indices, reversed(lines), strict=False))

    def _index_suffix_lines(
        self, pattern: PoemPattern, end_index: int, lines: list[FixedLine]
    ) -> FixedLines:
        """Return the suffix's `lines` up to the end of the next repetition, while stanzas align."""
        matcher = self._stanza_planner.create_matcher(pattern)
        pattern_size = len(pattern.full_scheme)
        indexed_lines = {}
        for index, line in enumerate(lines[: -end_index % pattern_size + pattern_size], end_index):
            if line.follows_blank_line and not matcher.starts_stanza(index):
                break
            indexed_lines[index] = line
        return indexed_lines

    def _find_end_index(
        self,
        pattern: PoemPattern,
        alignment: PromptAlignment,
        earlier_lines: FixedLines,
        suffix_lines: list[FixedLine],
    ) -> int:
        """Return the index of the first line after the gap."""
        config = self._config
        start_index = alignment.line_count
        pattern_size = len(pattern.full_scheme)
        end_indices = [start_index + (config.num_lines or 1)]
        if not (config.requests_form and pattern.repeat_count):
            if self._form.has_stanza_breaks and "\n\n" in self._suffix and not config.num_lines:
                # The suffix shows where the stanza ends, and so how many lines are missing.
                return max(end_indices[0], pattern_size - _count_first_stanza(suffix_lines))
            return end_indices[0]

        min_index = max(start_index + 1, pattern_size - len(suffix_lines))  # completes the form
        if not config.num_lines:
            end_indices = list(range(min_index, pattern_size + 1))
        elif config.acrostic and end_indices[0] < min_index:
            raise build_conflict_error(config, "acrostic", "num_lines", "some letters get no line")
        matcher = self._stanza_planner.create_matcher(pattern)
        poem_lines = {index: line for index, line in earlier_lines.items() if index >= 0}
        for end_index in end_indices:
            line_count = max(-end_index % pattern_size, _count_first_stanza(suffix_lines))
            later_lines = dict(enumerate(suffix_lines[:line_count], end_index))
            if matcher.fits_lines(poem_lines | later_lines):
                return end_index
        assert config.form_option
        reason = "no gap makes the fixed lines fit the form"
        raise build_conflict_error(config, "suffix", config.form_option, reason)

    def _is_stanza_irregular(self, pattern: PoemPattern, end_index: int) -> bool:
        """Return whether the stanza around the gap is not a whole number of the learned stanzas."""
        later_line_count = len(re.findall(r"\n.*\S|^\S", self._suffix.partition("\n\n")[0]))
        return bool((end_index + later_line_count) % len(pattern.full_scheme))

    def _infer_syllables(self, pattern: PoemPattern, fixed_lines: FixedLines) -> PoemPattern:
        """Give each line of `pattern` the syllable count of the fixed lines that are like it."""
        fixed_counts = {
            index: self._pronunciations.count_syllables(line.text)
            for index, line in fixed_lines.items()
            if not (self._form.speaker_fractions and line.text.rstrip().endswith(":"))
        }
        is_dialogue = self._form.speaker_fractions and pattern.syllable_counts  # has half-lines
        if self._has_clauses or is_dialogue or not fixed_counts:
            return pattern
        size = len(pattern.full_scheme)
        learned_counts = pattern.syllable_counts or [median_high(fixed_counts.values())]
        learned_counts = list(islice(cycle(learned_counts), size))
        counts = []
        for position, learned_count in enumerate(learned_counts):
            # Long and short lines alternate in many stanzas, so only every second line is compared.
            similar_counts = [
                count
                for index, count in fixed_counts.items()
                if (index % size - position) % 2 == 0
                and abs(learned_counts[index % size] - learned_count) <= 1
            ]
            counts.append(max(1, median_high(similar_counts or [learned_count])))
        exact_count = sum(count == counts[index % size] for index, count in fixed_counts.items())
        is_strict = exact_count >= max(_MIN_STRICT_LINES, _MIN_STRICT_FRACTION * len(fixed_counts))
        return replace(pattern, syllable_counts=counts, syllable_tolerance=0 if is_strict else 1)

    def _infer_rhyme_scheme(
        self, pattern: PoemPattern, fixed_lines: FixedLines, start_index: int
    ) -> PoemPattern:
        """Choose the quatrain scheme that explains the most rhymes. A tie keeps the learned one."""
        pattern_size = len(pattern.full_scheme)
        if self._has_clauses or pattern_size != len(_QUATRAIN_SCHEMES[0]):
            return pattern

        def score_scheme(scheme: str) -> tuple[int, int]:
            own_rhyme_count = 0
            neighbour_score = 0
            for first, second in combinations(fixed_lines, 2):
                repetition = first // pattern_size
                has_same_letter = scheme[first % pattern_size] == scheme[second % pattern_size]
                if has_same_letter and second // pattern_size == repetition:
                    texts = (fixed_lines[first].text, fixed_lines[second].text)
                    is_rhymed = are_rhymed(*texts, self._pronunciations)
                    if repetition == start_index // pattern_size:
                        own_rhyme_count += is_rhymed
                    else:
                        neighbour_score += 1 if is_rhymed else -1
            return own_rhyme_count, neighbour_score

        scheme = max([pattern.full_scheme, *_QUATRAIN_SCHEMES], key=score_scheme)
        return replace(pattern, rhyme_schemes=[scheme])

    def _end_inside_line(self, plan: list[SegmentSpec], tail: str) -> SegmentSpec:
        """Return the last line of `plan`, shortened by `tail`, with which the suffix ends it."""
        spec = plan[-1]
        count_syllables = self._pronunciations.count_syllables
        is_first_line = len(plan) == 1 or plan[-2].is_in_prompt
        head = self._get_open_line(len(spec.prefix)) if is_first_line else ""
        min_count = count_syllables(head) + 1
        tail_count = count_syllables(tail)
        minimum, maximum = spec.syllable_range or (
            0,
            min_count + tail_count + _SPAN_SYLLABLE_SPREAD,
        )
        if self._config.form_option and maximum - tail_count < min_count:
            reason = "the line has no syllables left for the gap"
            raise build_conflict_error(self._config, "suffix", self._config.form_option, reason)
        syllable_range = SyllableRange(
            max(min_count, minimum - tail_count), max(min_count, maximum - tail_count)
        )
        if tail_count:  # the suffix has the rhyme, and the stresses that end the line
            spec = replace(spec, rhyme_group=None, rhyme_words=(), metre=None, word_count=None)
        return self._end_at_suffix(spec, syllable_range)

    def _end_at_suffix(self, spec: SegmentSpec, syllable_range: SyllableRange) -> SegmentSpec:
        """Return `spec` as a span with `syllable_range`, which the suffix's first token ends."""
        table = self._context.token_table
        separator = self._get_word_separator()
        text = separator + self._suffix[:_MAX_FOLLOWING_CHARACTERS]
        if table.profile.is_word_level and _find_first_letter(text[:2]):
            text = text.lstrip(" ")  # the space before a word is implicit
        tokens = table.tokenizer.tokenize(text)
        if not tokens:  # the tokenizer discards punctuation
            return replace(spec, separator=separator)
        return replace(
            spec,
            syllable_range=syllable_range,
            must_end_sentence=False,
            end_token_id=int(table.encode(text).token_ids[0]),
            separator=separator,
            following_text=table.tokenizer.detokenize(tokens[1:], tokens[0]),
        )

    def _get_word_separator(self) -> str:
        """Return the space between the gap's last word and the suffix, if one is needed."""
        starts_with_word = not self._suffix[0].isspace() and _find_first_letter(self._suffix)
        return " " if starts_with_word and self._context.profile.has_word_spaces else ""


def _find_first_letter(text: str) -> str:
    """Return the first letter or digit of `text`, unless closing punctuation precedes it."""
    match = _FIRST_LETTER.match(text)
    return match[1] if match else ""


def _count_first_stanza(lines: list[FixedLine]) -> int:
    break_indices = (index for index, line in enumerate(lines) if line.follows_blank_line)
    return next(break_indices, len(lines))


def _add_rhyme_words(plan: list[SegmentSpec], index: int, fixed_lines: FixedLines) -> SegmentSpec:
    """Return line `index` of `plan`, with the last words of the later fixed lines in its group."""
    spec = plan[index]
    if spec.is_in_prompt or spec.rhyme_group is None:
        return spec
    later_indices = [
        later_index
        for later_index in range(index + 1, len(plan))
        if plan[later_index].rhyme_group == spec.rhyme_group
    ]
    rhyme_words = [
        word
        for later_index in later_indices
        if later_index in fixed_lines
        for word in split_words(fixed_lines[later_index].text)[-1:]
    ]
    return replace(spec, rhyme_words=tuple(rhyme_words))


def _remove_stanza_breaks(plan: list[SegmentSpec], prompt: str) -> Iterator[SegmentSpec]:
    needs_line_break = not prompt.endswith("\n")
    for spec in plan:
        prefix = spec.prefix[:needs_line_break]
        needs_line_break &= spec.is_in_prompt
        yield replace(spec, prefix=prefix, must_end_sentence=False)
