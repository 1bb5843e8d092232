"""The table that every tabular format is parsed into, and conventional column names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textgen.errors import TextgenError

Row = list[str]

# Short rows are padded, so a few very wide rows could make the cost of a small input quadratic.
_PADDING_ALLOWANCE = 5_000_000
_MAX_PADDING_PER_CELL = 100

# What a spreadsheet shows for a formula that failed. As a text or a label, it is a missing value.
ERROR_VALUES = frozenset({"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})

TITLE_COLUMN_NAMES = {"title", "headline", "subject", "summary"}
TEXT_COLUMN_NAMES = {
    "article",
    "body",
    "comment",
    "content",
    "description",
    "document",
    "message",
    "phrase",
    "post",
    "review",
    "sentence",
    "text",
    "tweet",
}
UNAMBIGUOUS_LABEL_COLUMN_NAMES = {"label", "labels", "target", "class"}
LABEL_COLUMN_NAMES = UNAMBIGUOUS_LABEL_COLUMN_NAMES | {
    "category",
    "polarity",
    "sentiment",
    "style",
    "topic",
    "y",
}
COMMON_COLUMN_NAMES = (
    TITLE_COLUMN_NAMES
    | TEXT_COLUMN_NAMES
    | LABEL_COLUMN_NAMES
    | {"id", "name", "names", "lyrics", "quote", "rating", "score", "timestamp"}
)


class HeaderRow(list[str]):
    """A row below the header that is not data: a repeated header, or a survey's questions."""


@dataclass(frozen=True)
class Table:
    """Rows of strings, with an optional header.

    Attributes:
        header: The cells of the header row, or None if there is none.
        rows: Rows of `column_count` cells, including blank rows and `HeaderRow`s. It may be a
            single-use iterator.
        column_count: The number of columns.
        column_term: The format's term for a column, for messages.
        title_rows: The rows above the header, of any length.
        delimiter: The character between cells, if the table is delimited text.
        sheet_name: The name of the sheet, if the table is from a workbook.
        is_normalized: Whether the cells are known to be in Unicode NFC, with line feeds.
        text_column_name: The column with the text, if the format determines it.
    """

    header: Row | None
    rows: Iterable[Row]
    column_count: int
    column_term: str = "column"
    title_rows: Sequence[Row] = ()
    delimiter: str | None = None
    sheet_name: str | None = None
    is_normalized: bool = False
    text_column_name: str | None = None

    @property
    def column_names(self) -> list[str]:
        """The name of each column, or its 1-based number if it has no name."""
        cells = self.header or [""] * self.column_count
        return [cell.strip() or str(number) for number, cell in enumerate(cells, 1)]


def validate_padding(column_count: int, row_count: int, cell_count: int, source_name: str) -> None:
    """Raise `TextgenError` if a table is too sparse to be stored with every row at full width.

    Args:
        column_count: The table's width.
        row_count: The table's height.
        cell_count: The number of cells that the input contains.
        source_name: The input's name, for the error message.
    """
    if column_count * row_count > _PADDING_ALLOWANCE + _MAX_PADDING_PER_CELL * cell_count:
        raise TextgenError(
            f"{source_name} has {column_count:,} columns that are nearly empty. The limit is "
            f"{_PADDING_ALLOWANCE:,} cells, plus {_MAX_PADDING_PER_CELL} for each that is present. "
            "Delete the unused columns and rows."
        )


def is_blank_row(row: Row) -> bool:
    """Return whether `row` has nothing but whitespace."""
    return not any(map(str.strip, row))


def normalize_column_name(name: str) -> str:
    """Convert `name` to snake case, so that "fullText", "Full text" and "full_text" are equal."""
    name = unicodedata.normalize("NFC", name).strip(" \t\xa0,;")
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\s_-]+", "_", name.casefold())


def compact_column_name(name: str) -> str:
    """Normalize `name` and remove its word boundaries, so that "fulltext" equals "fullText"."""
    return normalize_column_name(name).replace("_", "")
