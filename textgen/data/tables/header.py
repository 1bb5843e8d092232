"""Separating a table's title rows, header rows and body.

A row is a header if it has a conventional column name, or if its cells differ in type from the
columns below them. One cell that has its column's type makes the row data.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain

from textgen.data.errors import NoTextError
from textgen.data.labels import is_categorical, is_number, normalize_label
from textgen.data.tables.profile import is_code, is_timestamp
from textgen.data.tables.table import (
    COMMON_COLUMN_NAMES,
    HeaderRow,
    Row,
    Table,
    compact_column_name,
    is_blank_row,
    normalize_column_name,
    validate_padding,
)

MAX_TITLE_ROWS = 20

_SAMPLE_ROW_COUNT = 2000
_MAX_EXTRA_HEADER_ROWS = 2
_MIN_TYPED_ROWS = 3  # fewer do not show a column's type well enough to reject a row
_MAX_NAME_WORDS = 4
_MAX_COMPARED_CELL_LENGTH = 100
_MIN_PROSE_WORDS = 3
_MIN_PROSE_CELL_FRACTION = 0.9
_MAX_QUESTION_FRACTION = 0.05  # in a column whose heading is identified by being a question
_QUESTION_END = re.compile(r"[?？؟][ *]*+(?:\([^()]*\))?\Z")  # as in "Why? *" or "Why? (optional)"
_QUESTION_CODE_PATTERN = r"Q\d[\w.]*"
_MISSING_VALUES = {"-", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}
# Cells that occur only in the extra header rows of exports from Qualtrics and SurveyMonkey.
_SURVEY_MARKERS = ('{"ImportId":', "Open-Ended Response")


class _Evidence(IntEnum):
    """How strongly a cell suggests that it is a heading. The evidence of a row is their sum."""

    NONE = 0
    WEAK = 1  # a rare value would look the same
    STRONG = 2
    CONCLUSIVE = 3


def collect_known_names(expected_names: Collection[str]) -> set[str]:
    """Return the normalized names that identify a header, including `expected_names`."""
    names = {normalize_column_name(name) for name in expected_names if not name.isdigit()}
    return names | COMMON_COLUMN_NAMES


def count_known_names(row: Row, known_names: Collection[str]) -> int:
    """Return the number of cells of `row` that are among `known_names`."""
    short_cells = [cell for cell in row if len(cell) < 2 * _MAX_COMPARED_CELL_LENGTH]
    return sum(normalize_column_name(cell) in known_names for cell in short_cells)


def build_table(
    rows: Iterable[Row], column_count: int, source_name: str, expected_names: Collection[str]
) -> Table:
    """Detect the header among `rows`, any title rows above it, and any header rows below it.

    Args:
        rows: All rows of the input, of any length. Only a sample is consumed immediately.
        column_count: The length that each row is padded or truncated to.
        source_name: The input's name, for error messages.
        expected_names: Names that identify the header, in addition to the conventional ones.
    """
    remaining_rows = iter(rows)
    sample_rows: list[Row] = []
    non_blank_indices: list[int] = []
    for row in remaining_rows:
        if not is_blank_row(row):
            non_blank_indices.append(len(sample_rows))
        sample_rows.append(row)
        if len(non_blank_indices) == _SAMPLE_ROW_COUNT:
            break
    if not non_blank_indices:
        raise NoTextError(f"{source_name} is empty: it has no rows.")
    non_blank_rows = [sample_rows[index] for index in non_blank_indices]

    header_range = _find_header_rows(
        non_blank_rows, column_count, collect_known_names(expected_names)
    )
    if header_range:
        first_index, *extra_indices = non_blank_indices[header_range.start : header_range.stop]
        header = _resize_row(sample_rows[first_index], column_count)
        for index in extra_indices:
            sample_rows[index] = HeaderRow(_resize_row(sample_rows[index], column_count))
        body_start = first_index + 1
    else:
        header = None
        # A title row has fewer cells than the table.
        full_indices = (i for i in non_blank_indices if len(sample_rows[i]) >= column_count)
        first_index = body_start = next(full_indices, non_blank_indices[0])
    body_rows = chain(sample_rows[body_start:], remaining_rows)
    return Table(
        header,
        _iter_body_rows(body_rows, header, column_count, source_name),
        column_count,
        title_rows=sample_rows[:first_index],
    )


def _iter_body_rows(
    rows: Iterable[Row], header: Row | None, column_count: int, source_name: str
) -> Iterator[Row]:
    blank_row = [""] * column_count
    pending_line_count = 0  # deferred, because empty lines at the end of a file are not rows
    cell_count = 0
    for row_count, row in enumerate(rows, 1):
        if not row:
            pending_line_count += 1
            continue
        cell_count += len(row)
        if pending_line_count or len(row) != column_count:
            validate_padding(column_count, row_count, cell_count, source_name)
            yield from [blank_row] * pending_line_count
            pending_line_count = 0
            row = _resize_row(row, column_count)
        yield HeaderRow(row) if row == header else row  # concatenated files repeat the header


def _find_header_rows(rows: list[Row], column_count: int, known_names: set[str]) -> range:
    """Return the indices of the header and its extra rows. The range is empty if there is none."""
    for index in _list_header_candidates(rows, column_count, known_names):
        header = rows[index]
        following_rows = rows[index + 1 :]
        extra_count = _count_extra_header_rows(header, following_rows)
        body_rows = [row for row in following_rows[extra_count:] if row != header]
        if _is_header(header, body_rows, known_names):
            return range(index, index + 1 + extra_count)
    return range(0)


def _list_header_candidates(rows: list[Row], column_count: int, known_names: set[str]) -> list[int]:
    """Return the indices of the rows that could be the header, most probable first."""
    top_rows = rows[:MAX_TITLE_ROWS]
    name_counts = [count_known_names(row, known_names) for row in top_rows]
    is_prose_column = column_count == 1 and _is_prose([row[0] for row in rows[1:]])
    min_name_count = 1 if is_prose_column else 2
    candidates = [index for index, count in enumerate(name_counts) if count >= min_name_count]

    # Otherwise the header is the first row after the titles, or an incomplete row among them.
    for index, row in enumerate(top_rows):
        value_count = sum(bool(cell.strip()) for cell in row)
        is_title = column_count > 1 and (value_count < 2 or len(row) < column_count)
        if not is_title:
            candidates.append(index)
            break
        has_known_name = name_counts[index] > 0 and len(row) == column_count
        if has_known_name or 2 <= value_count < column_count:
            candidates.append(index)
    return candidates


def _is_header(row: Row, body_rows: list[Row], known_names: set[str]) -> bool:
    columns = _pair_with_columns(row, body_rows)
    names = [name for name, _ in columns]
    if names == [str(index) for index in range(len(names))]:  # the default names in pandas
        return any(_is_prose(values) for _, values in columns)
    for name, values in columns:
        if count_known_names([name], known_names) and not _contains_label(values, name):
            return True

    if _has_value(columns):
        return False
    evidence = sum(_weigh_heading(name, values, len(columns)) for name, values in columns)
    has_only_names = all(
        len(name.split()) <= _MAX_NAME_WORDS or _is_question(name) for name in names
    )
    return evidence >= (_Evidence.WEAK if has_only_names else _Evidence.STRONG)


def _count_extra_header_rows(header: Row, following_rows: list[Row]) -> int:
    """Count the rows below `header` that describe the columns too, as in a survey's export."""
    candidate_rows = following_rows[:_MAX_EXTRA_HEADER_ROWS]
    for row_count, row in enumerate(candidate_rows, 1):
        if any(cell.startswith(_SURVEY_MARKERS) for cell in row):
            return row_count
    body_rows = [row for row in following_rows[_MAX_EXTRA_HEADER_ROWS:] if row != header]
    if len(body_rows) < _MIN_TYPED_ROWS:
        return 0
    for row_count, row in enumerate(candidate_rows):
        if not _is_extra_header(row, header, body_rows):
            return row_count
    return len(candidate_rows)


