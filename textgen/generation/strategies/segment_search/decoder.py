"""Decoding one segment, under the constraints that its plan implies."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

from textgen.generation.budget import compute_batch_size
from textgen.generation.constraints.base import AnyConstraint
from textgen.generation.constraints.factory import build_novelty_constraints
from textgen.generation.constraints.line import LineConstraint
from textgen.generation.constraints.non_empty import NonEmptySegmentConstraint
from textgen.generation.constraints.phrasal import BranchingPhraseConstraint
from textgen.generation.constraints.prefix import PrefixConstraint
from textgen.generation.constraints.punctuation import SentenceConstraint
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import GenerationState
from textgen.generation.strategies.candidates import create_candidate_sampler
from textgen.generation.strategies.required_phrases import Phrase
from textgen.generation.strategies.segment_search.history import SegmentHistory
from textgen.generation.strategies.segment_search.prefix_search import Candidate, PrefixSearch
from textgen.generation.strategies.segment_search.scoring.scorer import SegmentScorer
from textgen.generation.strategies.segment_search.scoring.statistics import (
    WordStatistics,
    find_rhyme_words,
    split_segment_words,
)
from textgen.generation.strategies.segment_search.segments import SegmentSpec, split_last_stanza
from textgen.generation.strategies.segment_search.suffix import GapQuotesConstraint, SpanConstraint
from textgen.generation.verse.forms import SyllableRange
from textgen.generation.verse.lexicon import Lexicon
from textgen.text.patterns import SENTENCE_TERMINATORS

_MIN_BRANCH_PROBABILITY = 1e-3  # below which a rhyme or an optional phrase is implausible
_UNLIMITED_SYLLABLES = SyllableRange(1, 200)
_DEFAULT_SEGMENT_WORDS = 12
_MAX_WORDS_AT_FULL_WIDTH = 10  # a longer segment takes more steps, so its beam is narrower
_MAX_WORD_RATIO = 1.3  # to the planned number, once there is a candidate
_MAX_TOKEN_RATIO = 2  # to the expected number, in any case
_EXTRA_TOKENS = 12


@dataclass(frozen=True, kw_only=True)
class SegmentQuery:
    """One segment to search for.

    Attributes:
        state: The sample so far, including the segment's prefix.
        history: Its earlier segments.
        spec: The requirements of the form.
        is_opening: Whether it is the first generated segment.
        is_last: Whether it is the last segment of the plan.
        required_phrases: The phrases that the segment must contain.
        optional_phrases: The phrases that it should contain, where they are plausible.
        final_phrase: The phrase with which it must end.
        forces_rhyme: Whether it may end with a rhyme that the model finds implausible.
        is_last_resort: Whether to drop `build_novelty_constraints` and the sampler's filters.
    """

    state: GenerationState
    history: SegmentHistory
    spec: SegmentSpec
    is_opening: bool = False
    is_last: bool = False
    required_phrases: Sequence[Phrase] = ()
    optional_phrases: Sequence[Phrase] = ()
    final_phrase: Phrase | None = None
    forces_rhyme: bool = False
    is_last_resort: bool = False

    def replace_spec(self, **changes: Any) -> SegmentQuery:
        """Return a copy whose `spec` has the field values `changes`."""
        return replace(self, spec=replace(self.spec, **changes))


class SegmentDecoder:
    """Finds the candidates for the segments of the request `context`, with `lexicon`'s words."""

    def __init__(self, context: GenerationContext, lexicon: Lexicon) -> None:
        self.statistics = WordStatistics(context, lexicon)
        self._context = context
        self._lexicon = lexicon
        table = context.token_table
        # Constraints are reused across segments, because each caches its transitions.
        self._quotes = GapQuotesConstraint(
            table, lexicon.form.uses_single_quotes, context.config.suffix or ""
        )
        self._sentence = SentenceConstraint(table, self._quotes)
        self._get_line_constraint = cache(partial(LineConstraint, table, lexicon.pronunciations))
        self._novelty_constraints = build_novelty_constraints(context.resources, context.config)

    def find_candidates(self, query: SegmentQuery, effort_multiplier: float) -> list[Candidate]:
        """Return segments that satisfy `query`, best first. `effort_multiplier` widens the beam."""
        context = self._context
        start_text = self._get_start_text(query)
        constraints = self._build_constraints(query, start_text)
        if constraints is None:
            return []
        spec = query.spec
        word_count = _estimate_max_words(spec)
        token_count = word_count * context.profile.tokens_per_100_words / 100
        max_new_tokens = int(_MAX_TOKEN_RATIO * token_count) + _EXTRA_TOKENS
        max_words = math.inf if spec.syllable_range else _MAX_WORD_RATIO * word_count

        settings = context.resources.settings
        total_width = settings.segment_beam_width * context.config.effort
        total_width *= min(1, _MAX_WORDS_AT_FULL_WIDTH / word_count) ** 0.5
        total_width = max(settings.min_segment_beam_width, total_width) * effort_multiplier
        max_width = compute_batch_size(settings, context.token_table.vocab_size, max_new_tokens)
        search_count = math.ceil(total_width / max_width)
        beam_width = math.ceil(total_width / search_count)

        scorer = SegmentScorer(self.statistics, spec, query.history, start_text, query.is_opening)
        sampler = create_candidate_sampler(context, is_filtered=not query.is_last_resort)
        search = PrefixSearch(context, sampler, scorer, beam_width, max_new_tokens, max_words)
        start = context.loop.add_constraints(query.state.batch, constraints, query.state.text)
        candidates: list[Candidate] = []
        for _ in range(search_count):
            candidates += filter(partial(self._is_new, query), search.find_candidates(start))
            candidates.sort(key=attrgetter("score"), reverse=True)
            del candidates[max_width:]
        return candidates

    def append_candidate(self, state: GenerationState, candidate: Candidate) -> GenerationState:
        """Return `state` followed by `candidate`. The model runs only on its last token."""
        context = self._context
        *token_ids, last_token_id = candidate.hypothesis.token_ids.tolist()
        before_last_token = GenerationState(
            batch=context.loop.extract_row(candidate.batch, candidate.row, state.batch.constraints),
            text=context.token_table.append_tokens(state.text, token_ids),
            token_ids=[*state.token_ids, *token_ids],
            probabilities=[*state.probabilities, *candidate.hypothesis.probabilities[:-1]],
        )
        return context.append_tokens(before_last_token, [last_token_id])

    def _is_new(self, query: SegmentQuery, candidate: Candidate) -> bool:
        context = self._context
        if not context.profile.is_list:
            return True
        text = context.token_table.decode(candidate.hypothesis.token_ids.tolist(), query.state.text)
        return not context.is_copied_item(self._get_start_text(query) + text)

    def _get_start_text(self, query: SegmentQuery) -> str:
        """Return the part of the segment that is in the prompt."""
        kind = query.spec.kind
        start = split_last_stanza(query.state.text.text, kind)[-1]
        if kind == "sentence":
            return "" if query.state.token_ids else re.split(f"[{SENTENCE_TERMINATORS}]", start)[-1]
        if self._lexicon.form.speaker_fractions:
            return start.partition(":")[2] or start  # without the speaker's name
        return start

    def _build_constraints(
        self, query: SegmentQuery, start_text: str
    ) -> list[AnyConstraint] | None:
        """Return the constraints of `query`, or None if it needs a rhyme that no word supplies."""
        table = self._context.token_table
        spec = query.spec
        constraints: list[AnyConstraint]
        line: LineConstraint | None = None
        if spec.end_token_id is not None:
            syllable_range = spec.syllable_range or _UNLIMITED_SYLLABLES
            line = SpanConstraint(table, self._lexicon.pronunciations, syllable_range, spec)
            constraints = [line]
        elif spec.kind == "sentence":
            constraints = [self._sentence]
        elif spec.kind == "item":
            constraints = [self._quotes, *self._context.stopping_criteria]
        else:
            line = self._get_line_constraint(
                spec.syllable_range or _UNLIMITED_SYLLABLES,
                must_end_sentence=spec.must_end_sentence,
                is_clause=spec.kind == "clause",
            )
            constraints = [self._quotes, line]
        if self._context.config.num_lines == 1 and query.is_opening and start_text.strip():
            constraints.append(NonEmptySegmentConstraint(table, limit_non_words=False))
        if not query.is_last_resort:
            constraints += self._novelty_constraints
        if spec.first_letter and not start_text.strip():
            constraints.append(PrefixConstraint(table, spec.first_letter))

        require_phrase = partial(BranchingPhraseConstraint, table)
        constraints += [require_phrase(phrase.variants) for phrase in query.required_phrases]
        constraints += [
            require_phrase(phrase.variants, _MIN_BRANCH_PROBABILITY, is_required=False)
            for phrase in query.optional_phrases
        ]
        line_to_fill = line if spec.syllable_range else None
        require_ending = partial(require_phrase, is_last=True, line=line_to_fill)
        if query.final_phrase:
            constraints.append(require_ending(query.final_phrase.variants))
        elif words_to_match := query.history.get_rhyme_words(spec):
            rhyme_words = find_rhyme_words(self._lexicon, words_to_match)
            if not rhyme_words:
                return None
            if set(split_segment_words(start_text, table)[-1:]).isdisjoint(rhyme_words):
                min_probability = 0 if query.forces_rhyme else _MIN_BRANCH_PROBABILITY
                constraints.append(require_ending(rhyme_words, min_probability))
        return constraints


def _estimate_max_words(spec: SegmentSpec) -> int:
    if spec.syllable_range:
        return spec.syllable_range.maximum
    return spec.word_count or _DEFAULT_SEGMENT_WORDS
