"""`textgen classify eval`."""

from typing import Any

import click

from textgen.classify import ClassifyOptions, load
from textgen.classify.metrics import DEFAULT_MISTAKE_COUNT, Evaluation
from textgen.cli.commands.classify.mistakes import MISTAKE_HEADINGS, format_mistake
from textgen.cli.commands.classify.threshold import positive_flag, report_threshold, threshold_flag
from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import INPUT_OPTION_NAMES, derive_flags, drop_none, json_flag, model_flag
from textgen.cli.model_selection import select_model
from textgen.cli.output import (
    write_json,
    write_note,
    write_notes,
    write_paragraph,
    write_table,
    write_text,
)
from textgen.cli.schemas import serialize_classifier_evaluation
from textgen.data.labels import Label
from textgen.display.scores import AUC_EXPLANATION, CLASS_METRICS_EXPLANATION, explain_accuracy
from textgen.plotting import validate_image_path
from textgen.storage.schema import CLASSIFIER

_MAX_CONFUSION_CLASSES = 20  # a wider table is unreadable, and --json has the whole matrix


@click.command(
    cls=ErrorReportingCommand,
    examples=["textgen classify eval corpora/reviews.csv --model reviews --most-wrong 3"],
)
@click.argument("data", nargs=-1, required=True, type=click.Path())
@model_flag
@click.option(
    "--most-wrong",
    type=int,
    metavar="N",
    help=f"Show the N most confident mistakes. [default: {DEFAULT_MISTAKE_COUNT}]",
)
@click.option(
    "--plot", "out", type=click.Path(), metavar="FILE.png", help="Plot the confusion matrix."
)
@click.option("--overwrite", is_flag=True, help="Replace the --plot file if it exists.")
@threshold_flag
@positive_flag
@derive_flags(ClassifyOptions, INPUT_OPTION_NAMES)
@json_flag
def command(
    data: tuple[str, ...],
    model: str | None,
    out: str | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Evaluate a classifier on labelled examples."""
    classifier = load(select_model(model, CLASSIFIER, data))
    report_threshold(classifier, options["threshold"], options["positive"])
    if out:
        validate_image_path(out, overwrite)  # fail before the evaluation, which may be slow
    evaluation = classifier.evaluate(data, **drop_none(options))
    write_notes(evaluation.notes)
    if out:
        image_path = evaluation.plot(out, overwrite=overwrite)
        write_note(f"Saved the plot: {image_path}")
    if as_json:
        write_json(serialize_classifier_evaluation(evaluation))
        return
    _write_summary(evaluation)
    _write_class_scores(evaluation)
    if len(evaluation.labels) <= _MAX_CONFUSION_CLASSES:
        _write_confusion_matrix(evaluation)
    if evaluation.most_wrong:
        rows = map(format_mistake, evaluation.most_wrong)
        write_table(MISTAKE_HEADINGS, rows, "The most confident mistakes")
    _write_explanation(evaluation)


def _write_summary(evaluation: Evaluation) -> None:
    write_text(f"Accuracy: {evaluation.accuracy:.1%} of {evaluation.examples:,} examples")
    write_text(f"Macro F1: {evaluation.macro_f1:.1%}")
    if evaluation.auc is not None:
        write_text(f"AUC: {evaluation.auc:.3f}")
    write_text("")


def _write_explanation(evaluation: Evaluation) -> None:
    sentences = [explain_accuracy(evaluation.accuracy), CLASS_METRICS_EXPLANATION]
    if evaluation.auc is not None:
        sentences.append(AUC_EXPLANATION)
    write_paragraph(" ".join(sentences))


def _write_class_scores(evaluation: Evaluation) -> None:
    rows = [_format_score_row(label, **scores) for label, scores in evaluation.per_class.items()]
    mean_row = _format_score_row(
        "weighted mean", evaluation.precision, evaluation.recall, evaluation.f1, evaluation.examples
    )
    write_table(["label", "precision", "recall", "F1", "examples"], [*rows, mean_row])


def _format_score_row(
    label: Label, precision: float, recall: float, f1: float, examples: float
) -> list[str]:
    return [str(label), f"{precision:.1%}", f"{recall:.1%}", f"{f1:.1%}", f"{examples:,}"]


def _write_confusion_matrix(evaluation: Evaluation) -> None:
    headings = ["", *map(str, evaluation.labels)]
    rows = [
        (label, *counts)
        for label, counts in zip(evaluation.labels, evaluation.confusion, strict=True)
    ]
    write_table(headings, rows, "True labels (rows) against predicted (columns)")
