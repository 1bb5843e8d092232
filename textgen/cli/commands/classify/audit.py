"""`textgen classify audit`."""

from typing import Any

import click

from textgen.classify import ClassifyOptions, audit
from textgen.classify.cross_validation.audit import DEFAULT_TOP_COUNT
from textgen.classify.cross_validation.temporary_model import RUN_DIRECTORY_OPTION_NAMES
from textgen.cli.commands.classify.mistakes import MISTAKE_HEADINGS, format_mistake
from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import derive_flags, drop_none, json_flag
from textgen.cli.output import write_json, write_table
from textgen.cli.schemas import SUSPECT_ROW_SCHEMA
from textgen.cli.training import monitor_training


@click.command(
    cls=ErrorReportingCommand, examples=["textgen classify audit corpora/reviews.csv --top 5"]
)
@click.argument("data", type=click.Path(readable=False), metavar="TABLE")
@click.option(
    "--top", type=int, metavar="N", help=f"List at most N rows. [default: {DEFAULT_TOP_COUNT}]"
)
@derive_flags(ClassifyOptions, exclude=[*RUN_DIRECTORY_OPTION_NAMES, "keep_private"])
@json_flag
def command(data: str, as_json: bool, **options: Any) -> None:
    """List the rows of a labelled table that are most likely mislabelled."""
    with monitor_training() as callback:
        suspects = audit(data, on_event=callback, **drop_none(options))
    if as_json:
        for suspect in suspects:
            write_json(SUSPECT_ROW_SCHEMA.serialize(suspect))
    elif suspects:
        rows = [(suspect.row, *format_mistake(suspect)) for suspect in suspects]
        title = "Most likely mislabelled. Row 1 is the first after the header."
        write_table(["row", *MISTAKE_HEADINGS], rows, title)
