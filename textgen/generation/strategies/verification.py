"""Checking a finished sample against the options that a strategy cannot guarantee in advance.

Whether two lines reach `min_chars`, or a sonnet fits in `max_chars`, depends on the text. Such a
request is attempted, and it is refused if no attempt satisfies both options.
"""

import re
from typing import TYPE_CHECKING

from textgen.generation.config import FORM_OPTIONS, LINE_BREAK_BAN, PHRASE_OPTIONS
from textgen.generation.constraints.base import FinishReason
from textgen.generation.context import GenerationContext
from textgen.generation.output import Sample
from textgen.generation.stopping import count_sentences
from textgen.generation.strategies.base import UnmetOptionError
from textgen.messages import Message

if TYPE_CHECKING:
    from textgen.generation.strategies.required_phrases import RequiredPhrases

_TRUNCATING_REASONS = (FinishReason.LENGTH, FinishReason.STUCK)
# The options that can end a sample, or keep it from ending, in the order in which they are blamed.
_LIMITING_OPTIONS = (
    "length",
    "max_chars",
    "stop",
    "num_lines",
    "sentences",
    *FORM_OPTIONS,
    "suffix",
    "ban",
    LINE_BREAK_BAN,
    *PHRASE_OPTIONS,
    "min_chars",
    "beam",
    "temperature=0",
    "top_k=1",
)
_OPTIONS_BY_FINISH_REASON: dict[str, tuple[str, ...]] = {
    FinishReason.STOP: ("stop",),
    FinishReason.LINES: ("num_lines",),
    FinishReason.SENTENCES: ("sentences",),
    FinishReason.FORM: FORM_OPTIONS,
    FinishReason.SUFFIX: ("suffix",),
}


class SampleVerifier:
    """Finds an option of the request `context` that a sample does not satisfy.

    A sample is given without the request's `suffix`.

    Attributes:
        allows_truncation: Whether a sample that `length` cuts short is accepted, for a caller that
            reports the truncation.
    """

    def __init__(self, context: GenerationContext) -> None:
        self.allows_truncation = False
        self._context = context
        self._config = context.config
        self._phrases: RequiredPhrases | None = None
        if self._config.has_required_phrases:
            from textgen.generation.strategies import required_phrases

            self._phrases = required_phrases.RequiredPhrases(context)

    @property
    def expects_retries(self) -> bool:
        """Whether a sample may well be discarded, so that none can be shown before it ends."""
        config = self._config
        if config.min_chars or config.has_required_phrases or config.requests_form or config.suffix:
            return True
        if self._context.reply and (config.max_chars or config.num_lines or config.sentences):
            return True  # the turn can end at another point
        has_limit = config.max_chars or (config.length and not self.allows_truncation)
        return bool(has_limit and (config.num_lines or config.sentences))

    def verify_sample(self, sample: Sample) -> None:
        """Raise the result of `build_error` if `sample` does not satisfy an option."""
        if parameter := self._find_unmet_option(sample):
            raise self.build_error(parameter, sample)

    def build_error(self, parameter: str, sample: Sample | None = None) -> UnmetOptionError:
        """Return an error that names the unmet `parameter`, and the option that ended `sample`."""
        suspects = [*self._list_ending_options(sample), *_LIMITING_OPTIONS]
        active_options = self._config.active_options
        causes = [name for name in suspects if name != parameter and name in active_options]
        if causes:
            message = Message(
                "No sample satisfied both `{parameter}` and `{cause}`. Relax one of them.",
                parameter=parameter,
                cause=causes[0],
            )
        else:
            message = Message(
                "No sample satisfied `{parameter}`. Relax it, or train on more text.",
                parameter=parameter,
            )
        return UnmetOptionError(message, parameter, getattr(self._config, parameter))

    def _find_unmet_option(self, sample: Sample) -> str | None:
        config = self._config
        continuation = sample.text[len(self._context.prompt.text) :]
        character_count = len(sample.text) + len(config.suffix or "")
        if config.max_chars and character_count > config.max_chars:
            return "max_chars"
        if config.length and sample.tokens > config.length:
            return "length"
        if any(stop in continuation[:-1] for stop in config.stop):
            return "stop"
        if self._phrases and (parameter := self._phrases.find_unmet_option(sample.text)):
            return parameter
        if config.min_chars and character_count < config.min_chars:
            return "min_chars"
        if self.allows_truncation and self._is_cut_by_length(sample):
            return None
        return self._find_unmet_structure(sample, continuation)

    def _find_unmet_structure(self, sample: Sample, continuation: str) -> str | None:
        """Return the form or count option whose text `sample` does not complete, if any."""
        config = self._config
        context = self._context
        structure_option = "suffix" if config.suffix else config.form_option
        if sample.ended == FinishReason.STOP:  # `stop` may end a count early
            return structure_option
        is_truncated = sample.ended in _TRUNCATING_REASONS
        if is_truncated and structure_option:
            return structure_option
        if config.sentences:
            sentence_count = count_sentences(context.token_table, context.prompt.text, continuation)
            if is_truncated or sentence_count != config.sentences:
                return "sentences"
        if config.num_lines and not context.is_list_item:
            line_counts = self._list_line_counts(continuation)
            if is_truncated or config.num_lines not in line_counts:
                return "num_lines"
        return None

    def _list_line_counts(self, continuation: str) -> list[int]:
        """Count the non-blank lines, with and without a prompt line that only gets its break."""
        line_count = len(re.findall(r"\S.*", continuation))
        prompt_line = self._context.prompt.text.rpartition("\n")[2]
        if prompt_line.strip() and continuation.startswith("\n"):
            return [line_count, line_count + 1]
        return [line_count]

    def _is_cut_by_length(self, sample: Sample) -> bool:
        return sample.ended == FinishReason.LENGTH and sample.tokens == self._config.length

    def _list_ending_options(self, sample: Sample | None) -> tuple[str, ...]:
        """Return the options that can have ended `sample`."""
        if sample is None:
            return ()
        if sample.ended == FinishReason.LENGTH:
            return ("length",) if self._is_cut_by_length(sample) else ("max_chars",)
        return _OPTIONS_BY_FINISH_REASON.get(sample.ended, ())
