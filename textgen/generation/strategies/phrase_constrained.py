"""Decoding that must include some phrases, or end with one.

For each phrase, many candidates insert it at different positions. One is drawn according to the
probability of the phrase and of the token after it.
"""

import math
from collections.abc import Sequence

import numpy as np

from textgen.generation.budget import get_segment_count
from textgen.generation.constraints.base import AnyConstraint, FinishReason
from textgen.generation.constraints.phrasal import PhrasalConstraint
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import MIN_PROBABILITY, FinishedHypothesis, GenerationState
from textgen.generation.output import Sample, build_sample
from textgen.generation.stopping import LineCountCriterion, SentenceCountCriterion
from textgen.generation.strategies.base import (
    DecodingStrategy,
    Proposals,
    TokenLevelStrategy,
    UnmetOptionError,
)
from textgen.generation.strategies.candidates import sample_candidates
from textgen.generation.strategies.required_phrases import Phrase, RequiredPhrases
from textgen.generation.strategies.verification import SampleVerifier
from textgen.text.vocabulary import NEWLINE_ID

_MAX_ATTEMPTS = 8
_CANDIDATE_COUNT = 96
_LIST_ITEM_CANDIDATE_COUNT = 32
_EXTRA_CANDIDATE_TOKENS = 4  # beyond twice the horizon and the phrase itself
_CHARACTERS_PER_WORD = 5  # with its space, for converting `max_chars` to tokens
_GREEDY_RANKING_TEMPERATURE = 0.3
_CURRENT_PHRASE_WEIGHT = 1.25  # above 1, so that some text can follow the last phrase
# Horizons, in words: the distances within which a phrase is inserted.
_MAX_HORIZON_WORDS = 50
_FINAL_HORIZON_WORDS = 25
_PROPOSAL_HORIZON_WORDS = 5


