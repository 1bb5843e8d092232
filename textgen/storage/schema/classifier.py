"""The keys of a classifier's file."""

from typing import Any, NotRequired, TypedDict

from textgen.records import RecordSchema


class LoadRecord(TypedDict, total=False):
    """How the training data was loaded."""

    as_format_1: bool  # whether a non-default `LoadPolicy` was used, which the migration restores
    usual_columns: list[str | None]  # the text column and the label column


class ClassifierHeader(TypedDict):
    """The header keys of every classifier. They follow the keys of its family, listed below."""

    arch: str
    labels: list[Any]
    report: dict[str, Any]  # see `classify.metrics.build_validation_report`
    reading: LoadRecord
    boosts: list[float]  # the decision rule's class weights, or empty
    strongest_words: list[list[str]]  # a list for each class, or empty
    standardiser: dict[str, Any]  # see STANDARDISER_SCHEMA
    tokenizer: dict[str, str]
    history: NotRequired[list[dict[str, Any]]]  # absent in a run directory, which has its own file


# The sorted hashes of the training texts. Older and zero-shot classifiers lack this tensor.
FINGERPRINTS_TENSOR = "training_fingerprints"

STANDARDISER_SCHEMA = RecordSchema(
    lower="lower",
    strip_punctuation="strip_punctuation",
    strip_html="strip_html",
    spell="spell",
    stop_words="stop_words",
    lemmatise="lemmatise",
    stem="stem",
    language="language",
)

# Linear classifiers have the header key "features", and the tensors "linear/hashes", "linear/idf",
# "linear/weights" and "linear/bias". `encoder` adds the key "encoder" and the tensors "encoder/*".
# A zero-shot classifier has only the encoder's entries, "linear/weights" and "linear/bias".
FEATURE_CONFIG_SCHEMA = RecordSchema(
    tokens="max_token_order",
    letters="max_char_order",
    fewest_letters="min_char_order",
    binary="binary",
)

# Neural classifiers have the header keys "shape", "vocabulary" (without the unknown token) and
# "sharpness" (the inverse temperature), and the tensors "network/*".
NETWORK_CONFIG_SCHEMA = RecordSchema(
    arch="arch",
    vocabulary="vocab_size",
    classes="class_count",
    embedding="embedding_dim",
    units="hidden_size",
    layers="layer_count",
    max_length="max_length",
    kernel_size="kernel_size",
)

# The keys that a neural classifier adds to `TrainingRecord["task"]`.
FROZEN_EMBEDDINGS_KEY = "frozen"
BATCH_SIZE_KEY = "rows"
# Optional, and set only by a migration, so that a resumed run gets the same examples and splits:
LOAD_OVERRIDES_KEY = "load_overrides"  # values for fields of `LoadOptions`
EXACT_DUPLICATES_ONLY_KEY = "exact_duplicates_only"  # see `classify.dataset.load_dataset`
