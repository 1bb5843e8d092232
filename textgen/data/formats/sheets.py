"""Reading the cells of a workbook's sheets.

calamine reads every format, and reads XLSX over ten times as fast as openpyxl. But it ignores
number formats, allocates the whole range of a sheet, and copies a shared string into each cell.
openpyxl reads the XLSX files for which one of those matters.
"""

import datetime
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from string import ascii_uppercase
from typing import Any, NamedTuple

from textgen.data.errors import UnreadableFileError
from textgen.data.formats.archives import ZIP_SIGNATURE, open_zip_archive, read_zip_member
from textgen.data.formats.base import ParseContext
from textgen.data.tables.table import Row
from textgen.errors import TextgenError

_MAX_CALAMINE_EMPTY_CELLS = 5_000_000  # each takes 32 bytes
_MAX_CALAMINE_STRING_BYTES = 1_000_000_000  # if every cell had the longest shared string
_MAX_CONSECUTIVE_BLANK_ROWS = 1000  # a stray cell can be a million rows below the table

_CELL_REFERENCE = re.compile(rb"""r\s*=\s*["']([A-Z]{1,3})(\d{1,9})["']""")
# A format that pads an integer with zeros, such as the postcode 00000 or 000\-0000.
_PADDING_FORMAT_PATTERN = r"0(?:(?:\\?[- ])?0)+"
# A style with such a format, or with a percentage. 9 and 10 are the built-in percentages.
_SIGNIFICANT_STYLE = re.compile(
    rf'formatCode="(?:{_PADDING_FORMAT_PATTERN}|[^"%]*%[^"]*)"|numFmtId="(?:9|10)"'.encode()
)
_ODS_CONTENT_MEMBER = "content.xml"
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*|/?)>")
_ODS_REPEAT_COUNT = re.compile(rb"""-repeated\s*=\s*["'](\d{1,18})""")
_ESCAPED_CHARACTER = re.compile("_x(00[01][0-9A-F])_")  # such as a carriage return


class Sheet(NamedTuple):
    """A worksheet.

    Attributes:
        name: The name on its tab.
        is_visible: Whether it is not hidden.
        read_rows: Returns its rows, without their trailing empty cells.
    """

    name: str
    is_visible: bool
    read_rows: Callable[[], list[Row]]


def list_sheets(data: bytes, context: ParseContext) -> list[Sheet]:
    """Return the worksheets of the workbook `data`, which is the input of `context`."""
    iter_sheets = _iter_calamine_sheets
    if data.startswith(ZIP_SIGNATURE):
        with open_zip_archive(data, context.source_name) as archive:
            if _ODS_CONTENT_MEMBER in archive.namelist():
                content = read_zip_member(archive, _ODS_CONTENT_MEMBER, context.source_name)
                _validate_ods_range(content, context.source_name)
            elif _requires_openpyxl(archive, context.source_name):
                iter_sheets = _iter_openpyxl_sheets
    with _translate_workbook_errors(context.source_name):
        return [
            Sheet(name, is_visible, partial(_collect_rows, rows, context))
            for name, is_visible, rows in iter_sheets(data)
        ]


def _validate_ods_range(content: bytes, source_name: str) -> None:
    """Raise an error if repeated rows and cells in `content` make the sheets' ranges too large."""
    used_ranges: list[tuple[int, int]] = [(0, 0)]  # the last row and column of each sheet
    row_count = column_count = value_count = 0
    for tag, attributes in map(re.Match.groups, _ODS_TAG.finditer(content)):
        repetition = _ODS_REPEAT_COUNT.search(attributes)
        repeat_count = int(repetition[1]) if repetition else 1
        if tag == b"table":
            used_ranges.append((0, 0))
            row_count = 0
        elif tag == b"table-row":
            row_count += repeat_count
            column_count = 0
        else:
            column_count += repeat_count
            if b"value" in attributes:
                value_count += 1
                used_ranges[-1] = (row_count, max(column_count, used_ranges[-1][1]))
    if sum(map(math.prod, used_ranges)) - value_count > _MAX_CALAMINE_EMPTY_CELLS:
        row_count, column_count = max(used_ranges, key=math.prod)
        raise TextgenError(
            f"{source_name} has a sheet of {row_count:,} rows and {column_count:,} columns, and "
            f"exceeds the limit of {_MAX_CALAMINE_EMPTY_CELLS:,} empty or repeated cells. Delete "
            "any stray cell far from the table, or save it as XLSX or CSV."
        )


