"""Generating text in a form, one line or sentence at a time.

Token-by-token sampling from a small model is incoherent. A search over the prefixes of one segment,
however, usually finds one that fits the form, is fluent and suits the text before it.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace

from textgen.errors import ParameterError
from textgen.generation.config import FORM_OPTIONS, PHRASE_OPTIONS
from textgen.generation.constraints.base import AnyConstraint, FinishReason
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import FinishedHypothesis, GenerationState
from textgen.generation.loop import run_to_completion
from textgen.generation.output import Sample, build_sample
from textgen.generation.stopping import StoppingCriteriaList
from textgen.generation.strategies.base import (
    DecodingStrategy,
    Proposals,
    TokenLevelStrategy,
    UnmetOptionError,
)
from textgen.generation.strategies.candidates import order_by_opening
from textgen.generation.strategies.required_phrases import RequiredPhrases
from textgen.generation.strategies.segment_search.decoder import SegmentDecoder, SegmentQuery
from textgen.generation.strategies.segment_search.diagnosis import diagnose_failure
from textgen.generation.strategies.segment_search.drafts import Draft, DraftSearch
from textgen.generation.strategies.segment_search.history import SegmentHistory
from textgen.generation.strategies.segment_search.planner import SegmentPlanner
from textgen.generation.strategies.segment_search.scoring.statistics import split_segment_words
from textgen.generation.strategies.segment_search.segments import SegmentSpec, split_last_stanza
from textgen.generation.verse.alignment import split_lines
from textgen.generation.verse.forms import NAMED_FORMS
from textgen.generation.verse.pronunciation import split_words
from textgen.messages import Message
from textgen.text.vocabulary import NEWLINE_ID

# The options that can cause a dead end.
_LINE_OPTIONS = (*FORM_OPTIONS, "suffix", *PHRASE_OPTIONS, "ban", "no_repeat", "copy_length")
_MAX_PRONOUNCED_LENGTH = 2000  # characters of the prompt, and of the suffix


class SegmentSearchStrategy(DecodingStrategy):
    """Plans the segments of a sample, then searches for each in turn.

    Args:
        context: The request.
        token_strategy: Completes a sample whose search fails, unless a form was requested.
    """

    uses_shards = True

    def __init__(self, context: GenerationContext, token_strategy: TokenLevelStrategy) -> None:
        super().__init__(context)
        self._token_strategy = token_strategy
        self._phrases = RequiredPhrases(context)
        config = context.config
        _validate_rhyme_support(context)
        lexicon = context.resources.get_lexicon()
        if config.requests_form or config.suffix or lexicon.form.stanzas:
            prompt = context.prompt.text[-_MAX_PRONOUNCED_LENGTH:]
            suffix = (config.suffix or "")[:_MAX_PRONOUNCED_LENGTH]
            request_texts = [prompt, suffix, *config.include, config.ends_with or ""]
            request_words = split_words(" ".join(request_texts))
            lexicon.pronunciations.load_words([*lexicon.form.word_counts, *request_words])
        self._planner = SegmentPlanner(context, lexicon.form, lexicon.pronunciations)
        self._decoder = SegmentDecoder(context, lexicon)
        self._search = DraftSearch(context, self._decoder, self._phrases)

    def generate_batch(self, max_count: int) -> list[Sample]:
        return [run_to_completion(self.stream_sample())]

    def stream_sample(self) -> Generator[str, None, Sample]:
        return self._generate_segments(self.context.sample_label_index())

    def propose_continuations(
        self, label_index: int | None, constraints: Sequence[AnyConstraint]
    ) -> Proposals:
        plan, history = self._plan_sample()
        state = self.context.create_state(label_index, with_stopping_criteria=False)
        query = self._search.build_query(Draft.create_final(state, history), plan[:1], index=0)
        batch = self.context.loop.add_constraints(query.state.batch, constraints, query.state.text)
        query = replace(query, state=query.state._replace(batch=batch))
        hypotheses = [candidate.hypothesis for candidate in self._search.find_candidates(query)]
        return Proposals(query.state, order_by_opening(self.context, query.state, hypotheses))

    def _generate_segments(self, label_index: int | None) -> Generator[str, None, Sample]:
        """Yield the text so far after each segment, and return the sample."""
        context = self.context
        # Candidates are whole segments, so stopping criteria apply only to the selected ones.
        state = context.create_state(label_index, with_stopping_criteria=False)
        stopping_criteria = StoppingCriteriaList(
            context.stopping_criteria, context.prompt, context.config.length
        )
        plan, history = self._plan_sample()
        last_complete_state = None
        for index, result in enumerate(self._search.iter_states(state, history, plan)):
            if isinstance(result, SegmentQuery):  # a dead end
                if context.config.requests_form or context.config.suffix:
                    raise self._build_dead_end_error(result)
                return self._complete_without_search(result.state, label_index)
            if index == 0:
                self._record_opening(result, plan[0])
            is_last = index == len(plan) - 1
            state = self._strip_ending(result, state, plan[-1]) if is_last else result
            stopped = stopping_criteria.find_stop(state)
            if stopped and not (is_last and self._is_complete_at_stop(stopped, state)):
                stopped = self._drop_truncated_part(stopped, last_complete_state)
                return build_sample(context, stopped, label_index)
            if self._can_end_after(plan[index]):
                last_complete_state = state
            yield state.text.text.rstrip("\n")
        sample = build_sample(context, state.to_hypothesis(self._get_finish_reason()), label_index)
        return replace(sample, text=sample.text + plan[-1].separator)

    def _build_dead_end_error(self, query: SegmentQuery) -> UnmetOptionError:
        """Return the diagnosis of `query`, with the options from which its requirements come."""
        error = diagnose_failure(self._decoder, query)
        active_options = self.context.config.active_options
        first_name, *other_names = (name for name in _LINE_OPTIONS if name in active_options)
        listing = Message("`{name}`", name=first_name)
        for name in other_names:
            listing = Message("{listing} and `{name}`", listing=listing, name=name)
        message = Message(
            "Cannot satisfy {listing}. {diagnosis}", listing=listing, diagnosis=error.message
        )
        return UnmetOptionError(message, first_name, getattr(self.context.config, first_name))

    def _plan_sample(self) -> tuple[list[SegmentSpec], SegmentHistory]:
        """Return the segments to generate, and a history of those that are in the prompt."""
        full_plan = self._planner.plan_segments()
        prompt_specs = [spec for spec in full_plan if spec.is_in_prompt]
        plan = full_plan[len(prompt_specs) :]
        *prompt_lines, partial_line = split_last_stanza(self.context.prompt.text, full_plan[0].kind)
        if len(prompt_specs) > len(prompt_lines):  # the poem began in an earlier stanza
            *prompt_lines, _ = (line.text for line in split_lines(self.context.prompt.text))
        if partial_line and plan[0].prefix.startswith("\n"):  # it lacks only its line break
            prompt_lines.append(partial_line)

        history = SegmentHistory()
        table = self.context.token_table
        if self._phrases.final:  # the last line's rhyme is known in advance
            history = history.add_rhyme_word(plan[-1], tuple(split_words(self._phrases.final.text)))
        line_words = [split_segment_words(line, table) for line in prompt_lines]
        for words in line_words:
            history = history.add_words(words)
        for spec, words in zip(reversed(prompt_specs), reversed(line_words), strict=False):
            history = history.add_rhyme_word(spec, words)
        return plan, history

    def _record_opening(self, state: GenerationState, spec: SegmentSpec) -> None:
        """Make later samples avoid the first words of `state`, whose one segment follows `spec`."""
        text = state.text.text[len(self.context.prompt.text) :].removeprefix(spec.prefix)
        self._decoder.statistics.record_opening(split_segment_words(text, self.context.token_table))

    def _strip_ending(
        self, state: GenerationState, previous_state: GenerationState, spec: SegmentSpec
    ) -> GenerationState:
        """Remove the last segment's line break or end token, and marks after a final phrase."""
        has_letters = self.context.token_table.has_letters
        length = len(state.token_ids) - (spec.end_token_id is not None)
        while length > len(previous_state.token_ids):
            last_id = state.token_ids[length - 1]
            if last_id != NEWLINE_ID and (has_letters[last_id] or not self._phrases.final):
                break
            length -= 1
        return state._replace(
            token_ids=state.token_ids[:length], probabilities=state.probabilities[:length]
        )

    def _is_complete_at_stop(self, stopped: FinishedHypothesis, state: GenerationState) -> bool:
        """Return whether a requested structure ends at `state` exactly where it was `stopped`."""
        config = self.context.config
        has_structure = (
            config.requests_form or config.suffix or config.num_lines or config.sentences
        )
        if not has_structure or len(stopped.token_ids) < len(state.token_ids):
            return False
        return stopped.stopping_criterion is None or stopped.finish_reason == FinishReason.STOP

    def _can_end_after(self, spec: SegmentSpec) -> bool:
        """Return whether the request allows a sample whose last segment is `spec`."""
        config = self.context.config
        if config.num_lines or config.sentences or config.suffix:
            return False
        return spec.can_end_sample or not config.requests_form

    def _drop_truncated_part(
        self, stopped: FinishedHypothesis, complete_state: GenerationState | None
    ) -> FinishedHypothesis:
        """If a limit cut the sample short, end it at the earlier `complete_state` instead."""
        config = self.context.config
        if complete_state is None or stopped.finish_reason != FinishReason.LENGTH:
            return stopped
        if stopped.stopping_criterion is None and not config.requests_form:
            return stopped  # without a form, `length` is exact
        if len(complete_state.text.text) <= (config.min_chars or 0):
            return stopped
        length = len(complete_state.token_ids)
        if complete_state.token_ids[-1] == NEWLINE_ID:
            length -= 1
        finish_reason = FinishReason.FORM if config.requests_form else FinishReason.LENGTH
        return complete_state.to_hypothesis(finish_reason, length)

    def _complete_without_search(self, state: GenerationState, label_index: int | None) -> Sample:
        context = self.context
        batch = context.loop.add_constraints(
            state.batch, context.stopping_criteria, context.prompt, state.token_ids
        )
        max_new_tokens = max(1, context.max_new_tokens - len(state.token_ids))
        remainder = self._token_strategy.continue_hypothesis(batch, max_new_tokens)
        return build_sample(context, remainder, label_index, state)

    def _get_finish_reason(self) -> FinishReason:
        """Return the finish reason of a sample that has all its planned segments."""
        if self.context.config.suffix:
            return FinishReason.SUFFIX
        if self._phrases.final:
            return FinishReason.ENDS_WITH
        if self.context.is_list_item:
            return FinishReason.ITEM
        if self.context.config.num_lines:
            return FinishReason.LINES
        if self.context.config.sentences:
            return FinishReason.SENTENCES
        return FinishReason.FORM


def _validate_rhyme_support(context: GenerationContext) -> None:
    """Raise `ParameterError` if `context` requests rhymes in a script that does not spell them."""
    config = context.config
    named_pattern = NAMED_FORMS.get(config.form or "")
    scheme = "".join(config.rhyme.upper().split()) if config.rhyme else ""
    if named_pattern and not scheme:
        scheme = named_pattern.full_scheme
    if len(set(scheme)) < len(scheme) and not context.profile.has_word_spaces:
        parameter = "rhyme" if config.rhyme else "form"
        value = getattr(config, parameter)
        message = Message(
            "`{parameter}={value!r}` needs rhymes, but textgen has no pronunciations for a script "
            "without spaces, such as Chinese. Remove it, or use `syllables`.",
            parameter=parameter,
            value=value,
        )
        raise ParameterError(message, parameter, value)
