"""What `last.safetensors` holds in addition to the model, so that a run can be resumed."""

from typing import Any, TypedDict

from textgen.records import RecordSchema
from textgen.storage.schema import CLASSIFIER, GENERATOR

TRAINING_KEY = "training"  # the header key of the `TrainingRecord`

# The prefixes of tensor names.
NETWORK_PREFIX = "network"  # the model's own weights, which training resumes from
OPTIMIZER_PREFIX = "training/optimizer"  # followed by an index into `optimizer.variables`
CARRY_PREFIX = "training/carry"  # followed by an index into the carry


class TrainingRecord(TypedDict):
    """The state of a run, apart from its tensors."""

    position: dict[str, Any]  # see TRAINER_STATE_SCHEMA
    schedule: dict[str, Any]  # see SCHEDULE_SCHEMA
    task: dict[str, Any]  # the keys below, and those that the model's own schema lists


# The keys of `TrainingRecord["task"]` that all models share.
OPTIONS_KEY = "options"  # see OPTIONS_SCHEMA_BY_KIND
CHECKSUM_KEY = "checksum"  # of the training data, as it was loaded
SOURCE_CHECKSUM_KEY = "source_checksum"  # of its files' bytes, or None if it was not in files
# Optional, and set only by a migration: the run did not record a checksum of its files' bytes.
SOURCE_UNKNOWN_KEY = "source_unknown"
# Optional, and set only by a migration: the run did not record its data's encoding and columns.
LOAD_OPTIONS_UNKNOWN_KEY = "load_options_unknown"

TRAINER_STATE_SCHEMA = RecordSchema(
    step="step",
    clock="time_fraction",
    checks="evaluation_index",
    stale_checks="evaluations_since_best",
    best_loss="best_loss",
    seconds="elapsed_seconds",
    sums="metric_sums",  # a list: [sum of losses, sum of accuracies, number of steps]
    history="history",
    finished="is_finished",
)

SCHEDULE_SCHEMA = RecordSchema(
    steps="total_steps",
    steps_per_epoch="steps_per_epoch",
    checks="evaluation_count",
    patience="early_stopping_patience",
    optimizer="optimizer",
    learning_rate="learning_rate",
    matrix_gain="matrix_lr_multiplier",
    input_gain="input_lr_multiplier",
    projection_gain="projection_lr_multiplier",
    weight_decay="weight_decay",
    warmup_steps="warmup_steps",
    decay_share="decay_fraction",
    seconds="time_limit_seconds",
)

# The options that are saved, and so cannot change when a run is resumed. Those that are left out
# either may change (`epochs`, `time`, `learning_rate`, `device`, `precision`, `tensorboard`) or
# are paths, which a model file never stores.
_SHARED_OPTIONS = {
    "units": "units",
    "embedding_size": "embedding_size",
    "layers": "layers",
    "dropout": "dropout",
    "batch_size": "batch_size",
    "optimizer": "optimizer",
    "encoding": "encoding",
    "text_column": "text_column",
    "label_column": "label_column",
    "random_seed": "random_seed",
}
_TABLE_OPTIONS = {"delimiter": "delimiter", "sheet": "sheet"}
OPTIONS_SCHEMA_BY_KIND = {
    GENERATOR: RecordSchema(
        **_SHARED_OPTIONS,
        level="level",
        lines="lines",
        pretokenized="pretokenized",
        raw="raw",
        keep_private="keep_private",
        no_labels="no_labels",
        preset="preset",
        forward_only="forward_only",
        cell="cell",
        window="window",
        max_vocabulary="max_vocabulary",
        **_TABLE_OPTIONS,
    ),
    CLASSIFIER: RecordSchema(
        **_SHARED_OPTIONS,
        arch="arch",
        level="level",
        fraction="fraction",
        train_embeddings="train_embeddings",
        max_length="max_length",
        max_vocabulary="max_vocabulary",
        lower="lower",
        strip_punctuation="strip_punctuation",
        strip_html="strip_html",
        spell="spell",
        stop_words="stop_words",
        lemmatise="lemmatise",
        stem="stem",
        language="language",
        keep_private="keep_private",
        **_TABLE_OPTIONS,
    ),
}
