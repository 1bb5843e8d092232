"""A classifier that needs no training, only the names of its labels."""

from collections.abc import Iterable

from textgen.classify.decision import DecisionRule
from textgen.classify.linear.label_names import ZeroShotModel, has_named_label
from textgen.classify.linear.scorer import ZeroShotScorer, load_encoder
from textgen.classify.model import Classifier
from textgen.classify.options import DEFAULT_ENCODER, ZERO_SHOT_ARCH, ClassifyOptions
from textgen.classify.preprocessing import TextPreprocessor
from textgen.data.labels import MAX_LABELS, normalize_label
from textgen.display.notebook import show_progress_in_notebooks
from textgen.errors import ParameterError
from textgen.messages import Message
from textgen.options import validate_arguments
from textgen.pretrained.encoder import SentenceEncoder
from textgen.storage.schema.classifier import LoadRecord
from textgen.text.files import PathLike
from textgen.text.tokenizers import BasicTokenizer
from textgen.training.events import Callback, ignore_event


@validate_arguments()
@show_progress_in_notebooks
def from_labels(
    labels: Iterable[str], *, encoder: PathLike = DEFAULT_ENCODER, on_event: Callback = ignore_event
) -> Classifier:
    """Return a zero-shot classifier, which selects the label that is closest in meaning to a text.

    Args:
        labels: Two or more words or phrases, such as `["negative", "positive"]`.
        encoder: The sentence encoder: a directory, or a Hugging Face name, which is downloaded.
        on_event: Receives the progress of the download.
    """
    label_names = validate_label_names(labels)  # first, so that the download is not wasted
    return build_zero_shot_classifier(label_names, load_encoder(encoder, on_event))


def validate_label_names(labels: Iterable[str]) -> list[str]:
    """Return `labels` without surrounding whitespace, if a zero-shot classifier can use them."""
    is_collection = isinstance(labels, Iterable) and not isinstance(labels, str)
    items = list(labels) if is_collection else []
    if not is_collection or not all(isinstance(item, str) for item in items):
        message = Message("`labels` must be a list of strings, not {value!r:.60}.", value=labels)
        raise ParameterError(message, "labels", labels)
    names = [item.strip() for item in items]
    if not 2 <= len(names) <= MAX_LABELS:
        message = Message(
            "`labels` must list between 2 and {limit:,} labels, not {count:,}.",
            limit=MAX_LABELS,
            count=len(names),
        )
        raise ParameterError(message, "labels", labels)
    if not all(names):
        raise ParameterError(Message("`labels` includes an empty label."), "labels", labels)
    if not has_named_label(names):
        message = Message(
            "`labels` has only numbers, which say nothing about a text. "
            "Use words, such as negative and positive."
        )
        raise ParameterError(message, "labels", labels)
    _validate_distinct_labels(names, map(normalize_label, names))
    return names


def build_zero_shot_classifier(labels: list[str], encoder: SentenceEncoder) -> Classifier:
    """Return a classifier for `labels`, which come from `validate_label_names`, on `encoder`."""
    zero_shot = ZeroShotModel.from_labels(encoder, labels)
    # An encoder maps all the characters that it does not know, such as emoji, to one token.
    _validate_distinct_labels(labels, (row.tobytes() for row in zero_shot.weights))
    weights, bias = zero_shot.to_linear_model()
    return Classifier(
        arch=ZERO_SHOT_ARCH,
        labels=list(labels),
        preprocessor=TextPreprocessor(ClassifyOptions().standardiser, BasicTokenizer()),
        scorer=ZeroShotScorer(encoder, weights, bias),
        decision_rule=DecisionRule(),
        report={},
        load_record=LoadRecord(),
    )


def _validate_distinct_labels(labels: list[str], keys: Iterable[str | bytes]) -> None:
    label_by_key: dict[str | bytes, str] = {}
    for label, key in zip(labels, keys, strict=True):
        if key in label_by_key:
            message = Message(
                "`labels` includes {first!r} and {second!r}, which the encoder cannot distinguish. "
                "Omit or rename one of them.",
                first=label_by_key[key],
                second=label,
            )
            raise ParameterError(message, "labels", labels)
        label_by_key[key] = label
