"""The records that `--json` prints. Scripts depend on their keys, so do not rename or reorder them.

`textgen info` prints the model's own `info()`. A record that is not derived from an object is
written as a dict literal in its command.
"""

from typing import TYPE_CHECKING, Any

from textgen.cli.flags import drop_none, format_flag
from textgen.messages import render_message
from textgen.records import RecordSchema

if TYPE_CHECKING:
    from textgen.classify.cross_validation.comparison import ComparisonResult
    from textgen.classify.metrics import Evaluation as ClassifierEvaluation
    from textgen.classify.model import Prediction
    from textgen.generation.output import Sample
    from textgen.models.evaluation import Evaluation as GeneratorEvaluation
    from textgen.models.export import ExportResult
    from textgen.storage.catalog import ModelSummary

SAMPLE_SCHEMA = RecordSchema(
    text="text", tokens="tokens", log_probability="log_probability", ended="ended", label="label"
)
GENERATOR_EVALUATION_SCHEMA = RecordSchema(
    tokens="tokens",
    loss="loss",
    perplexity="perplexity",
    bits_per_char="bits_per_char",
    unknown_rate="unknown_rate",
    network_loss="network_loss",
    notes="notes",
)
EXPORT_SCHEMA = RecordSchema(
    path="path",
    ngrams_kept="kept_ngram_count",
    ngrams_dropped="dropped_ngram_count",
    loss_before="loss_before",
    loss_after="loss_after",
    recited="extraction_rate",
    vocabulary="vocab_size",
    primer_tokens="replaced_prefix_token_count",
    masked="is_redacted",
    tokens_removed="removed_token_count",
    secrets_removed="removed_secret_count",
    secrets_recited="recited_secret_count",
    turns_dropped="dropped_turn_count",
)
MODEL_SUMMARY_SCHEMA = RecordSchema(
    name="name", kind="kind", source="source", size="size", score="score", modified="modified"
)
VECTORISER_SCHEMA = RecordSchema(
    vocabulary="vocabulary", word_counts="word_counts", document_counts="document_counts"
)
PREDICTION_SCHEMA = RecordSchema(
    text="text", label="label", probabilities="probabilities", warning="warning"
)
MISTAKE_SCHEMA = RecordSchema(
    text="text", label="label", predicted="predicted", probability="probability"
)
SUSPECT_ROW_SCHEMA = RecordSchema(row="row", **MISTAKE_SCHEMA.attribute_by_key)
CLASSIFIER_EVALUATION_SCHEMA = RecordSchema(
    examples="examples",
    accuracy="accuracy",
    precision="precision",
    recall="recall",
    f1="f1",
    labels="labels",
    confusion="confusion",
    per_class="per_class",
    most_wrong="most_wrong",
    macro_f1="macro_f1",
    auc="auc",
    notes="notes",
)
COMPARISON_SCHEMA = RecordSchema(
    arch="arch",
    evaluation="evaluation",
    train_seconds="train_seconds",
    predict_seconds="predict_seconds",
    folds="folds",
    spread="spread",
)


def serialize_sample(sample: Sample) -> dict[str, Any]:
    """Return the record of `textgen generate` for `sample`. It omits a label that is None."""
    return drop_none(SAMPLE_SCHEMA.serialize(sample))


def serialize_generator_evaluation(evaluation: GeneratorEvaluation) -> dict[str, Any]:
    """Return the record of `textgen eval` for `evaluation`."""
    record = GENERATOR_EVALUATION_SCHEMA.serialize(evaluation)
    record["notes"] = _render_notes(evaluation.notes)
    return record


def serialize_export(result: ExportResult) -> dict[str, Any]:
    """Return the record of `textgen export` for `result`."""
    record = EXPORT_SCHEMA.serialize(result)
    record["path"] = str(result.path)
    return record


def serialize_model_summary(summary: ModelSummary) -> dict[str, Any]:
    """Return the record of `textgen models` for `summary`."""
    record = MODEL_SUMMARY_SCHEMA.serialize(summary)
    record["modified"] = summary.modified.isoformat(timespec="seconds")
    return record


def serialize_prediction(prediction: Prediction) -> dict[str, Any]:
    """Return the record of `textgen classify predict`. It omits a warning that is None."""
    record = PREDICTION_SCHEMA.serialize(prediction)
    if prediction.warning is None:
        del record["warning"]
    return record


def serialize_classifier_evaluation(evaluation: ClassifierEvaluation) -> dict[str, Any]:
    """Return the record of `textgen classify eval` for `evaluation`."""
    record = CLASSIFIER_EVALUATION_SCHEMA.serialize(evaluation)
    record["most_wrong"] = [MISTAKE_SCHEMA.serialize(mistake) for mistake in evaluation.most_wrong]
    record["notes"] = _render_notes(evaluation.notes)
    return record


def serialize_comparison(result: ComparisonResult) -> dict[str, Any]:
    """Return the record of `textgen classify compare` for one architecture's `result`."""
    record = COMPARISON_SCHEMA.serialize(result)
    record["evaluation"] = serialize_classifier_evaluation(result.evaluation)
    return record


def _render_notes(notes: list[str]) -> list[str]:
    return [render_message(note, format_flag) for note in notes]
