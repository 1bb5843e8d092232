"""Autocomplete for an editor: short continuations, or the rest of the line."""

import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

from textgen.errors import ParameterError
from textgen.generation.config import MIN_EFFORT, GenerationConfig
from textgen.generation.constraints.banned_phrases import compile_phrase_pattern, fold_text
from textgen.generation.constraints.base import AnyConstraint
from textgen.generation.constraints.prefix import PrefixConstraint
from textgen.generation.hypotheses import FinishedHypothesis, GenerationState
from textgen.generation.profile import CorpusProfile
from textgen.generation.stopping import WordCountCriterion
from textgen.generation.strategies.candidates import sample_candidates
from textgen.generation.token_table import TokenTable
from textgen.messages import Message
from textgen.models.language_model import LanguageModel
from textgen.options import validate_arguments
from textgen.text.patterns import WORD_CHARACTER_PATTERN

# The options that apply to a whole sample, and so not to suggestions.
SAMPLE_OPTIONS = (
    "length",
    "num_lines",
    "sentences",
    "stop",
    "min_chars",
    "max_chars",
    "beam",
    "suffix",
)
_SHORT_SUGGESTION_WORDS = 3
_MIN_CONTEXT_CHARACTERS = 200
_MAX_CONTEXT_CHARACTERS = 800  # more would add noticeable latency to each keystroke
_STANZA_BREAK = "\n\n"
# A word of at most 30 characters at the end of a text.
_LAST_WORD_PATTERN = rf"(?<!{WORD_CHARACTER_PATTERN}){WORD_CHARACTER_PATTERN}{{1,30}}\Z"


class Suggestion(NamedTuple):
    """A continuation, and the model's probability of all its tokens."""

    text: str
    probability: float


@validate_arguments(GenerationConfig)
def suggest(model: LanguageModel, text: str, count: int = 5, **options: Any) -> list[Suggestion]:
    """Return distinct continuations in order of decreasing probability.

    Each completes a partially typed word. If the model or `options` has a form, about a third of
    them complete the line. If `options` requires phrases, all of them do.

    Args:
        model: The generator.
        text: The text before the cursor.
        count: The maximum number of suggestions.
        **options: The fields of `textgen.Sampling`, other than `SAMPLE_OPTIONS`.
    """
    config = GenerationConfig(**options)
    _validate_options(config)
    config = replace(config, include=_find_missing_phrases(config, model.profile, text))
    token_table = model.token_table
    context_text = _truncate_context(text.rpartition("\n")[2] if model.profile.is_list else text)
    partial_word = _get_partial_word(token_table, context_text)
    prompt = context_text.removesuffix(partial_word)
    generator = model.create_generator(prompt, config)
    if generator.strategy.uses_effort:
        effort = max(MIN_EFFORT, model.suggestion_effort * config.effort)
        generator = model.create_generator(prompt, replace(config, effort=effort))
    label_index = generator.context.sample_label_index()
    constraints: list[AnyConstraint] = []
    if partial_word:
        constraints.append(PrefixConstraint(token_table, partial_word))

    state = generator.context.create_state(label_index)
    proposals = generator.strategy.propose_continuations(label_index, constraints)
    suggestions = _decode_suggestions(
        token_table, proposals.state, proposals.hypotheses, context_text
    )
    if not config.has_required_phrases:
        short_hypotheses = sample_candidates(
            generator.context,
            state,
            [*constraints, WordCountCriterion(token_table, _SHORT_SUGGESTION_WORDS)],
            candidate_count=model.candidates_per_suggestion * count,
            max_new_tokens=model.profile.tokens_per_100_words // 8,  # about a dozen words
        )
        suggestions = suggestions[: (count + 1) // 3]
        suggestions += _decode_suggestions(token_table, state, short_hypotheses, context_text)

    # Truncate before sorting. Keeping the most likely ones would cancel the effect of temperature.
    suggestion_by_text = {suggestion.text: suggestion for suggestion in suggestions}
    selected = list(suggestion_by_text.values())[:count]
    return sorted(selected, key=lambda suggestion: -suggestion.probability)


def _validate_options(config: GenerationConfig) -> None:
    for name in config.active_options:
        if name in SAMPLE_OPTIONS:
            message = Message("`{name}` applies to a whole sample, not to suggestions.", name=name)
            raise ParameterError(message, name, getattr(config, name))


def _find_missing_phrases(config: GenerationConfig, profile: CorpusProfile, text: str) -> list[str]:
    """Return the phrases of `config.include` that `text` does not contain yet."""
    folded_text = fold_text(text)
    return [
        phrase
        for phrase in config.include
        if not compile_phrase_pattern([phrase], profile).search(folded_text)
    ]


def _truncate_context(text: str) -> str:
    """Return the end of `text`, if possible from a stanza break, which gives the line number."""
    break_index = text.rfind(_STANZA_BREAK, 0, max(0, len(text) - _MIN_CONTEXT_CHARACTERS))
    if break_index >= 0 and len(text) - break_index < _MAX_CONTEXT_CHARACTERS:
        return text[break_index + len(_STANZA_BREAK) :]
    return text[-_MAX_CONTEXT_CHARACTERS:]


def _get_partial_word(token_table: TokenTable, text: str) -> str:
    """Return the letters at the end of `text` if they can be part of a longer token, or else ""."""
    level = token_table.profile.level
    match = re.search(_LAST_WORD_PATTERN, text)
    if match is None or level == "char":
        return ""
    word = match[0]
    if level == "subword":
        return word if token_table.encode_exactly(word) else ""
    prefix = word.lower()
    tokens = (token.lstrip().lower() for token in token_table.token_texts)
    has_completion = any(token.startswith(prefix) and token != prefix for token in tokens)
    return word if has_completion else ""


def _decode_suggestions(
    token_table: TokenTable,
    state: GenerationState,
    hypotheses: list[FinishedHypothesis],
    context_text: str,
) -> list[Suggestion]:
    """Decode `hypotheses`, which continue `state`, and keep what each adds to `context_text`."""
    suggestions = []
    for hypothesis in hypotheses:
        full_text = state.text.text + token_table.decode(hypothesis.token_ids.tolist(), state.text)
        if continuation := full_text[len(context_text) :]:
            suggestions.append(Suggestion(continuation, math.exp(hypothesis.log_probability)))
    return suggestions
