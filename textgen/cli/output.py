"""Terminal output. Results go to stdout, and notes and errors to stderr.

Control characters are escaped, so that a terminal does not interpret those in the user's data.
"""

import json
import os
import re
import stat
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from textgen.cli.flags import format_flag
from textgen.messages import render_message
from textgen.text.escapes import escape_control_characters

_NUMERIC_CELL_PATTERN = r"[-\d.,%± ]*(s|bytes|[kMG]B)?"  # such as "1,200", "91.5% ± 0.4", "2.5 s"
_REDIRECTED_TABLE_WIDTH = 200
_MAX_PARAGRAPH_WIDTH = 100
_ESCAPE = "\x1b"


def write_text(text: str, end: str = "\n") -> None:
    """Write `text` and then `end` to stdout, and flush."""
    sys.stdout.write(escape_control_characters(text) + end)
    sys.stdout.flush()


def write_paragraph(text: str) -> None:
    """Write an empty line and then `text` to stdout. In a terminal, it is wrapped between words."""
    if sys.stdout.isatty():
        import shutil
        import textwrap

        text = textwrap.fill(text, min(shutil.get_terminal_size().columns, _MAX_PARAGRAPH_WIDTH))
    write_text(f"\n{text}")


def write_data(text: str, byte_order_mark: bool = False) -> None:
    """Write the user's data to stdout: as UTF-8 in any locale, and exactly if stdout is a file.

    Args:
        text: The data, with its own line endings.
        byte_order_mark: Whether to write one first, unless stdout is a terminal.
    """
    if sys.stdout.isatty():
        write_text(text, end="")
        return
    if not _is_stdout_a_file():  # a pipe may end in a terminal, so break its escape sequences
        text = text.replace(_ESCAPE, escape_control_characters(_ESCAPE))
    encoding = "utf-8-sig" if byte_order_mark else "utf-8"
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(encoding, "replace"))
    sys.stdout.buffer.flush()


def _is_stdout_a_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:  # it has no file descriptor
        return False


def write_json(value: Any) -> None:
    """Write `value` to stdout as one line of JSON."""
    write_text(json.dumps(value))


def write_note(message: str) -> None:
    """Write `message` to stderr. The parameters that a `Message` refers to are spelled as flags."""
    text = render_message(message, format_flag)
    print(escape_control_characters(text), file=sys.stderr, flush=True)


def write_notes(messages: Iterable[str]) -> None:
    """Write each of `messages` with `write_note`."""
    for message in messages:
        write_note(message)


def write_table(
    headings: Sequence[str] | None, rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Write a table to stdout.

    Args:
        headings: The column headings. If they are given, numeric columns are right-aligned.
        rows: The cells, which are converted with `str`.
        title: A bold line above the table, preceded by an empty line.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    escaped_rows = [[escape_control_characters(cell) for cell in row] for row in rows]
    has_header = bool(headings)
    table = Table(
        box=box.SIMPLE_HEAD if has_header else None,
        show_header=has_header,
        show_edge=False,
        pad_edge=False,
    )
    for column_index, heading in enumerate(headings or [""] * len(escaped_rows[0])):
        is_numeric = has_header and _is_numeric([row[column_index] for row in escaped_rows])
        table.add_column(
            Text(escape_control_characters(heading)),
            justify="right" if is_numeric else "left",
            overflow="fold",
        )
    for row in escaped_rows:
        table.add_row(*map(Text, row))  # `Text` stops rich from parsing markup

    console = Console(width=None if sys.stdout.isatty() else _REDIRECTED_TABLE_WIDTH)
    if title:
        console.print(Text(f"\n{title}", style="bold"))
    console.print(table)


def _is_numeric(cells: list[str]) -> bool:
    has_digit = any(character.isdigit() for cell in cells for character in cell)
    return has_digit and all(re.fullmatch(_NUMERIC_CELL_PATTERN, cell) for cell in cells)