def _requires_openpyxl(archive: zipfile.ZipFile, source_name: str) -> bool:
    max_string_bytes = 0
    total_cell_count = 0
    for name in archive.namelist():
        if not (name.startswith("xl/") and name.endswith(".xml")):
            continue
        content = read_zip_member(archive, name, source_name)
        if name.endswith("/styles.xml") and _SIGNIFICANT_STYLE.search(content):
            return True
        if name.endswith("/sharedStrings.xml"):
            max_string_bytes = max(map(len, content.split(b"si>")))
        elif references := _CELL_REFERENCE.findall(content):
            total_cell_count += len(references)
            if _count_spanned_cells(references) - len(references) > _MAX_CALAMINE_EMPTY_CELLS:
                return True
    return max_string_bytes * total_cell_count > _MAX_CALAMINE_STRING_BYTES


def _count_spanned_cells(references: list[tuple[bytes, bytes]]) -> int:
    """Return the size of the range from A1 that contains `references`, such as (b"B", b"7")."""
    column_names, row_numbers = zip(*references, strict=True)
    last_column_name = max(set(column_names), key=lambda name: (len(name), name))
    column_count = 0
    for letter in last_column_name:
        column_count = column_count * len(ascii_uppercase) + letter - ord("A") + 1
    return column_count * max(map(int, set(row_numbers)))


def _iter_calamine_sheets(data: bytes) -> Iterator[tuple[str, bool, Iterator[Row]]]:
    import python_calamine as calamine

    def iter_rows(sheet_name: str) -> Iterator[Row]:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
        if not sheet.height:
            return
        for values in sheet.iter_rows(preserve_errors=True):
            if values.count("") == len(values):
                yield []
            else:
                yield [_format_value(getattr(value, "value", value)) for value in values]

    workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    for metadata in workbook.sheets_metadata:
        if metadata.typ == calamine.SheetTypeEnum.WorkSheet:
            is_visible = metadata.visible == calamine.SheetVisibleEnum.Visible
            yield metadata.name, is_visible, iter_rows(metadata.name)


def _iter_openpyxl_sheets(data: bytes) -> Iterator[tuple[str, bool, Iterator[Row]]]:
    import openpyxl

    workbook = openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=True, keep_links=False
    )
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # so that rows are not padded to the declared width
        rows = (list(map(_format_styled_cell, cells)) for cells in sheet.iter_rows())
        yield sheet.title, sheet.sheet_state == "visible", rows


def _collect_rows(rows: Iterable[Row], context: ParseContext) -> list[Row]:
    collected_rows: list[Row] = []
    blank_count = 0
    with _translate_workbook_errors(context.source_name):
        for row in rows:
            if not any(row):
                blank_count += 1
                if row or blank_count % _MAX_CONSECUTIVE_BLANK_ROWS == 0:
                    cost = len(row) or _MAX_CONSECUTIVE_BLANK_ROWS
                    context.budget.consume(cost, context.source_name)
                continue
            context.budget.consume(len(row) + sum(map(len, row)), context.source_name)
            if blank_count > _MAX_CONSECUTIVE_BLANK_ROWS:
                context.report.add_count("Dropped", "blank row{s} above a stray cell", blank_count)
            else:
                collected_rows += [[]] * blank_count
            blank_count = 0
            while not row[-1]:
                row.pop()
            collected_rows.append(row)
    return collected_rows


def _format_styled_cell(cell: Any) -> str:
    """Format an openpyxl cell. Its number format may add zeros or a percent sign, but not round."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), _format_value(value))
    text = _format_value(value)
    if type(value) not in (int, float):
        return text
    number_format = cell.number_format
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):  # a quoted or escaped sign does not scale
        return f"{Decimal(text).scaleb(2):f}%"
    if text.isdigit() and re.fullmatch(_PADDING_FORMAT_PATTERN, number_format):
        return _pad_integer(text, number_format.replace("\\", ""))
    return text


def _pad_integer(digits: str, template: str) -> str:
    """Replace the zeros of `template`, such as "000-0000", with `digits`, from the right."""
    digit_count = template.count("0")
    digits = digits.zfill(digit_count)
    return digits[:-digit_count] + template.replace("0", "{}").format(*digits[-digit_count:])


def _format_value(value: Any) -> str:
    """Format `value` as a spreadsheet's CSV export would, with dates in ISO 8601."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time.min:
        return str(value.date())
    return str(value)


@contextmanager
def _translate_workbook_errors(source_name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about features that openpyxl cannot save
            yield
    except TextgenError:
        raise
    except Exception as error:  # openpyxl does not validate, so a corrupt file raises any type
        raise UnreadableFileError(
            f"{source_name} is a corrupt or password-protected workbook ({error}). "
            "Save it again, or export it as CSV."
        ) from None
