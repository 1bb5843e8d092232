"""`textgen classify predict`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from textgen.classify import Classifier, ClassifyOptions, from_labels, load
from textgen.cli.commands.classify.threshold import positive_flag, report_threshold, threshold_flag
from textgen.cli.commands.classify.writers import (
    CsvWriter,
    JsonWriter,
    PredictionWriter,
    TableWriter,
)
from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import (
    INPUT_OPTION_NAMES,
    declare_flag,
    derive_flags,
    drop_none,
    format_flag,
    json_flag,
    model_flag,
)
from textgen.cli.model_selection import select_model
from textgen.cli.output import write_note
from textgen.data.streaming import STDIN_PATH, RowBatch, stream_rows
from textgen.errors import TextgenError
from textgen.options import OptionGroup
from textgen.storage.schema import CLASSIFIER


@click.command(
    cls=ErrorReportingCommand,
    examples=[
        'textgen classify predict "The soup was cold" --explain',
        "textgen classify predict --file corpora/reviews.csv --csv",
        'textgen classify predict --labels negative,positive "The soup was cold"',
    ],
)
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option(
    "--file",
    type=click.Path(allow_dash=True),
    metavar="F",
    help="A table, or a file with one text on each line.",
)
@model_flag
@declare_flag(
    "--labels",
    metavar="A,B",
    help="Select from these labels by their meaning, with no trained model. "
    "This downloads a sentence encoder once.",
    group=OptionGroup.MODEL,
)
@derive_flags(ClassifyOptions, ["encoder"])
@declare_flag(
    "--explain",
    is_flag=True,
    help="Show each word's attribution to the prediction.",
    group=OptionGroup.PREDICTION,
)
@threshold_flag
@positive_flag
@derive_flags(ClassifyOptions, INPUT_OPTION_NAMES, exclude=["label_column"])
@json_flag
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def command(
    texts: tuple[str, ...],
    file: str | None,
    model: str | None,
    labels: str | None,
    encoder: str | None,
    explain: bool,
    threshold: float | None,
    positive: str | None,
    as_json: bool,
    as_csv: bool,
    **input_options: Any,
) -> None:
    """Classify each TEXT, the rows of a file, or the lines of standard input."""
    if as_json and as_csv:
        raise TextgenError("--json and --csv cannot be combined. Omit one of them.")
    if not (texts or file) and sys.stdin.isatty():
        raise TextgenError("There is no input. Pass a TEXT or --file, or pipe lines to stdin.")
    classifier = _load_classifier(model, labels, encoder, texts)
    report_threshold(classifier, threshold, positive)

    writer: PredictionWriter
    if as_json:
        writer = JsonWriter(classifier, explain)
    elif as_csv:
        writer = CsvWriter(classifier, explain)
    else:
        writer = TableWriter(classifier, explain)
    for batch in _iter_input_batches(texts, file, classifier, input_options):
        predictions = classifier.predict_all(batch.texts, threshold=threshold, positive=positive)
        writer.write_batch(batch, predictions)


def _load_classifier(
    model: str | None, labels: str | None, encoder: str | None, texts: tuple[str, ...]
) -> Classifier:
    """Return a zero-shot classifier of the comma-separated `labels`, or else the saved `model`."""
    if labels is None:
        if encoder is not None:
            raise TextgenError("--encoder requires --labels. A trained model has its own encoder.")
        return load(select_model(model, CLASSIFIER, texts))
    if model is not None:
        raise TextgenError("--labels and --model cannot be combined. Omit one of them.")
    from textgen.cli.progress import display

    with display(format_flag) as callback:
        return from_labels(labels.split(","), on_event=callback, **drop_none({"encoder": encoder}))


def _iter_input_batches(
    texts: tuple[str, ...], file: str | None, classifier: Classifier, input_options: dict[str, Any]
) -> Iterator[RowBatch]:
    """Yield `texts` and then the rows of `file`. If there is neither, read standard input."""
    if texts:
        yield RowBatch.from_texts(list(texts))
    if file or not texts:
        load_options = classifier.build_load_options(no_labels=True, **input_options)
        yield from stream_rows(file or STDIN_PATH, load_options, write_note)
