"""Excel and OpenDocument workbooks: selecting the sheets that make up the table."""

from dataclasses import replace

from textgen.data.errors import NoTextError
from textgen.data.formats.base import BinaryFormat, ContentType, ParseContext
from textgen.data.formats.sheets import Sheet, list_sheets
from textgen.data.report import format_list
from textgen.data.tables.columns import filter_existing_names
from textgen.data.tables.header import build_table
from textgen.data.tables.table import Row, Table, is_blank_row, validate_padding
from textgen.errors import ParameterError
from textgen.messages import Message


def _parse_workbook(data: bytes, context: ParseContext) -> Table:
    """Return the requested sheet, or else the best one and all that have the same header."""
    sheets = list_sheets(data, context)
    if context.options.sheet:
        sheets = [_find_sheet(sheets, context.options.sheet, context.source_name)]
    else:
        sheets = [sheet for sheet in sheets if sheet.is_visible]
    tables = [table for sheet in sheets if (table := _build_sheet_table(sheet, context))]
    if not tables:
        description = f"The sheet {sheets[0].name} of " if context.options.sheet else ""
        raise NoTextError(f"{description}{context.source_name} is empty: it has no rows.")
    if len(tables) == 1:
        return tables[0]

    best_table = max(tables, key=lambda table: _rank_table(table, context))
    selected_tables = []
    skipped_names = []
    for table in tables:
        if table is best_table or (table.header and table.header == best_table.header):
            selected_tables.append(table)
        else:
            skipped_names.append(str(table.sheet_name))
    summary = "Selected the sheet " + format_list(
        str(table.sheet_name) for table in selected_tables
    )
    if skipped_names:
        summary += f", and skipped {format_list(skipped_names)}"
    context.report.add_message(Message("{summary}. `sheet` selects one.", summary=summary))
    rows = [row for table in selected_tables for row in table.rows]
    return replace(selected_tables[0], rows=rows)


def _find_sheet(sheets: list[Sheet], selector: str, source_name: str) -> Sheet:
    """Return the sheet that `selector` names. A 1-based number counts the visible sheets."""
    visible_sheets = [sheet for sheet in sheets if sheet.is_visible]
    sheet_by_selector = {str(number): sheet for number, sheet in enumerate(visible_sheets, 1)}
    sheet_by_selector |= {sheet.name.strip().casefold(): sheet for sheet in sheets}
    if sheet := sheet_by_selector.get(selector.strip().casefold()):
        return sheet
    message = Message(
        "`sheet`: {source_name} has no sheet {selector!r}. Its sheets are: {names}.",
        source_name=source_name,
        selector=selector,
        names=", ".join(sheet.name for sheet in sheets),
    )
    raise ParameterError(message, "sheet", selector)


def _build_sheet_table(sheet: Sheet, context: ParseContext) -> Table | None:
    rows = sheet.read_rows()
    if all(map(is_blank_row, rows)):
        return None
    first_row_index = next(index for index, row in enumerate(rows) if row)
    first_column_index = min(_count_leading_empty_cells(row) for row in rows if row)
    column_count = max(map(len, rows)) - first_column_index
    cropped_rows = [row[first_column_index:] for row in rows[first_row_index:]]
    cell_count = sum(len(row) - row.count("") for row in cropped_rows)
    validate_padding(column_count, len(cropped_rows), cell_count, context.source_name)
    # Pad the rows, since a short one would be taken for a title.
    padded_rows = (row + [""] * (column_count - len(row)) for row in cropped_rows)
    expected_names = context.options.expected_column_names
    table = build_table(padded_rows, column_count, context.source_name, expected_names)
    return replace(table, rows=list(table.rows), sheet_name=sheet.name)


def _count_leading_empty_cells(row: Row) -> int:
    return next(index for index, cell in enumerate(row) if cell)


def _rank_table(table: Table, context: ParseContext) -> tuple[bool, bool, int]:
    """Prefer a sheet with the requested or the model's columns, and then the most characters."""
    options = context.options
    text_name = options.text_column or options.default_columns.text
    label_name = options.label_column or options.default_columns.label
    has_named_rows = table.header is not None and bool(table.rows)
    return (
        has_named_rows and bool(filter_existing_names(table, text_name)),
        has_named_rows and not options.no_labels and bool(filter_existing_names(table, label_name)),
        sum(len(cell) for row in table.rows for cell in row),
    )


FORMAT = BinaryFormat(
    suffixes=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    content_type=ContentType.TABLE,
    parse=_parse_workbook,
)
