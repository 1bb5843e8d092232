"""A beam search over whole segments.

While a line waits for its rhyme, several drafts of the sample continue, so that a line that leads
to a poor rhyme or to a dead end is replaced. Otherwise the best draft is final at once.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from operator import attrgetter

from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.banned_phrases import fold_text
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import GenerationState
from textgen.generation.strategies.required_phrases import RequiredPhrases
from textgen.generation.strategies.segment_search.decoder import SegmentDecoder, SegmentQuery
from textgen.generation.strategies.segment_search.history import SegmentHistory, Words
from textgen.generation.strategies.segment_search.prefix_search import Candidate
from textgen.generation.strategies.segment_search.segments import SegmentSpec
from textgen.generation.strategies.segment_search.suffix import score_following_text
from textgen.text.vocabulary import NEWLINE_ID

_WIDENED_DRAFT_BEAM_WIDTH = 4  # for a line that must rhyme, with `widens_rhyme_search`
_MAX_KEPT_DRAFTS = 8  # those beyond the beam replace dead ends
_MAX_RELAXED_DRAFTS = 3
_SHARED_EFFORT_MULTIPLIER = 0.6  # for each of several drafts
_SHARED_RHYME_PENALTY = 3  # in nats, for each better draft that awaits the same rhyme
_MAX_OPTIONAL_PHRASES = 2
# For a segment that has `following_text`.
_GAP_SEARCH_COUNT = 3  # the candidates of one search are variants of only a few lines
_RESCORED_CANDIDATES_PER_SEARCH = 8
_FOLLOWING_TEXT_WEIGHT = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Draft:
    """A sample up to the end of a segment.

    Attributes:
        score: The sum of its segments' scores.
        history: The words of its segments.
        build_state: Computes `state`, which most drafts never need.
        is_final: Whether its last segment is part of the sample for certain.
        pending_states: The state after each of its earlier segments that is not yet final.
    """

    score: float
    history: SegmentHistory
    build_state: Callable[[], GenerationState]
    is_final: bool = False
    pending_states: tuple[GenerationState, ...] = ()

    @cached_property
    def state(self) -> GenerationState:
        """Its tokens, and the model's state after them."""
        return self.build_state()

    def list_pending_states(self) -> tuple[GenerationState, ...]:
        """Return the state after each of its segments that is not yet final."""
        return () if self.is_final else (*self.pending_states, self.state)

    @classmethod
    def create_final(cls, state: GenerationState, history: SegmentHistory) -> Draft:
        """Return the only draft of a sample that has `state` and `history`."""
        return cls(score=0, history=history, build_state=lambda: state, is_final=True)


