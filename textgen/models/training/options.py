"""The options of `textgen.train`."""

from dataclasses import dataclass, replace

from textgen.data.in_memory import DataArgument
from textgen.data.options import LoadOptions
from textgen.errors import ParameterError
from textgen.messages import Message
from textgen.nn.cells import CELL_TYPES
from textgen.options import OptionGroup, option
from textgen.text.files import PathLike
from textgen.text.tokenizers import TOKEN_LEVELS
from textgen.training.options import RunOptions

PRESETS = ("textbook",)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(RunOptions):
    """The options for training a generator, in addition to those of any run."""

    level: str | None = option(
        None,
        "The token level. [default: word, unless the text has no words]",
        choices=TOKEN_LEVELS,
        group=OptionGroup.TOKENS,
    )
    base: PathLike | None = option(
        None,
        "Adapt a pretrained model: small, large, a Hugging Face repository or a directory.",
        metavar="MODEL",
        group=OptionGroup.MODEL,
    )
    lines: bool = option(
        False, "Treat each line as an independent item, such as a name.", group=OptionGroup.INPUT
    )
    pretokenized: bool = option(
        False, "Split on whitespace only, and do not clean the text.", group=OptionGroup.TOKENS
    )
    raw: bool = option(
        False,
        "Do not clean the text: keep markup, timestamps, licences and line wraps.",
        group=OptionGroup.INPUT,
    )
    keep_private: bool = option(
        False,
        "Do not mask e-mail addresses, phone and card numbers, and keys.",
        group=OptionGroup.INPUT,
    )
    no_labels: bool = option(
        False,
        "Ignore the labels of a table or of subdirectories, and learn a single style.",
        group=OptionGroup.INPUT,
    )
    valid: DataArgument | None = option(
        None,
        "Validate on this text, instead of on a held-out split.",
        metavar="FILE",
        group=OptionGroup.INPUT,
    )
    init: PathLike | None = option(
        None,
        "Fine-tune a copy of this model, by name or path.",
        metavar="MODEL",
        group=OptionGroup.MODEL,
    )
    preset: str | None = option(
        None,
        "The classic recipe: padded prefixes and one-hot labels.",
        choices=PRESETS,
        group=OptionGroup.MODEL,
    )
    forward_only: bool = option(False, "Omit the backward layer.", group=OptionGroup.NETWORK)
    cell: str | None = option(
        None, "The recurrent cell. [default: lstm]", choices=CELL_TYPES, group=OptionGroup.NETWORK
    )
    window: int | None = option(
        None,
        "The number of tokens that the backward layer reads. With the textbook preset, the "
        " longest prefix.",
        bounds=(1, 32),
        metavar="N",
        group=OptionGroup.NETWORK,
    )
    max_vocabulary: int = option(
        30_000,
        "Keep this many of the most frequent tokens.",
        bounds=(2, 1_000_000),
        metavar="N",
        group=OptionGroup.TOKENS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._validate_tokenization()
        if self.forward_only and (self.window or 1) > 1 and not (self.preset or self.resume):
            message = Message("`window` is for the layer that `forward_only` omits. Omit one.")
            raise ParameterError(message, "window", self.window)
        if self.no_labels and self.label_column:
            message = Message("`no_labels` and `label_column` contradict each other. Omit one.")
            raise ParameterError(message, "no_labels", self.no_labels)

    @property
    def load_options(self) -> LoadOptions:
        """The options for loading the training text."""
        return replace(
            super().load_options,
            raw=self.raw or self.pretokenized,
            keep_private=self.keep_private,
            no_labels=self.no_labels,
        )

    def _validate_tokenization(self) -> None:
        """Raise `ParameterError` if two options imply different tokenizers."""
        word_level_options = [name for name in ("pretokenized", "preset") if getattr(self, name)]
        if word_level_options and self.level not in (None, "word"):
            message = Message(
                "`{name}` uses word-level tokens. Omit `level={level}`.",
                name=word_level_options[0],
                level=self.level,
            )
            raise ParameterError(message, "level", self.level)
        if self.base is not None and (word_level_options or self.level not in (None, "subword")):
            name = "level" if self.level else word_level_options[-1]
            message = Message(
                "A base model has its own tokenizer. Omit `{name}` or `base`.", name=name
            )
            raise ParameterError(message, name, getattr(self, name))


def create_base_mismatch_error(options: TrainOptions) -> ParameterError:
    """Return the error for `options` whose `base` is not that of the model being continued."""
    message = Message(
        "`{name}` cannot add or change a model's base. Omit `base`.",
        name="resume" if options.resume else "init",
    )
    return ParameterError(message, "base", options.base)