def _is_extra_header(row: Row, header: Row, body_rows: list[Row]) -> bool:
    columns = _pair_with_columns(row, body_rows)
    if _has_value(columns):
        return False
    evidence = sum(_weigh_heading(name, values, len(columns)) for name, values in columns)
    if evidence and len(columns) > 1 and _spells_out_questions(row, header):
        return True
    if evidence == _Evidence.STRONG:  # a restated name, as in "ResponseId" above "Response ID"
        return bool(_compact_names(row) & _compact_names(header))
    return evidence >= _Evidence.CONCLUSIVE


def _spells_out_questions(row: Row, header: Row) -> bool:
    """Return whether `header` has codes such as "Q1", and `row` has several words below each."""
    wordings = [
        cell
        for name, cell in zip(header, row, strict=False)
        if re.fullmatch(_QUESTION_CODE_PATTERN, name)
    ]
    return bool(wordings) and all(len(wording.split()) > 1 for wording in wordings)


def _compact_names(row: Row) -> set[str]:
    return set(map(compact_column_name, row)) - {""}


def _has_value(columns: list[tuple[str, list[str]]]) -> bool:
    """Return whether a cell of `columns` is typical of data, or is one of its column's values."""
    if any(is_number(cell) or cell in values for cell, values in columns):
        return True
    return any(
        _contains_label(values, cell) or (is_timestamp(cell) and any(map(is_timestamp, values)))
        for cell, values in columns
    )


