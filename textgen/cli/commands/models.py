"""`textgen models` and `textgen models remove`."""

import click

from textgen.cli.completion import complete_model_name
from textgen.cli.errors import ErrorReportingCommand, ErrorReportingGroup
from textgen.cli.flags import json_flag
from textgen.cli.output import write_json, write_note, write_notes, write_table, write_text
from textgen.cli.schemas import serialize_model_summary
from textgen.data.report import format_list
from textgen.errors import TextgenError
from textgen.storage.catalog import ModelSummary, list_models
from textgen.storage.removal import Removal, plan_removal, remove_model
from textgen.storage.runs import CHECKPOINTS_DIRECTORY, is_link
from textgen.storage.schema import GENERATOR
from textgen.text.escapes import escape_to_single_line

_HEADINGS = ("name", "kind", "source", "size", "score", "modified")
_MISSING_VALUE = "-"


@click.group(
    cls=ErrorReportingGroup,
    invoke_without_command=True,
    examples=["textgen models", "textgen models --json"],
)
@json_flag
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the models in checkpoints/, newest first, or remove some.

    The score is measured on held-out data. A generator's perplexity is better when it is lower,
    and a classifier's accuracy when it is higher. `textgen info NAME` explains it.
    """
    if context.invoked_subcommand:
        if as_json:
            raise click.UsageError("--json applies only to the list of models.")
        return
    summaries = list_models()
    if not summaries:
        write_note(
            f"There are no models in {CHECKPOINTS_DIRECTORY}/. Train one with: textgen train FILE"
        )
    elif as_json:
        for summary in summaries:
            write_json(serialize_model_summary(summary))
    else:
        write_table(_HEADINGS, map(_format_row, summaries))
    write_notes(summary.error for summary in summaries if summary.error)


@command.command(
    "remove",
    cls=ErrorReportingCommand,
    examples=["textgen models remove irish-2", "textgen models remove irish-2 reviews-2 --yes"],
)
@click.argument(
    "names", nargs=-1, required=True, metavar="NAME...", shell_complete=complete_model_name
)
@click.option("-y", "--yes", "is_confirmed", is_flag=True, help="Do not ask for confirmation.")
def remove_models(names: tuple[str, ...], is_confirmed: bool) -> None:
    """Delete each model NAME, after asking. Files that textgen did not write are kept."""
    removal_by_name = {name: plan_removal(name) for name in names}
    for removal in removal_by_name.values():
        write_note(_describe_removal(removal))
    if not (is_confirmed or _ask_for_confirmation()):
        raise TextgenError("Nothing was removed. To remove a model without being asked, add --yes.")
    for name in removal_by_name:
        remove_model(name)
        write_text(f"Removed {name}.")


def _format_row(summary: ModelSummary) -> tuple[str, ...]:
    return (
        escape_to_single_line(summary.name),
        summary.kind,
        escape_to_single_line(summary.source or _MISSING_VALUE),
        _format_size(summary.size),
        _format_score(summary),
        f"{summary.modified.astimezone():%Y-%m-%d %H:%M}",
    )


def _format_size(byte_count: int) -> str:
    from rich.filesize import decimal

    return decimal(byte_count)


def _format_score(summary: ModelSummary) -> str:
    if summary.score is None:
        return _MISSING_VALUE
    if summary.kind == GENERATOR:
        return f"perplexity {summary.score:,.1f}"
    return f"accuracy {summary.score:.1%}"


def _describe_removal(removal: Removal) -> str:
    if is_link(removal.path):
        return f"To delete: the link {removal.path}. What it points to is kept."
    size = _format_size(removal.size)
    if not removal.kept_paths:
        return f"To delete: {removal.path} ({size})."
    kept_names = format_list(str(path.relative_to(removal.path)) for path in removal.kept_paths)
    return f"To delete: textgen's files in {removal.path} ({size}). To keep: {kept_names}."


def _ask_for_confirmation() -> bool:
    try:
        return click.confirm("This cannot be undone. Continue?", err=True)
    except click.Abort:  # the end of the input, or Ctrl-C
        write_note("")
        return False
