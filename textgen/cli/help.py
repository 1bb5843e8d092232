"""The layout of a command's `--help`: its flags in groups, and then examples."""

from collections.abc import Sequence
from typing import Any

import click

from textgen.options import OptionGroup

_MAX_UNGROUPED_FLAGS = 12  # a shorter list is easier to read without headings
_DEFAULT_HEADING = "Options"
_FLAG_COLUMN_WIDTH = 24


class GroupedOption(click.Option):
    """A flag that `--help` lists under the heading `group`."""

    def __init__(self, *args: Any, group: OptionGroup | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group


class DocumentedCommand(click.Command):
    """A command whose help groups a long list of flags, and ends with examples.

    Args:
        examples: Command lines that work in the project's directory.
    """

    def __init__(self, *args: Any, examples: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.examples = examples

    def get_short_help_str(self, limit: int = 0) -> str:
        """Return the whole first sentence of the help, which a list of commands then wraps."""
        return super().get_short_help_str(limit=len(self.help or ""))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [flag for flag in self.get_params(ctx) if isinstance(flag, click.Option)]
        if len(flags) <= _MAX_UNGROUPED_FLAGS:
            super().format_options(ctx, formatter)
        else:
            for group in (None, *OptionGroup):
                members = [flag for flag in flags if getattr(flag, "group", None) is group]
                _write_flags(ctx, formatter, group or _DEFAULT_HEADING, members)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.examples:
            with formatter.section("Examples"):
                for example in self.examples:  # not wrapped, so that it can be copied
                    formatter.write(f"{' ' * formatter.current_indent}{example}\n")


def _write_flags(
    context: click.Context, formatter: click.HelpFormatter, heading: str, flags: list[click.Option]
) -> None:
    records = filter(None, (flag.get_help_record(context) for flag in flags))
    # Pad the first column, so that it has the same width under every heading.
    rows = [(usage.ljust(_FLAG_COLUMN_WIDTH), description) for usage, description in records]
    if rows:
        with formatter.section(heading):
            formatter.write_dl(rows, col_max=_FLAG_COLUMN_WIDTH)