class DraftSearch:
    """Generates the segments of a plan.

    Args:
        context: The request.
        decoder: Finds the candidates for each segment.
        phrases: The phrases to distribute over the segments.
    """

    def __init__(
        self, context: GenerationContext, decoder: SegmentDecoder, phrases: RequiredPhrases
    ) -> None:
        self._context = context
        self._decoder = decoder
        self._phrases = phrases

    def iter_states(
        self, state: GenerationState, history: SegmentHistory, plan: Sequence[SegmentSpec]
    ) -> Iterator[GenerationState | SegmentQuery]:
        """Yield the state after each segment once it is final, or at a dead end, its query.

        Args:
            state: The empty sample.
            history: The segments of its prompt.
            plan: The segments to generate.
        """
        drafts = [Draft.create_final(state, history)]
        for index, awaits_rhyme in enumerate(_mark_open_rhymes(plan)):
            self._decoder.statistics.reset_noise()
            get_query = cache(partial(self.build_query, plan=plan, index=index))
            extended = self._extend_drafts(drafts, get_query)
            if not extended:
                yield from drafts[0].list_pending_states()
                yield get_query(drafts[0])
                return
            drafts = self._rank_drafts(extended)
            if not awaits_rhyme:
                yield from drafts[0].list_pending_states()
                drafts = [Draft.create_final(drafts[0].state, drafts[0].history)]

    def build_query(self, draft: Draft, plan: Sequence[SegmentSpec], index: int) -> SegmentQuery:
        """Return the query for segment `index` of `plan`, which continues `draft`."""
        config = self._context.config
        state = self._append_prefix(draft.state, plan[index])
        missing = self._phrases.find_missing(state.text.text)
        remaining_count = len(plan) - index
        # A phrase waits for a plausible position, until the segments may run out.
        may_stop_early = config.length or config.stop or config.sentences or config.max_chars
        required_count = 0
        if may_stop_early or remaining_count <= len(missing) + 1:
            required_count = math.ceil(len(missing) / remaining_count)
        return SegmentQuery(
            state=state,
            history=draft.history,
            spec=plan[index],
            is_opening=index == 0,
            is_last=remaining_count == 1,
            required_phrases=missing[:required_count],
            optional_phrases=missing[required_count:_MAX_OPTIONAL_PHRASES],
            final_phrase=self._phrases.final if remaining_count == 1 else None,
        )

    def find_candidates(self, query: SegmentQuery) -> list[Candidate]:
        """Return the candidates for `query`, relaxed as far as is needed, best first."""
        settings = self._context.resources.settings
        for attempt in _iter_attempts(query, self._context.config):
            effort_multiplier = 1 if attempt is query else settings.retry_effort_multiplier
            if candidates := self._decoder.find_candidates(attempt, effort_multiplier):
                return candidates
        return []

    def _extend_drafts(
        self, drafts: list[Draft], get_query: Callable[[Draft], SegmentQuery]
    ) -> list[Draft]:
        """Add a segment to the best `drafts`. Only if all are dead ends is a query relaxed."""
        settings = self._context.resources.settings
        extended: list[Draft] = []
        if len(drafts) > 1:
            draft_count = settings.draft_beam_width
            effort_multiplier = _SHARED_EFFORT_MULTIPLIER
            must_rhyme = drafts[0].history.get_rhyme_words(get_query(drafts[0]).spec)
            if must_rhyme and settings.widens_rhyme_search:
                draft_count = _WIDENED_DRAFT_BEAM_WIDTH
                effort_multiplier = 1
            success_count = 0
            for draft in _diversify_rhymes(drafts):
                query = get_query(draft)
                candidates = self._decoder.find_candidates(query, effort_multiplier)
                extended += self._build_drafts(draft, query, candidates)
                success_count += bool(candidates)
                if success_count == draft_count:
                    break
        for draft in drafts[:_MAX_RELAXED_DRAFTS]:
            if not extended:
                query = get_query(draft)
                extended = self._build_drafts(draft, query, self.find_candidates(query))
        return extended

    def _build_drafts(
        self, parent: Draft, query: SegmentQuery, candidates: list[Candidate]
    ) -> list[Draft]:
        if candidates and query.spec.following_text:
            search_count = _GAP_SEARCH_COUNT if parent.is_final else 1  # else other drafts vary it
            candidates = self._score_before_suffix(query, candidates, search_count)
        return [
            Draft(
                score=parent.score + candidate.score,
                history=parent.history.add_words(candidate.words).add_rhyme_word(
                    query.spec, candidate.words
                ),
                build_state=partial(self._decoder.append_candidate, query.state, candidate),
                pending_states=parent.list_pending_states(),
            )
            for candidate in candidates
        ]

    def _rank_drafts(self, drafts: list[Draft]) -> list[Draft]:
        """Return the best `drafts` that end with different words, best first."""
        drafts = sorted(drafts, key=attrgetter("score"), reverse=True)
        best_by_last_word: dict[str, Draft] = {}
        for draft in drafts:
            best_by_last_word.setdefault(draft.history.segment_words[-1][-1], draft)
        return list(best_by_last_word.values())[:_MAX_KEPT_DRAFTS]

    def _score_before_suffix(
        self, query: SegmentQuery, candidates: list[Candidate], search_count: int
    ) -> list[Candidate]:
        """Return the best of `search_count` searches, rescored by the text that follows them.

        `candidates` are the results of the first search for `query`.
        """
        best = candidates[:_RESCORED_CANDIDATES_PER_SEARCH]
        for _ in range(search_count - 1):
            self._decoder.statistics.reset_noise()
            candidates = self._decoder.find_candidates(query, _SHARED_EFFORT_MULTIPLIER)
            best += candidates[:_RESCORED_CANDIDATES_PER_SEARCH]
        segments = [candidate.hypothesis.token_ids for candidate in best]
        log_probabilities = score_following_text(
            self._context, query.state, segments, query.spec.following_text
        )
        return [
            candidate._replace(score=candidate.score + _FOLLOWING_TEXT_WEIGHT * log_probability)
            for candidate, log_probability in zip(best, log_probabilities.tolist(), strict=True)
        ]

    def _append_prefix(self, state: GenerationState, spec: SegmentSpec) -> GenerationState:
        """Return `state` followed by the prefix of `spec`, unless that contains a banned phrase."""
        context = self._context
        # Word and subword tokens include the space before them.
        prefix = spec.prefix if context.profile.level == "char" else spec.prefix.rstrip(" ")
        is_banned = any(fold_text(phrase) in fold_text(prefix) for phrase in context.config.ban)
        if not prefix or is_banned:
            return state
        token_ids = context.token_table.encode_exactly(prefix) or [NEWLINE_ID]
        return context.append_tokens(state, token_ids)


def _iter_attempts(query: SegmentQuery, config: GenerationConfig) -> Iterator[SegmentQuery]:
    """Yield `query`, then versions with fewer requirements. What the user requested is kept."""
    yield query
    query = replace(query, forces_rhyme=config.requests_form or bool(config.suffix))
    yield query
    must_end_sentence = query.spec.must_end_sentence
    if must_end_sentence:
        query = query.replace_spec(must_end_sentence=False)
        yield query
    if query.required_phrases and not query.is_last:  # a later segment can contain them
        query = replace(query, required_phrases=())
        yield query
    if not config.requests_form and query.spec.rhyme_group:
        query = query.replace_spec(rhyme_group=None)
        yield query
    query = replace(query, is_last_resort=True)
    if must_end_sentence:
        yield query.replace_spec(must_end_sentence=True)
    yield query
    if not config.requests_form and query.spec.syllable_range:
        yield query.replace_spec(syllable_range=None)


def _diversify_rhymes(drafts: list[Draft]) -> list[Draft]:
    """Return the ranked `drafts`, with those that repeat a better one's rhyme words demoted."""
    use_counts: Counter[tuple[Words, ...]] = Counter()

    def compute_loss(draft: Draft) -> float:
        rhyme_words = tuple(draft.history.rhyme_words.values())
        use_counts[rhyme_words] += 1
        return _SHARED_RHYME_PENALTY * use_counts[rhyme_words] - draft.score

    return sorted(drafts, key=compute_loss)


def _mark_open_rhymes(plan: Sequence[SegmentSpec]) -> list[bool]:
    """Return whether, after each segment of `plan`, some line still awaits its rhyme."""
    last_indices = {spec.rhyme_group: index for index, spec in enumerate(plan)}
    flags = []
    last_rhyme_index = 0
    for index, spec in enumerate(plan):
        if spec.rhyme_group:
            last_rhyme_index = max(last_rhyme_index, last_indices[spec.rhyme_group])
        flags.append(index < last_rhyme_index)
    return flags
