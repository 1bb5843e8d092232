"""Streaming loads: the rows of a file or a pipe to classify, in constant memory.

The cells of a row are verbatim, so that they can be written back. Only its text is normalized.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from textgen.data.cleaning.mojibake import has_mojibake, repair_mojibake
from textgen.data.formats.base import STREAM_SAMPLE_CHARACTERS, ParseContext
from textgen.data.formats.parser import build_parse_context, parse_stream
from textgen.data.options import LoadOptions
from textgen.data.report import LoadReport
from textgen.data.tables.columns import resolve_column_names, select_columns
from textgen.data.tables.table import HeaderRow, Row, Table
from textgen.text.chunks import BATCH_CHARACTERS, ITEM_OVERHEAD_CHARACTERS
from textgen.text.encoding import normalize_text
from textgen.text.files import get_format_suffix, open_binary
from textgen.text.streams import LineReader

STDIN_PATH = "-"


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of an input.

    Attributes:
        column_names: The header, or the column numbers if there is none.
        rows: The cells of each row, including any `HeaderRow`.
        texts: The text to classify in each row that is not a `HeaderRow`.
        title_rows: The rows above the header.
        delimiter: The input's delimiter, or a comma if it has none.
        needs_byte_order_mark: Whether a spreadsheet would read the input correctly, but would
            misread its characters in UTF-8 without a byte-order mark.
    """

    column_names: list[str]
    rows: list[Row]
    texts: list[str]
    title_rows: Sequence[Row] = ()
    delimiter: str = ","
    needs_byte_order_mark: bool = False

    @classmethod
    def from_texts(cls, texts: list[str]) -> RowBatch:
        """Return a batch with `texts` as its only column."""
        return cls(["text"], [[text] for text in texts], texts)


def stream_rows(
    path: str, options: LoadOptions, on_message: Callable[[str], None]
) -> Iterator[RowBatch]:
    """Yield every row of a table, or every line of any other input as soon as it is available.

    Args:
        path: A file, whose format is detected as in a batch load, or "-" for standard input.
            A pipe is parsed as a table only if its suffix or `options` require one.
        options: The encoding and the columns.
        on_message: Called with each description of what was selected or changed.
    """
    opened_stream: AbstractContextManager[Any]
    if path == STDIN_PATH:
        source_name = "standard input"
        opened_stream = nullcontext(sys.stdin.buffer)
    else:
        source_name = path
        opened_stream = open_binary(path)
    report = LoadReport()
    suffix = get_format_suffix(Path(path))
    context = build_parse_context(source_name, suffix, options, report, options.requires_table)

    with opened_stream as stream:
        reader = LineReader(stream, source_name, options.encoding)
        content: Table | Iterator[list[str]] = reader.iter_blocks()
        # Detection would delay the first lines of a pipe.
        file_path = Path(path) if path != STDIN_PATH and os.path.isfile(path) else None
        if file_path or context.expects_table:
            content = parse_stream(file_path, reader, context)
        table = content if isinstance(content, Table) else None
        for message in options.list_unused_table_options(source_name, table):
            on_message(message)
        if isinstance(content, Table):
            yield from _iter_table_batches(content, reader, context, on_message)
        else:
            for lines in content:
                rows = [[line.rstrip("\r\n")] for line in lines]
                texts = _repair_texts([normalize_text(line) for (line,) in rows], report)
                yield RowBatch(["text"], rows, texts)
    for message in report.format_messages():
        on_message(message)


def _repair_texts(texts: list[str], report: LoadReport) -> list[str]:
    if not has_mojibake("".join(texts)):
        return texts
    return [repair_mojibake(text, report) for text in texts]


def _iter_table_batches(
    table: Table, reader: LineReader, context: ParseContext, on_message: Callable[[str], None]
) -> Iterator[RowBatch]:
    row_batches = _batch_rows(table.rows)
    has_named_column = bool(resolve_column_names(table, context.options).text)
    sample_batch_count = 1 if has_named_column else STREAM_SAMPLE_CHARACTERS // BATCH_CHARACTERS
    sample_batches = list(islice(row_batches, sample_batch_count))
    sample_rows = _filter_data_rows(chain.from_iterable(sample_batches))
    columns = select_columns(table, sample_rows, context.source_name, context.options)
    on_message(columns.format_summary())
    column_names = table.header or table.column_names
    needs_byte_order_mark = not reader.is_plain_utf_8
    if table.sheet_name:
        cells = chain(column_names, *sample_rows)
        needs_byte_order_mark = not all(map(str.isascii, cells))
    del sample_rows

    for rows in chain(iter(sample_batches), row_batches):
        texts = list(map(columns.extract_text, _filter_data_rows(rows)))
        yield RowBatch(
            column_names,
            rows,
            _repair_texts(texts, context.report),
            table.title_rows,
            table.delimiter or ",",
            needs_byte_order_mark,
        )


def _filter_data_rows(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if type(row) is not HeaderRow]


def _batch_rows(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Group `rows` by size. No batch is started by a `HeaderRow`, so that each has a text."""
    batch: list[Row] = []
    character_count = 0
    for row in rows:
        if character_count >= BATCH_CHARACTERS and type(row) is not HeaderRow:
            yield batch
            batch = []
            character_count = 0
        batch.append(row)
        character_count += sum(map(len, row)) + len(row) + ITEM_OVERHEAD_CHARACTERS
    if batch:
        yield batch
