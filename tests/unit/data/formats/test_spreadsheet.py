import datetime
import io
import zipfile

import openpyxl
import pytest

from tests.support.files import build_workbook
from tests.support.loading import load_file, load_text
from tests.support.tables import SENTENCES, stream_file, stream_texts
from textgen.data.options import ColumnNames
from textgen.errors import ParameterError, TextgenError

ODS_CELL = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
TWO_SHEETS = build_workbook(
    {
        "Reviews": [["id", "opinion"], *enumerate(SENTENCES[:3])],
        "Orders": [["id", "product"], *enumerate(SENTENCES[3:])],
    }
)


def build_sheet(rows, value_by_cell=None, format_by_cell=None):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell, value in (value_by_cell or {}).items():
        workbook.active[cell] = value
    for cell, number_format in (format_by_cell or {}).items():
        workbook.active[cell].number_format = number_format
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def build_ods(texts, last_row=""):
    """Return a sheet with `texts`, the empty rows that LibreOffice appends, and `last_row`."""
    rows = [f"<table:table-row>{ODS_CELL.format(text)}</table:table-row>" for text in texts]
    rows.append(
        '<table:table-row table:number-rows-repeated="1000000">'
        '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = f'<table:table table:name="A">{"".join(rows)}{last_row}</table:table>'
        archive.writestr("content.xml", table)
    return buffer.getvalue()


def test_trailing_empty_cells_in_ods_are_ignored():
    assert load_text("a.ods", build_ods(["text", *SENTENCES])).splitlines() == SENTENCES


def test_stray_cell_in_ods_is_rejected():
    last_row = f"<table:table-row>{ODS_CELL.format('x') * 6}</table:table-row>"
    with pytest.raises(TextgenError, match="1,000,021 rows and 6 columns"):
        load_file("a.ods", build_ods(SENTENCES, last_row))


def test_largest_sheet_is_selected_and_the_others_are_named():
    documents = load_file("a.xlsx", TWO_SHEETS)
    assert len(documents.texts) == len(SENTENCES[3:])
    assert "skipped Reviews" in " ".join(documents.messages)


@pytest.mark.parametrize(
    "options",
    [
        {"sheet": "reviews"},
        {"sheet": "1"},
        {"text_column": "opinion"},
        {"default_columns": ColumnNames("opinion")},
    ],
)
def test_sheet_is_selected_by_name_or_by_column(options):
    assert stream_texts("a.xlsx", TWO_SHEETS, **options) == SENTENCES[:3]


def test_unknown_sheet_error_lists_the_sheets():
    with pytest.raises(ParameterError, match="Its sheets are: Reviews, Orders"):
        load_file("a.xlsx", TWO_SHEETS, sheet="3")


@pytest.mark.parametrize(
    ("value", "number_format", "expected_cell"),
    [
        (1234, "00000", "01234"),
        (123456, "00000", "123456"),
        (123456, r"000\-0000", "012-3456"),
        (-0.05, "0%", "-5%"),
        (0.12345, "0.0%", "12.345%"),
        (5, '0"%"', "5"),
        (1.005, "0.00", "1.005"),
    ],
)
def test_number_format_adds_zeros_or_a_percent_sign(value, number_format, expected_cell):
    rows = [["text", "n"], [SENTENCES[0], value]]
    (batch,), _ = stream_file("a.xlsx", build_sheet(rows, format_by_cell={"B2": number_format}))
    assert batch.rows == [[SENTENCES[0], expected_cell]]


@pytest.mark.parametrize("format_by_cell", [None, {"A1": "0%"}], ids=["calamine", "openpyxl"])
def test_both_readers_give_the_same_cells(format_by_cell):
    values = [" a_x000D_\nb", 3.0, True, datetime.date(2024, 5, 6), "#N/A", None, datetime.time(9)]
    rows = [[], [None, "text", *"abcdef"], [None, *values]]
    (batch,), _ = stream_file("a.xlsx", build_sheet(rows, format_by_cell=format_by_cell))
    assert batch.rows == [[" a\r\nb", "3", "TRUE", "2024-05-06", "#N/A", "", "09:00:00"]]


@pytest.mark.parametrize("stray_cell", ["Z300000", "AMJ8000"])
def test_stray_cell_does_not_change_the_texts(stray_cell):
    content = build_sheet([["id", "text"], *enumerate(SENTENCES)], {stray_cell: "x"})
    assert load_text("a.xlsx", content).splitlines() == SENTENCES


def test_long_string_in_many_cells_is_rejected():
    content = build_sheet([["text"], *[["a " * 16_000]] * 300])
    with pytest.raises(TextgenError, match="exceeds the limit"):
        load_file("a.xlsx", content)
