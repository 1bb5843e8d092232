"""`textgen read`."""

import sys
from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import INPUT_OPTION_NAMES, derive_flags, drop_none, json_flag
from textgen.cli.output import write_json, write_notes, write_text
from textgen.models.training.options import TrainOptions
from textgen.models.variants import select_model_class

_CLEANING_OPTION_NAMES = ("lines", "pretokenized", "raw", "keep_private", "no_labels")
_WRITE_CHARACTERS = 1 << 18  # encoding a large text whole is slower, because of page faults


@click.command(
    cls=ErrorReportingCommand,
    examples=["textgen read corpora/irish.txt", "textgen read corpora/reviews.csv --json"],
)
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="PATH..."
)
@derive_flags(TrainOptions, _CLEANING_OPTION_NAMES + INPUT_OPTION_NAMES)
@json_flag
def command(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Print the text that `train` would use from these files, and report how it was cleaned."""
    train_options = TrainOptions(**drop_none(options))
    documents = select_model_class(train_options).load_training_documents(paths, train_options)
    write_notes(documents.messages)
    if as_json:
        for index, text in enumerate(documents.texts):
            record = {"text": text.rstrip("\n")}
            if documents.labels:
                record["label"] = documents.labels[index]
            write_json(record)
    elif sys.stdout.isatty():
        for text in documents.texts:
            write_text(text.removesuffix("\n"))
    else:
        _write_unescaped(documents.texts)


def _write_unescaped(texts: list[str]) -> None:
    """Write `texts` exactly, as UTF-8, for a file or a pipe. Each starts on a new line."""
    last_index = len(texts) - 1
    for index, text in enumerate(texts):
        for start in range(0, len(text), _WRITE_CHARACTERS):
            sys.stdout.buffer.write(text[start : start + _WRITE_CHARACTERS].encode())
        if index < last_index and not text.endswith("\n"):
            sys.stdout.buffer.write(b"\n")
