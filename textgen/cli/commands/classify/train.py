"""`textgen classify train`."""

from typing import Any, NamedTuple

import click

from textgen.classify import Classifier, ClassifyOptions, train
from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import derive_flags, drop_none, format_flag
from textgen.cli.output import write_paragraph, write_table, write_text
from textgen.cli.shell import format_model_flag
from textgen.cli.training import get_command_start_time, monitor_training
from textgen.data.labels import Label
from textgen.display.scores import RECALL_EXPLANATION, explain_accuracy
from textgen.messages import render_message

_MAX_LISTED_CLASSES = 20


class _ClassScore(NamedTuple):
    label: Label
    support: int  # the number of validation examples
    recall: float  # 1 if there are none, so that the class is not listed as weak


@click.command(
    cls=ErrorReportingCommand,
    examples=[
        "textgen classify train corpora/reviews.csv",
        "textgen classify train corpora/reviews.csv --arch bilstm --epochs 3",
    ],
)
@click.argument("data", nargs=-1, required=True, type=click.Path(readable=False))
@derive_flags(ClassifyOptions)
def command(data: tuple[str, ...], **options: Any) -> None:
    """Train a classifier on a labelled table, or on a directory for each class."""
    with monitor_training() as callback:
        start_time = get_command_start_time()
        classifier = train(data, on_event=callback, start_time=start_time, **drop_none(options))
    if classifier.path is None:  # in a cluster, only the chief saves the model
        return
    write_text(f"Saved the model: {classifier.path}")
    write_paragraph(render_message(classifier.verdict, format_flag))
    if "valid_accuracy" in classifier.report:
        _write_class_scores(classifier)
        accuracy_explanation = explain_accuracy(classifier.report["valid_accuracy"])
        write_paragraph(f"{accuracy_explanation} {RECALL_EXPLANATION}")
    write_text(f'\nNext: textgen classify predict "Your text"{format_model_flag(classifier.path)}')


def _write_class_scores(classifier: Classifier) -> None:
    supports = classifier.report["held_out_by_class"]
    correct_counts = classifier.report["right_by_class"]
    scores = [
        _ClassScore(label, support, recall=correct_count / support if support else 1)
        for label, support, correct_count in zip(
            classifier.labels, supports, correct_counts, strict=True
        )
    ]
    if len(scores) > _MAX_LISTED_CLASSES:
        title = f"The {_MAX_LISTED_CLASSES} of {len(scores):,} classes with the lowest recall"
        scores = sorted(scores, key=lambda score: score.recall)[:_MAX_LISTED_CLASSES]
    else:
        title = None
        write_text("")
    rows = [
        (score.label, f"{score.support:,}", f"{score.recall:.1%}" if score.support else "-")
        for score in scores
    ]
    write_table(["label", "held-out examples", "recall"], rows, title)
