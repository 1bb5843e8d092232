"""The options of a generation request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from textgen.data.labels import Label
from textgen.errors import ParameterError, validate_range
from textgen.messages import Message
from textgen.options import OptionGroup, Options, get_option_specs, option

MAX_LENGTH = 1_000_000
MAX_SAMPLE_COUNT = 1_000_000
MIN_EFFORT = 0.1
FORM_NAMES = ("ballad", "sonnet", "haiku", "limerick", "couplets", "free")
FORM_OPTIONS = ("form", "rhyme", "syllables", "acrostic")
PHRASE_OPTIONS = ("include", "ends_with")
LINE_BREAK_BAN = r"ban=\n"  # a key of `GenerationConfig.active_options`
_GREEDY_VALUES = {"temperature": 0, "top_k": 1}
# Pairs of options that contradict each other under every strategy.
_EXCLUSIVE_OPTIONS = (
    ("allow_copies", "copy_length"),
    *(("sentences", name) for name in FORM_OPTIONS),
)
_MAX_FORM_LINES = 200
_MAX_LINE_SYLLABLES = 40
_SYLLABLE_COUNTS_PATTERN = r"\s*\d{1,9}(?:[\s,-]+\d{1,9})*\s*"


@dataclass(frozen=True, kw_only=True)
class GenerationConfig(Options):
    """How to generate text. Each field's help describes it. None selects the model's default."""

    length: int | None = option(
        None,
        "Number of tokens to generate. [default: about 100 words]",
        bounds=(1, MAX_LENGTH),
        metavar="N",
        group=OptionGroup.LENGTH,
    )
    temperature: float = option(
        0.9,
        "Sampling temperature. Higher is more random; 0 is greedy.",
        bounds=(0, 100),
        metavar="X",
        group=OptionGroup.SAMPLING,
    )
    top_k: int | None = option(
        None,
        "Sample from the N most probable tokens.",
        bounds=(1, 10_000_000),
        metavar="N",
        group=OptionGroup.SAMPLING,
    )
    top_p: float = option(
        1.0,
        "Sample from the most probable tokens whose probabilities sum to X.",
        bounds=(0, 1),
        metavar="X",
        group=OptionGroup.SAMPLING,
    )
    min_p: float = option(
        0.01,
        "Drop tokens whose probability is below X times that of the most probable token.",
        bounds=(0, 1),
        metavar="X",
        group=OptionGroup.SAMPLING,
    )
    familiarity: float = option(
        1.0,
        "Strength of the bias towards the training text's n-grams; 0 disables it.",
        bounds=(0, 3),
        metavar="X",
        group=OptionGroup.SAMPLING,
    )
    beam: int | None = option(
        None,
        "Use beam search of width N instead of sampling.",
        bounds=(1, 256),
        metavar="N",
        group=OptionGroup.SAMPLING,
    )
    plain: bool = option(
        False,
        "Sample token by token, with no search. Much faster, with lower quality.",
        group=OptionGroup.SAMPLING,
    )
    effort: float = option(
        1.0,
        "Multiply the number of candidates for each line or sentence by N.",
        bounds=(MIN_EFFORT, 100),
        metavar="N",
        group=OptionGroup.SAMPLING,
    )
    random_seed: int | None = option(
        None,
        "Seed that makes the output reproducible.",
        bounds=(0, 2**63 - 1),
        metavar="N",
        group=OptionGroup.SAMPLING,
    )
    label: Label | None = option(
        None, "Generate in the style of this label.", metavar="L", group=OptionGroup.CONTENT
    )
    about: str | None = option(
        None, "Keep the text to this subject.", metavar="SUBJECT", group=OptionGroup.CONTENT
    )
    suffix: str | None = option(
        None,
        "Fill the gap between the prompt and this text, which follows it.",
        metavar="TEXT",
        group=OptionGroup.CONTENT,
    )
    allow_copies: bool = option(
        False, "Allow samples to copy the training text.", group=OptionGroup.REPETITION
    )
    copy_length: int | None = option(
        None,
        "Number of consecutive words (or characters) that count as a copy.",
        metavar="N",
        group=OptionGroup.REPETITION,
    )
    no_repeat: int | None = option(
        None,
        "Never repeat N consecutive words (or characters); 0 allows repeats.",
        bounds=(0, 1000),
        metavar="N",
        group=OptionGroup.REPETITION,
    )
    repetition_penalty: float | None = option(
        None,
        "Divide the probability of a recently used word by X.",
        bounds=(1, 20),
        metavar="X",
        group=OptionGroup.REPETITION,
    )
    include: Sequence[str] = option(
        (), "A word that the text must contain.", metavar="WORD", group=OptionGroup.CONTENT
    )
    ban: Sequence[str] = option(
        (), "A word that the text must not contain.", metavar="WORD", group=OptionGroup.CONTENT
    )
    ends_with: str | None = option(
        None, "End with this word.", metavar="WORD", group=OptionGroup.CONTENT
    )
    stop: Sequence[str] = option(
        (), "Stop after this text.", metavar="TEXT", group=OptionGroup.LENGTH
    )
    num_lines: int | None = option(
        None, "Generate N lines.", bounds=(1, 10_000), metavar="N", group=OptionGroup.LENGTH
    )
    sentences: int | None = option(
        None, "Generate N sentences.", bounds=(1, 10_000), metavar="N", group=OptionGroup.LENGTH
    )
    min_chars: int | None = option(
        None,
        "At least N characters, including the prompt.",
        bounds=(1, MAX_LENGTH),
        metavar="N",
        group=OptionGroup.LENGTH,
    )
    max_chars: int | None = option(
        None,
        "At most N characters, including the prompt.",
        bounds=(1, MAX_LENGTH),
        metavar="N",
        group=OptionGroup.LENGTH,
    )
    form: str | None = option(
        None,
        "A verse form. [default: the training text's]",
        choices=FORM_NAMES,
        group=OptionGroup.FORM,
    )
    rhyme: str | None = option(
        None,
        'A rhyme scheme, such as AABB, or "ABAB CDCD" for two stanzas.',
        metavar="SCHEME",
        group=OptionGroup.FORM,
    )
    syllables: Sequence[int] | str | int = option(
        (),
        "Syllable counts for the lines in turn, such as 8,6.",
        metavar="COUNTS",
        group=OptionGroup.FORM,
    )
    acrostic: str | None = option(
        None,
        "Spell this word with the first letters of the lines.",
        metavar="WORD",
        group=OptionGroup.FORM,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._normalize_phrases("include", blank_characters=None)
        self._normalize_phrases("ban", blank_characters=" ")  # a line break can be banned
        self._normalize_phrases("stop", blank_characters="")
        object.__setattr__(self, "suffix", self.suffix or None)
        self._validate_not_blank("ends_with")
        self._validate_not_blank("about")
        self._validate_line_letters("rhyme", example='"ABAB CDCD"')
        self._validate_line_letters("acrostic", example="SEA")
        self._validate_syllables()
        self._validate_combination()

    @property
    def active_options(self) -> list[str]:
        """The names of the options that ask for something other than the default.

        A value that only some strategies can honour follows its name, as in "temperature=0".
        """
        options = []
        for name, spec in get_option_specs(GenerationConfig).items():
            value = getattr(self, name)
            if name in _GREEDY_VALUES and value == _GREEDY_VALUES[name]:
                options.append(f"{name}={_GREEDY_VALUES[name]}")
            elif name == "ban" and any(phrase.isspace() for phrase in value):
                options.append(LINE_BREAK_BAN)
            elif name in FORM_OPTIONS:
                options += [name] * self._requests_form_by(name)
            elif value != spec.default:
                options.append(name)
        return options

    @property
    def is_greedy(self) -> bool:
        """Whether tokens are selected deterministically."""
        return bool(self.beam) or not self.temperature or self.top_k == 1

    @property
    def has_required_phrases(self) -> bool:
        """Whether `include` or `ends_with` is set."""
        return bool(self.include or self.ends_with)

    @property
    def requests_form(self) -> bool:
        """Whether a verse form is requested explicitly, instead of the training text's."""
        return self.form_option is not None

    @property
    def form_option(self) -> str | None:
        """The name of the first option that requests a verse form, if any does."""
        return next(filter(self._requests_form_by, FORM_OPTIONS), None)

    @property
    def syllable_counts(self) -> list[int]:
        """`syllables`, parsed into a list."""
        if isinstance(self.syllables, str | int):
            return [int(digits) for digits in re.findall(r"\d+", str(self.syllables))]
        return list(self.syllables)

    def _requests_form_by(self, parameter: str) -> bool:
        value = getattr(self, parameter)
        return bool(value) and (parameter, value) != ("form", "free")

    def _validate_combination(self) -> None:
        options = self.active_options
        for first, second in _EXCLUSIVE_OPTIONS:
            if first in options and second in options:
                raise build_conflict_error(self, first, second)
        if self.min_chars and self.max_chars and self.max_chars < self.min_chars:
            reason = f"{self.max_chars:,} is less than {self.min_chars:,}"
            raise build_conflict_error(self, "max_chars", "min_chars", reason)
        if self.requests_form and (self.num_lines or 0) > _MAX_FORM_LINES:
            message = Message(
                "With `{form_option}`, `num_lines` must be at most {max_lines}, not {count:,}.",
                form_option=self.form_option,
                max_lines=_MAX_FORM_LINES,
                count=self.num_lines,
            )
            raise ParameterError(message, "num_lines", self.num_lines)

    def _normalize_phrases(self, parameter: str, blank_characters: str | None) -> None:
        """Convert a field to a tuple of strings. `blank_characters` is as for `str.strip`."""
        value = getattr(self, parameter)
        phrases = (value,) if isinstance(value, str) else tuple(value)
        if not all(phrase.strip(blank_characters) for phrase in phrases):
            message = Message("`{parameter}` cannot be empty.", parameter=parameter)
            raise ParameterError(message, parameter, value)
        object.__setattr__(self, parameter, phrases)

    def _validate_not_blank(self, parameter: str) -> None:
        value = getattr(self, parameter)
        if value is not None and not value.strip():
            message = Message("`{parameter}` cannot be empty.", parameter=parameter)
            raise ParameterError(message, parameter, value)

    def _validate_line_letters(self, parameter: str, example: str) -> None:
        value = getattr(self, parameter)
        if value is None:
            return
        letters = "".join(value.split())
        if not letters.isalpha() or len(value) > _MAX_FORM_LINES:
            message = Message(
                "`{parameter}` must be up to {max_lines} letters, one per line, with a space "
                "between stanzas, such as {example}, not {value!r:.60}.",
                parameter=parameter,
                max_lines=_MAX_FORM_LINES,
                example=example,
                value=value,
            )
            raise ParameterError(message, parameter, value)

    def _validate_syllables(self) -> None:
        value = self.syllables
        if isinstance(value, str | int) and not re.fullmatch(_SYLLABLE_COUNTS_PATTERN, str(value)):
            message = Message(
                "`syllables` must be a count for each line, such as 8,6, not {value!r}.",
                value=value,
            )
            raise ParameterError(message, "syllables", value)
        counts = self.syllable_counts
        if len(counts) > _MAX_FORM_LINES:
            message = Message(
                "`syllables` must have at most {max_lines} counts, not {count}.",
                max_lines=_MAX_FORM_LINES,
                count=len(counts),
            )
            raise ParameterError(message, "syllables", value)
        for count in counts:
            validate_range("syllables", count, 1, _MAX_LINE_SYLLABLES)


def build_conflict_error(
    config: GenerationConfig, first: str, second: str, reason: str = ""
) -> ParameterError:
    """Return the error for two options that cannot both be honoured.

    Args:
        config: The request's options.
        first: One of `config.active_options`. It becomes the error's `parameter`.
        second: Another.
        reason: Why they conflict, as a clause, if their names do not show it.
    """
    message = Message(
        "`{first}` and `{second}` conflict{reason}. {advice} one of them.",
        first=first,
        second=second,
        reason=f": {reason}" if reason else "",
        advice="Change" if reason else "Remove",
    )
    parameter = first.partition("=")[0]
    return ParameterError(message, parameter, getattr(config, parameter))


Sampling = GenerationConfig  # the public name: `textgen.Sampling`
