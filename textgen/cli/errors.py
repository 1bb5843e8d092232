"""Reporting the errors of a command without a traceback."""

from typing import Any

import click

from textgen.cli.help import DocumentedCommand
from textgen.cli.output import write_note
from textgen.errors import TextgenError
from textgen.messages import Message


class ErrorReportingCommand(DocumentedCommand):
    """The class of every subcommand. It prints an expected error and exits with status 1.

    Errors are caught here, and not in the root group, so that the subcommand's context is still
    current and the message is rendered with that subcommand's flags.
    """

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TextgenError as error:
            write_note(Message("Error: {cause}", cause=error.message))
        except MemoryError:
            write_note("Error: Out of memory. Use less text or a smaller model.")
        ctx.exit(1)


class ErrorReportingGroup(ErrorReportingCommand, click.Group):
    """A command that runs on its own and also has subcommands."""
