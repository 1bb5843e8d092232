"""Limits on the length of a sample and on the size of a batch."""

from textgen.errors import ParameterError
from textgen.generation.config import GenerationConfig
from textgen.generation.profile import CorpusProfile
from textgen.generation.resources import DecodingSettings
from textgen.messages import Message

_MAX_LINE_LENGTH_RATIO = 4  # relative to a typical line
_MIN_CHARACTERS_PER_WORD = 2  # including the space
# A batch is large enough to amortize each NumPy call, and its scores are small enough for memory.
_MIN_BATCH_SIZE = 64
_MAX_BATCH_SIZE = 512
_MAX_SCORE_COUNT = 2_000_000


def get_segment_count(config: GenerationConfig, is_list_item: bool) -> int | None:
    """Return the lines or sentences that `config` asks for, which is one if `is_list_item`."""
    return 1 if is_list_item else config.num_lines or config.sentences


def compute_max_new_tokens(
    config: GenerationConfig, profile: CorpusProfile, is_list_item: bool
) -> int:
    """Return the token limit of a sample. With a stopping criterion, it is only a safeguard.

    Args:
        config: The request's options.
        profile: The properties of the training text.
        is_list_item: Whether the sample is one item of a list.
    """
    if config.length:
        return config.length
    max_new_tokens = profile.tokens_per_100_words
    if segment_count := get_segment_count(config, is_list_item):
        max_line_tokens = _MAX_LINE_LENGTH_RATIO * profile.typical_line_tokens
        max_new_tokens = segment_count * max(max_new_tokens, max_line_tokens)
    min_token_characters = _MIN_CHARACTERS_PER_WORD if profile.is_word_level else 1
    return max(max_new_tokens, (config.min_chars or 0) // min_token_characters + 1)


def compute_batch_size(settings: DecodingSettings, vocab_size: int, max_new_tokens: int) -> int:
    """Return how many hypotheses of `max_new_tokens` to decode at once, within `settings`."""
    preferred_size = max(_MIN_BATCH_SIZE, min(_MAX_BATCH_SIZE, _MAX_SCORE_COUNT // vocab_size))
    return max(1, min(preferred_size, settings.max_batch_tokens // max_new_tokens))


def validate_beam_width(settings: DecodingSettings, beam: int | None, max_new_tokens: int) -> None:
    """Raise `ParameterError` if `beam * max_new_tokens` exceeds the limit in `settings`."""
    if beam and settings.max_beam_tokens and beam * max_new_tokens > settings.max_beam_tokens:
        message = Message(
            "`beam={beam}` with {max_new_tokens:,} tokens per hypothesis needs too much memory: "
            "this model allows {limit:,} tokens in total. Lower `beam` or `length`.",
            beam=beam,
            max_new_tokens=max_new_tokens,
            limit=settings.max_beam_tokens,
        )
        raise ParameterError(message, "beam", beam)
