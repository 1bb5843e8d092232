"""CSV and TSV. `dialect` detects how their lines are split."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from textgen.data.formats.base import ContentType, ParseContext, TextFormat, TextSample
from textgen.data.formats.dialect import (
    NO_DELIMITER,
    QUOTING_SAMPLE_LINE_COUNT,
    SAMPLE_LINE_COUNT,
    Dialect,
    DialectFit,
    has_unescaped_quotes,
    is_label_column,
    list_dialect_fits,
)
from textgen.data.tables.header import build_table, collect_known_names, count_known_names
from textgen.data.tables.table import COMMON_COLUMN_NAMES, Row, Table, is_blank_row
from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.text.encoding import BYTE_ORDER_MARK

_DELIMITER_DIRECTIVE = re.compile(r'"?sep=([,;|\t])"?\s*')  # a first line that Excel obeys
# For detecting a table in a file without a table suffix.
_MIN_DETECTED_ROWS = 4
_MIN_DETECTED_ROW_FRACTION = 0.9
_TSV_HEADER_SAMPLE_ROWS = 3


def _detect_delimited(sample: TextSample, context: ParseContext) -> bool:
    if context.expects_table:
        return True
    if context.content_type is ContentType.PROSE and _is_tsv(sample.lines):
        return True
    return context.options.for_classifier and _has_header_or_labels(sample.lines, context)


def _is_tsv(lines: list[str]) -> bool:
    """Require a header or a label column, because numbered verses and plays contain tabs too."""
    rows = [line.split("\t") for line in lines if line.strip()]
    split_rows = [row for row in rows if len(row) > 1]
    if len(rows) < _MIN_DETECTED_ROWS or len(split_rows) < _MIN_DETECTED_ROW_FRACTION * len(rows):
        return False
    has_header = any(
        len(row) > 1 and count_known_names(row, COMMON_COLUMN_NAMES)
        for row in rows[:_TSV_HEADER_SAMPLE_ROWS]
    )
    return has_header or is_label_column([row[-1] for row in split_rows if row[0]])


def _has_header_or_labels(lines: list[str], context: ParseContext) -> bool:
    fits = _list_fits([f"{line}\n" for line in lines], None, context)
    if not fits:
        return False
    fit = fits[0]
    is_regular = fit.has_boundaries and fit.consistency >= _MIN_DETECTED_ROW_FRACTION
    has_labels = len(fit.rows) >= _MIN_DETECTED_ROWS and fit.has_label_column()
    return fit.has_named_header or (is_regular and has_labels)


def _list_fits(lines: list[str], delimiter: str | None, context: ParseContext) -> list[DialectFit]:
    known_names = collect_known_names(context.options.expected_column_names)
    return list_dialect_fits(lines, delimiter, known_names)


def _parse_text(text: str, context: ParseContext) -> Table:
    text = text.replace(f"\n{BYTE_ORDER_MARK}", "\n")  # as in concatenated files
    return replace(_parse_lines(io.StringIO(text), context), is_normalized=True)


def _parse_lines(lines: Iterable[str], context: ParseContext) -> Table:
    remaining_lines = iter(lines)
    sample_lines = _read_sample(remaining_lines)
    delimiter = context.options.delimiter_character
    directive_rows = []
    if sample_lines and (directive := _DELIMITER_DIRECTIVE.fullmatch(sample_lines[0])):
        delimiter = delimiter or directive[1]
        directive_rows = [["sep=", ""]]  # which the delimiter joins
        del sample_lines[0]

    if fit := _select_fit(sample_lines, delimiter, context):
        dialect, column_count = fit.dialect, fit.column_count
        delimiter = dialect.delimiter
    else:
        dialect, column_count = Dialect(NO_DELIMITER), 1
    if dialect.delimiter in ("\t", NO_DELIMITER):  # such files often do not escape quotation marks
        sample_lines += islice(remaining_lines, QUOTING_SAMPLE_LINE_COUNT)
        has_quoting = not has_unescaped_quotes(sample_lines, dialect.delimiter, column_count)
        dialect = replace(dialect, has_quoting=has_quoting)

    reader = dialect.create_reader(chain(sample_lines, remaining_lines), strict=True)
    rows = _iter_validated_rows(reader, column_count, context.source_name, len(directive_rows))
    expected_names = context.options.expected_column_names
    table = build_table(rows, column_count, context.source_name, expected_names)
    return replace(
        table,
        title_rows=[*directive_rows, *table.title_rows],
        delimiter=delimiter or ("\t" if context.suffix == ".tsv" else ","),
    )


def _select_fit(
    lines: list[str], delimiter: str | None, context: ParseContext
) -> DialectFit | None:
    """Return the best fit, or None for a single column. A tie is reported."""
    fits = _list_fits(lines, delimiter, context)
    if len(fits) > 1 and fits[0].rank == fits[1].rank:
        message = Message(
            "Split {source_name} at {delimiter!r}. If it is separated by {alternative!r}, set "
            "`delimiter`.",
            source_name=context.source_name,
            delimiter=fits[0].dialect.delimiter,
            alternative=fits[1].dialect.delimiter,
        )
        context.report.add_message(message)
    return fits[0] if fits else None


def _read_sample(lines: Iterator[str]) -> list[str]:
    """Consume `lines` up to the last of `SAMPLE_LINE_COUNT` that are not blank."""
    sample_lines = []
    non_blank_count = 0
    for line in lines:
        sample_lines.append(line)
        non_blank_count += not line.isspace()
        if non_blank_count == SAMPLE_LINE_COUNT:
            break
    return sample_lines


def _iter_validated_rows(
    reader: Any, column_count: int, source_name: str, line_offset: int
) -> Iterator[Row]:
    delimiter = reader.dialect.delimiter
    is_in_body = False
    try:
        for row in reader:
            if len(row) == column_count:
                is_in_body = True
            elif len(row) > column_count and not is_blank_row(row[column_count:]):
                if is_in_body:
                    message = Message(
                        "{source_name}, line {line_number}: expected {column_count} cells, but "
                        "found {cell_count}. Quote any text that contains {delimiter!r}, or set "
                        "`delimiter` if that is not the separator.",
                        source_name=source_name,
                        line_number=reader.line_num + line_offset,
                        column_count=column_count,
                        cell_count=len(row),
                        delimiter=delimiter,
                    )
                    raise TextgenError(message)
                row = [delimiter.join(row)]  # a title that contains the delimiter
            yield row
    except csv.Error as error:
        raise TextgenError(
            f"{source_name}, line {reader.line_num + line_offset}: invalid quoting ({error}). "
            "Inside a quoted cell, double each quotation mark."
        ) from None


FORMAT = TextFormat(
    detect=_detect_delimited,
    parse=_parse_text,
    parse_stream=_parse_lines,
    suffixes=(".csv", ".tsv"),
    content_type=ContentType.TABLE,
)