class PhraseConstrainedStrategy(DecodingStrategy):
    """Inserts the required phrases one after another.

    Args:
        context: The request.
        token_strategy: Generates the text in which no phrase is needed.
    """

    def __init__(self, context: GenerationContext, token_strategy: TokenLevelStrategy) -> None:
        super().__init__(context)
        self._token_strategy = token_strategy
        self._phrases = RequiredPhrases(context)
        self._max_length = context.max_new_tokens
        if max_chars := context.config.max_chars:
            max_words = (max_chars - len(context.prompt.text)) // _CHARACTERS_PER_WORD
            self._max_length = min(self._max_length, int(self._convert_words_to_tokens(max_words)))
        self._expected_length = self._max_length
        if segment_count := get_segment_count(context.config, context.is_list_item):
            typical_length = segment_count * context.profile.typical_line_tokens
            self._expected_length = min(self._max_length, typical_length)

    @property
    def max_attempts(self) -> int:
        return 1  # `generate_batch` makes its own attempts, and inserts earlier in each

    def generate_batch(self, max_count: int) -> list[Sample]:
        label_index = self.context.sample_label_index()
        verifier = SampleVerifier(self.context)
        error = verifier.build_error("include" if self._phrases.included else "ends_with")
        for attempt in range(_MAX_ATTEMPTS):
            if sample := self._try_to_generate(label_index, attempt):
                try:
                    verifier.verify_sample(sample)
                except UnmetOptionError as unmet_option_error:
                    error = unmet_option_error
                else:
                    return [sample]
        raise error

    def propose_continuations(
        self, label_index: int | None, constraints: Sequence[AnyConstraint]
    ) -> Proposals:
        """Return short continuations that contain the first required phrase."""
        phrase = self._phrases.included[0] if self._phrases.included else self._phrases.final
        assert phrase is not None
        state = self.context.create_state(label_index)
        horizon = self._convert_words_to_tokens(_PROPOSAL_HORIZON_WORDS)
        return Proposals(
            state, self._rank_insertions(state, phrase, horizon, constraints=constraints)
        )

    def _try_to_generate(self, label_index: int | None, attempt: int) -> Sample | None:
        context = self.context
        final_phrase = self._phrases.final
        state = context.create_state(label_index)
        while missing_phrases := self._phrases.find_missing(state.text.text):
            phrase, *later_phrases = missing_phrases
            if final_phrase:
                later_phrases.append(final_phrase)
            insertion = self._insert_phrase(state, phrase, later_phrases, attempt)
            if insertion is None:
                return None
            if insertion.finish_reason != FinishReason.SEGMENT:  # it also ended the sample
                return build_sample(context, insertion, label_index, state)
            if len(insertion.token_ids) == self._count_remaining_tokens(state):
                insertion = insertion._replace(finish_reason=FinishReason.LENGTH)
                return build_sample(context, insertion, label_index, state)
            state = context.append_tokens(state, insertion.token_ids.tolist())

        if not final_phrase:
            remaining_tokens = self._count_remaining_tokens(state)
            remainder = self._token_strategy.continue_hypothesis(state.batch, remaining_tokens)
            return build_sample(context, remainder, label_index, state)
        # The later attempts accept a shorter sample, to leave more tokens for the final phrase.
        has_count = context.config.num_lines or context.config.sentences
        if not context.is_list_item and (has_count or attempt < _MAX_ATTEMPTS // 2):
            state = self._advance_to_last_segment(state, final_phrase)
        ending = self._generate_ending(state, final_phrase)
        return None if ending is None else build_sample(context, ending, label_index, state)

    def _insert_phrase(
        self, state: GenerationState, phrase: Phrase, later_phrases: list[Phrase], attempt: int
    ) -> FinishedHypothesis | None:
        """Return the best continuation that contains `phrase` and allows for `later_phrases`."""
        # Divide the remaining tokens among the phrases, and insert earlier on each new attempt.
        expected_remaining = self._expected_length - len(state.token_ids)
        horizon = expected_remaining / (len(later_phrases) + _CURRENT_PHRASE_WEIGHT) / (1 + attempt)
        reserved_tokens = sum(later.min_token_count for later in later_phrases)
        for hypothesis in self._rank_insertions(state, phrase, horizon, reserved_tokens):
            if hypothesis.finish_reason == FinishReason.SEGMENT or not later_phrases:
                return hypothesis
        return None

    def _advance_to_last_segment(
        self, state: GenerationState, final_phrase: Phrase
    ) -> GenerationState:
        """Generate up to the last line or sentence, or else to the last quarter of the length."""
        context = self.context
        config = context.config
        max_reserved_tokens = int(self._convert_words_to_tokens(_MAX_HORIZON_WORDS))
        reserved_tokens = min(self._max_length // 4, max_reserved_tokens)
        reserved_tokens += final_phrase.min_token_count
        max_new_tokens = self._max_length - len(state.token_ids) - reserved_tokens
        if max_new_tokens <= 0:
            return state

        batch = state.batch
        if segment_count := config.num_lines or config.sentences:
            criterion_class = LineCountCriterion if config.num_lines else SentenceCountCriterion
            criterion = criterion_class(context.token_table, segment_count - 1)
            batch = context.loop.add_constraints(
                batch, [criterion], context.prompt, state.token_ids
            )
            criterion_state = criterion.states[batch.constraint_states[-1]]
            if criterion_state.completed_count >= segment_count - 1:
                return state
        hypothesis = self._token_strategy.continue_hypothesis(batch, max_new_tokens)
        token_ids = hypothesis.token_ids.tolist()
        if hypothesis.finish_reason == FinishReason.ITEM:  # the phrase must precede a turn's end
            line_ends = np.flatnonzero(hypothesis.token_ids == NEWLINE_ID)
            token_ids = token_ids[: line_ends.max(initial=0)]
        return context.append_tokens(state, token_ids)

    def _generate_ending(self, state: GenerationState, phrase: Phrase) -> FinishedHypothesis | None:
        remaining_tokens = self._count_remaining_tokens(state)
        max_horizon = self._convert_words_to_tokens(_FINAL_HORIZON_WORDS)
        horizon = min(self._expected_length, max_horizon, remaining_tokens)
        for hypothesis in self._rank_insertions(state, phrase, horizon, is_last=True):
            length = len(hypothesis.token_ids)
            if self.context.token_table.is_terminator[hypothesis.token_ids[-1]]:
                length -= 1  # the terminator only confirmed that the text can end here
            if length <= remaining_tokens:
                return FinishedHypothesis(
                    token_ids=hypothesis.token_ids[:length],
                    probabilities=hypothesis.probabilities[:length],
                    finish_reason=FinishReason.ENDS_WITH,
                )
        return None

    def _rank_insertions(
        self,
        state: GenerationState,
        phrase: Phrase,
        horizon: float,
        reserved_tokens: int = 0,
        *,
        is_last: bool = False,
        constraints: Sequence[AnyConstraint] = (),
    ) -> list[FinishedHypothesis]:
        """Return continuations that end one token after a phrase, best first.

        Args:
            state: The sample to continue.
            phrase: The phrase to insert.
            horizon: The approximate number of tokens within which it starts.
            reserved_tokens: The part of the sample's token limit to leave unused.
            is_last: Whether the token after the phrase must end a line or a sentence.
            constraints: Additional constraints.
        """
        context = self.context
        horizon = max(1, min(horizon, self._convert_words_to_tokens(_MAX_HORIZON_WORDS)))
        remaining_tokens = self._count_remaining_tokens(state)
        available_tokens = remaining_tokens - reserved_tokens
        if is_last:
            available_tokens += 1  # for the terminator, which is removed later
        needed_tokens = int(2 * horizon) + phrase.min_token_count + _EXTRA_CANDIDATE_TOKENS
        max_new_tokens = min(available_tokens, needed_tokens)
        if max_new_tokens <= 0:
            return []

        phrasal_constraint = PhrasalConstraint(
            context.token_table,
            phrase.variants,
            context.rng,
            horizon,
            is_last=is_last,
            stop_after_phrase=True,
        )
        candidate_count = _LIST_ITEM_CANDIDATE_COUNT if context.is_list_item else _CANDIDATE_COUNT
        candidate_count = math.ceil(candidate_count * context.config.effort)
        candidates = sample_candidates(
            context, state, [*constraints, phrasal_constraint], candidate_count, max_new_tokens
        )
        if max_new_tokens < remaining_tokens:  # reaching this search's limit is not a real ending
            candidates = [
                candidate
                for candidate in candidates
                if candidate.finish_reason != FinishReason.LENGTH
            ]
        return sorted(
            candidates, key=lambda candidate: self._draw_score(candidate, phrase), reverse=True
        )

    def _draw_score(self, candidate: FinishedHypothesis, phrase: Phrase) -> float:
        """Return a Gumbel-perturbed log-probability, so that sorting by it is sampling."""
        config = self.context.config
        temperature = _GREEDY_RANKING_TEMPERATURE if config.is_greedy else config.temperature
        probabilities = candidate.probabilities[-phrase.min_token_count - 1 :]
        log_probability = np.log(probabilities + MIN_PROBABILITY).sum()
        return float(log_probability + temperature * self.context.rng.gumbel())

    def _count_remaining_tokens(self, state: GenerationState) -> int:
        return self.context.max_new_tokens - len(state.token_ids)

    def _convert_words_to_tokens(self, word_count: int) -> float:
        return word_count * self.context.profile.tokens_per_100_words / 100
