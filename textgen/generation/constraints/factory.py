"""Building the constraints that a `GenerationConfig` asks for."""

from textgen.errors import ParameterError, validate_range
from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.base import AnyConstraint
from textgen.generation.constraints.ngrams import NoRepeatNGramConstraint, TrainingOverlapConstraint
from textgen.generation.constraints.non_empty import NonEmptyConstraint
from textgen.generation.constraints.repetition_penalty import RepetitionPenaltyProcessor
from textgen.generation.constraints.word_overlap import WordOverlapConstraint
from textgen.generation.resources import GenerationResources
from textgen.messages import Message

_MAX_COPY_LENGTH = 10_000
_NOVEL_SPAN_WORDS = 5


def build_constraints(
    resources: GenerationResources, config: GenerationConfig
) -> list[AnyConstraint]:
    """Return the constraints of `config` that apply to every token, with `resources`' defaults."""
    table = resources.token_table
    profile = table.profile
    no_repeat = profile.default_no_repeat if config.no_repeat is None else config.no_repeat
    penalty = (
        config.repetition_penalty
        or resources.settings.repetition_penalty
        or profile.default_repetition_penalty
    )
    constraints: list[AnyConstraint] = [
        NonEmptyConstraint(table, limit_non_words=no_repeat > 0 and profile.is_word_level),
        *_build_overlap_constraints(resources, config),
    ]
    if no_repeat:
        constraints.append(NoRepeatNGramConstraint(table, no_repeat))
    if penalty > 1:
        constraints.append(RepetitionPenaltyProcessor(table, penalty))
    if config.ban:
        # Imported late, because compiling its patterns adds 1 ms to start-up.
        from textgen.generation.constraints.banned_phrases import BannedPhrasesConstraint

        constraints.append(BannedPhrasesConstraint(table, config.ban))
    return constraints


def build_novelty_constraints(
    resources: GenerationResources, config: GenerationConfig
) -> list[AnyConstraint]:
    """Return constraints against any five consecutive words of `resources`' training text.

    They are stricter than the copy guard, so a search may drop them at a dead end. There are none
    if `config` sets its own limit on copies, or if the script does not separate words.
    """
    table = resources.token_table
    bloom_filter = resources.bloom_filter
    if bloom_filter is None or config.allow_copies or config.copy_length:
        return []
    if table.profile.is_word_level:
        return [TrainingOverlapConstraint(table, bloom_filter, _NOVEL_SPAN_WORDS)]
    if len(bloom_filter.word_bits):
        return [WordOverlapConstraint(table, bloom_filter, _NOVEL_SPAN_WORDS)]
    return []


def _build_overlap_constraints(
    resources: GenerationResources, config: GenerationConfig
) -> list[AnyConstraint]:
    table = resources.token_table
    profile = table.profile
    validate_range(
        "copy_length", config.copy_length, profile.bloom_ngram_size + 1, _MAX_COPY_LENGTH
    )
    bloom_filter = resources.bloom_filter
    if bloom_filter is None and config.copy_length:
        message = Message(
            "`copy_length` needs the hashes of the training text, which an exported or textbook "
            "model does not have. Omit it, or use the model in the run directory."
        )
        raise ParameterError(message, "copy_length", config.copy_length)
    if bloom_filter is None or config.allow_copies:
        return []
    copy_length = config.copy_length or profile.default_copy_length
    constraints: list[AnyConstraint] = [TrainingOverlapConstraint(table, bloom_filter, copy_length)]
    has_word_hashes = len(bloom_filter.word_bits) or len(bloom_filter.short_line_hashes)
    if has_word_hashes and copy_length <= profile.default_copy_length:
        constraints.append(WordOverlapConstraint(table, bloom_filter))
    return constraints
