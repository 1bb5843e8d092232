"""`textgen info`."""

from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import json_flag, model_argument, model_flag
from textgen.cli.model_selection import merge_model_arguments, select_model
from textgen.cli.output import write_json, write_paragraph, write_table
from textgen.display.scores import explain_score
from textgen.loading import load
from textgen.storage.checkpoint import read_format_version

# The words get a table of their own, and `textgen plot` draws the confusion matrix.
_KEYS_NOT_IN_SUMMARY = ("strongest_words", "held_out_confusion")
# The table's heading for each JSON key that is not the standard term.
_HEADING_BY_KEY = {
    "lines": "list of items",
    "boosts": "class weights",
    "right_by_class": "correct by class",
    "repeated_share": "held-out overlap",
    "repeats_scored": "overlap scored",
}


@click.command(cls=ErrorReportingCommand, examples=["textgen info irish"])
@model_argument
@model_flag
@json_flag
def command(model_path: str | None, model: str | None, as_json: bool) -> None:
    """Describe a model, by default the newest."""
    model = merge_model_arguments(model_path, model)
    loaded_model = load(select_model(model))
    assert loaded_model.path is not None
    record = {
        "path": str(loaded_model.path),
        "format_version": read_format_version(loaded_model.path),
        **loaded_model.info(),
    }
    if as_json:
        write_json(record)
    else:
        _write_tables(record)


def _write_tables(record: dict[str, Any]) -> None:
    summary_rows = [
        (_HEADING_BY_KEY.get(key, key.replace("_", " ")), _format_value(value))
        for key, value in record.items()
        if key not in _KEYS_NOT_IN_SUMMARY and value not in (None, [])
    ]
    write_table(None, summary_rows)
    if words_by_label := record.get("strongest_words"):
        word_rows = [(label, ", ".join(words)) for label, words in words_by_label.items()]
        write_table(["label", "words"], word_rows, "The most predictive words of each label")
    if explanation := explain_score(record):
        write_paragraph(explanation)


def _format_value(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4g}"
        case list():
            return ", ".join(map(_format_value, value))
        case _:
            return str(value)