def _weigh_heading(cell: str, values: list[str], column_count: int) -> _Evidence:
    """Compare `cell` with the `values` below it, in a row of `column_count` non-blank cells."""
    values = [value for value in values if value.lower() not in _MISSING_VALUES]
    if not values or cell.lower() in _MISSING_VALUES:
        return _Evidence.NONE
    is_question = _is_question(cell) and (
        sum(map(_is_question, values)) <= _MAX_QUESTION_FRACTION * len(values)
    )
    if column_count > 1:
        if all(map(is_number, values)) or all(map(is_timestamp, values)):
            return _Evidence.CONCLUSIVE if is_question else _Evidence.STRONG
        if is_categorical(Counter(values)):
            return _Evidence.CONCLUSIVE if is_question else _Evidence.WEAK
        if all(map(is_code, values)) and not is_code(cell):
            return _Evidence.STRONG
        is_long_phrase = len(cell.split()) > _MAX_NAME_WORDS and cell[-1].isalnum()
        if is_long_phrase and not any(value[-1].isalnum() for value in values):
            return _Evidence.WEAK  # every value ends with punctuation
    is_single_word = len(cell.split()) == 1 and cell[-1].isalnum()
    if is_question or (is_single_word and _is_prose(values)):
        return _Evidence.WEAK
    return _Evidence.NONE


def _pair_with_columns(row: Row, body_rows: list[Row]) -> list[tuple[str, list[str]]]:
    """Return each non-blank cell of `row` with the non-blank cells below it, all stripped."""
    columns: list[tuple[str, list[str]]] = [(cell.strip(), []) for cell in row]
    for body_row in body_rows:
        for (_, values), cell in zip(columns, body_row, strict=False):
            if value := cell.strip():
                values.append(value)
    return [(name, values) for name, values in columns if name]


def _contains_label(cells: list[str], label: str) -> bool:
    if len(label) >= _MAX_COMPARED_CELL_LENGTH:
        return False
    short_cells = (cell for cell in cells if len(cell) < _MAX_COMPARED_CELL_LENGTH)
    return normalize_label(label) in map(normalize_label, dict.fromkeys(short_cells))


def _is_question(cell: str) -> bool:
    return bool(_QUESTION_END.search(cell))


def _is_prose(cells: Sequence[str]) -> bool:
    prose_cell_count = sum(
        len(cell.split(maxsplit=_MIN_PROSE_WORDS - 1)) == _MIN_PROSE_WORDS for cell in cells
    )
    return prose_cell_count > _MIN_PROSE_CELL_FRACTION * len(cells)


def _resize_row(row: Row, column_count: int) -> Row:
    if len(row) == column_count:
        return row
    return row[:column_count] + [""] * (column_count - len(row))
