"""The options for training a classifier."""

from dataclasses import dataclass, replace
from typing import Any

from textgen.data.options import LoadOptions
from textgen.errors import ParameterError
from textgen.messages import Message
from textgen.options import OptionGroup, get_option_specs, option
from textgen.text.files import PathLike
from textgen.text.standardiser import Standardiser
from textgen.text.tokenizers import TOKEN_LEVELS
from textgen.training.options import RunOptions

RECURRENT_ARCHITECTURES = ("rnn", "lstm", "gru", "bilstm")
NEURAL_ARCHITECTURES = ("dense", "pool", *RECURRENT_ARCHITECTURES, "conv")
ARCHITECTURES = ("linear", "nb", *NEURAL_ARCHITECTURES, "encoder")
ZERO_SHOT_ARCH = "zero-shot"  # the `arch` of a classifier that is not trained
# With ridge regression on its embeddings alone, it was more accurate than all-MiniLM-L6-v2 on each
# of six datasets, by 0.7 to 11.9 points.
DEFAULT_ENCODER = "intfloat/e5-small-v2"

_NEURAL_OPTIONS = (
    "epochs",
    "time",
    "units",
    "embedding_size",
    "dropout",
    "batch_size",
    "learning_rate",
    "optimizer",
    "device",
    "precision",
    "tensorboard",
    "max_length",
    "max_vocabulary",
    "embeddings",
    "train_embeddings",
)
# An option that is not listed applies to every architecture.
_ARCHITECTURES_BY_OPTION = dict.fromkeys(_NEURAL_OPTIONS, NEURAL_ARCHITECTURES) | {
    "layers": RECURRENT_ARCHITECTURES,
    "encoder": ("encoder",),
}
_STANDARDISER_SPECS = get_option_specs(Standardiser)


def select_applicable_options(options: dict[str, Any], arch: str) -> dict[str, Any]:
    """Return those of the keyword arguments `options` that apply to the architecture `arch`."""
    return {
        name: value
        for name, value in options.items()
        if arch in _ARCHITECTURES_BY_OPTION.get(name, ARCHITECTURES)
    }


def _copy_standardiser_option(name: str, default: Any = None) -> Any:
    spec = _STANDARDISER_SPECS[name]
    default = spec.default if default is None else default
    return option(default, spec.help, metavar=spec.metavar, group=spec.group)


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions(RunOptions):
    """The keyword arguments of `textgen.classify.train`. Each field's help text describes it."""

    arch: str = option(
        "linear", "The model architecture.", choices=ARCHITECTURES, group=OptionGroup.MODEL
    )
    level: str = option(
        "word", "The unit of tokenization.", choices=TOKEN_LEVELS, group=OptionGroup.TOKENS
    )
    fraction: float = option(
        1.0,
        "Train on this fraction of each class.",
        bounds=(1e-6, 1),
        metavar="X",
        group=OptionGroup.INPUT,
    )
    embeddings: PathLike | None = option(
        None,
        "Pretrained GloVe or word2vec vectors in text format, kept frozen.",
        metavar="FILE",
        group=OptionGroup.NETWORK,
    )
    train_embeddings: bool = option(
        False, "Fine-tune the pretrained word vectors.", group=OptionGroup.NETWORK
    )
    encoder: PathLike = option(
        DEFAULT_ENCODER,
        "The sentence encoder: a directory or a Hugging Face name.",
        metavar="NAME",
        group=OptionGroup.MODEL,
    )
    max_length: int | None = option(
        None,
        "The maximum number of tokens that a network reads from a text.",
        bounds=(2, 10_000),
        metavar="N",
        group=OptionGroup.TOKENS,
    )
    max_vocabulary: int = option(
        30_000,
        "The maximum size of a network's vocabulary.",
        bounds=(2, 1_000_000),
        metavar="N",
        group=OptionGroup.TOKENS,
    )
    keep_private: bool = option(
        False,
        "Also learn from e-mail addresses, phone and card numbers, and keys.",
        group=OptionGroup.INPUT,
    )
    lower: bool = _copy_standardiser_option("lower")
    strip_punctuation: bool = _copy_standardiser_option("strip_punctuation")
    strip_html: bool = _copy_standardiser_option("strip_html", default=True)
    spell: bool = _copy_standardiser_option("spell")
    stop_words: bool = _copy_standardiser_option("stop_words")
    lemmatise: bool = _copy_standardiser_option("lemmatise")
    stem: bool = _copy_standardiser_option("stem")
    language: str = _copy_standardiser_option("language")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.resume:  # otherwise `arch` is not known until the saved run is read
            self._validate_options_apply()
            self._validate_embedding_options()

    @property
    def load_options(self) -> LoadOptions:
        """The options for loading labelled examples."""
        return replace(super().load_options, for_classifier=True, keep_private=self.keep_private)

    @property
    def standardiser(self) -> Standardiser:
        """The standardiser that these options describe."""
        return Standardiser(**{name: getattr(self, name) for name in _STANDARDISER_SPECS})

    def _validate_options_apply(self) -> None:
        specs = get_option_specs(ClassifyOptions)
        for name, architectures in _ARCHITECTURES_BY_OPTION.items():
            value = getattr(self, name)
            if self.arch not in architectures and value != specs[name].default:
                message = Message(
                    "`{name}` does not apply to `arch={arch}`. Omit it, or set `arch` to one of: "
                    "{architectures}.",
                    name=name,
                    arch=self.arch,
                    architectures=", ".join(architectures),
                )
                raise ParameterError(message, name, value)

    def _validate_embedding_options(self) -> None:
        if self.embeddings and self.level != "word":
            message = Message(
                "`embeddings` contains word vectors. Omit `level={level}`.", level=self.level
            )
            raise ParameterError(message, "level", self.level)
        if self.embeddings and self.embedding_size:
            message = Message("`embeddings` determines the dimension. Omit `embedding_size`.")
            raise ParameterError(message, "embedding_size", self.embedding_size)
        if self.train_embeddings and not self.embeddings:
            message = Message("`train_embeddings` requires `embeddings`.")
            raise ParameterError(message, "train_embeddings", self.train_embeddings)
