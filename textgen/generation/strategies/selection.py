"""Choosing the decoding strategies for a request, by the options that each one honours."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from textgen.generation.config import (
    FORM_OPTIONS,
    LINE_BREAK_BAN,
    PHRASE_OPTIONS,
    GenerationConfig,
    build_conflict_error,
)
from textgen.generation.context import GenerationContext
from textgen.generation.strategies.base import DecodingStrategy, TokenLevelStrategy
from textgen.generation.strategies.beam_search import BeamSearchStrategy
from textgen.generation.strategies.sampling import SamplingStrategy

# Groups of the keys in `GenerationConfig.active_options`.
_CONTEXT_OPTIONS = frozenset(
    {
        "length",
        "familiarity",
        "random_seed",
        "label",
        "about",
        "allow_copies",
        "copy_length",
        "no_repeat",
        "repetition_penalty",
        "ban",
        "stop",
        "num_lines",
        "sentences",
        "min_chars",
        "max_chars",
    }
)
_SAMPLER_OPTIONS = frozenset({"temperature", "top_k", "top_p", "min_p"})
_TOKEN_LEVEL_OPTIONS = _CONTEXT_OPTIONS | {"plain", "temperature=0", LINE_BREAK_BAN}
_SAMPLING_OPTIONS = _TOKEN_LEVEL_OPTIONS | _SAMPLER_OPTIONS | {"top_k=1"}


class _StrategySpec(NamedTuple):
    """A strategy's declaration. It is not on the class, so that selection imports no search."""

    create: Callable[[GenerationContext], DecodingStrategy]
    honoured_options: frozenset[str]


def _create_token_strategy(context: GenerationContext) -> TokenLevelStrategy:
    return BeamSearchStrategy(context) if context.config.beam else SamplingStrategy(context)


def _create_phrase_strategy(context: GenerationContext) -> DecodingStrategy:
    from textgen.generation.strategies.phrase_constrained import PhraseConstrainedStrategy

    return PhraseConstrainedStrategy(context, _create_token_strategy(context))


def _create_segment_search(context: GenerationContext) -> DecodingStrategy:
    from textgen.generation.strategies.segment_search.strategy import SegmentSearchStrategy

    return SegmentSearchStrategy(context, _create_token_strategy(context))


_SAMPLING = _StrategySpec(SamplingStrategy, _SAMPLING_OPTIONS)
_BEAM_SEARCH = _StrategySpec(BeamSearchStrategy, _TOKEN_LEVEL_OPTIONS | {"beam"})
_PHRASE_INSERTION = _StrategySpec(
    _create_phrase_strategy, _SAMPLING_OPTIONS | {*PHRASE_OPTIONS, "beam", "effort"}
)
_SEGMENT_SEARCH = _StrategySpec(
    _create_segment_search,
    _CONTEXT_OPTIONS | _SAMPLER_OPTIONS | {*PHRASE_OPTIONS, *FORM_OPTIONS, "effort", "suffix"},
)


def select_strategies(context: GenerationContext) -> list[DecodingStrategy]:
    """Return the strategies that honour every active option of `context`, the preferred first.

    Raises:
        ParameterError: If there is none. It names two options that no strategy honours together.
    """
    config = context.config
    options = config.active_options
    specs = [_select_token_level_spec(config), _SEGMENT_SEARCH]
    eligible_specs = [spec for spec in specs if spec.honoured_options.issuperset(options)]
    if not eligible_specs:
        conflict = next(
            pair
            for pair in combinations(options, 2)
            if not any(spec.honoured_options.issuperset(pair) for spec in specs)
            and not _are_both_sampling_options(pair)
        )
        raise build_conflict_error(config, *conflict)
    # Unless it is the default, search is used only for an option that needs it.
    preferred_specs = eligible_specs[::-1] if _is_search_default(context) else eligible_specs[:1]
    return [spec.create(context) for spec in preferred_specs]


def _are_both_sampling_options(pair: tuple[str, str]) -> bool:
    """Return whether `pair` conflicts only because of a third option, such as `beam`."""
    return _SAMPLING.honoured_options.issuperset(pair)


def _select_token_level_spec(config: GenerationConfig) -> _StrategySpec:
    if config.has_required_phrases:
        return _PHRASE_INSERTION
    return _BEAM_SEARCH if config.beam else _SAMPLING


def _is_search_default(context: GenerationContext) -> bool:
    config = context.config
    has_unplanned_end = config.length or config.sentences or config.max_chars
    if config.ends_with and has_unplanned_end and not (config.num_lines or context.is_list_item):
        return False  # segment search must know in advance which segment is the last
    return context.resources.has_learned_form
