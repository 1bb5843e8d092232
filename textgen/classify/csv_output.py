"""Formatting an input table, with columns for its predictions, as delimited text."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from textgen.classify.model import Prediction
from textgen.data.labels import Label
from textgen.data.streaming import RowBatch
from textgen.data.tables.table import HeaderRow, Row, is_blank_row
from textgen.text.escapes import FORMULA_PREFIXES, escape_spreadsheet_formula

_RENAMED_COLUMN_SUFFIX = " (given)"
# A number with a decimal comma. Three digits after the comma could be thousands instead.
_DECIMAL_COMMA_NUMBER = re.compile(r"[-+]?\d[\d. ]*,(?:\d\d?|\d{4,})(?: ?[^\d\s]{1,3})?")
_MAX_NUMBER_LENGTH = 30
# A spreadsheet may split lines at any of these, but not inside quotation marks.
_HIDDEN_FORMULA = re.compile(rf"[,;\t][{re.escape(FORMULA_PREFIXES)}]")


class CsvFormatter:
    """Formats the batches of an input with its own delimiter, header, rows and cells.

    Args:
        labels: The classifier's labels, each of which gets a probability column.
        explain: Returns the cell of an `explanation` column, or is None for no such column.
        line_terminator: Ends each row.
    """

    def __init__(
        self,
        labels: Sequence[Label],
        explain: Callable[[Prediction], str] | None = None,
        line_terminator: str = "\n",
    ) -> None:
        self._explain = explain
        self._line_terminator = line_terminator
        self._added_names = ["label", *(f"p({label})" for label in labels), "warning"]
        if explain:
            self._added_names.append("explanation")
        self._column_names: list[str] | None = None
        self._delimiter = ","
        self._has_decimal_commas = False

    def format_batch(self, batch: RowBatch, predictions: Iterable[Prediction]) -> str:
        """Return the lines of `batch`, after a header if its columns are new.

        Args:
            batch: The input's rows.
            predictions: A prediction for each of `batch.texts`. A row with no text gets no label.
        """
        lines: list[str] = []
        if batch.column_names != self._column_names:
            self._column_names = batch.column_names
            self._delimiter = batch.delimiter
            self._has_decimal_commas = batch.delimiter != "," and _has_decimal_commas(batch.rows)
            lines += map(self._format_cells, batch.title_rows)
            lines.append(self._format_cells(self._build_header(batch.column_names)))
        remaining_predictions = iter(predictions)
        for row in batch.rows:
            if type(row) is HeaderRow:
                added_cells = self._delimiter * len(self._added_names)
            else:
                added_cells = self._format_prediction(next(remaining_predictions), row)
            lines.append(self._format_cells(row) + added_cells)
        return self._line_terminator.join(lines) + self._line_terminator

    def _build_header(self, column_names: list[str]) -> Row:
        """Append the added columns. An input column that has one of their names is renamed."""
        used_names = {*column_names, *self._added_names}
        header = []
        for name in column_names:
            if name in self._added_names:
                while name in used_names:
                    name += _RENAMED_COLUMN_SUFFIX
            header.append(name)
        return header + self._added_names

    def _format_prediction(self, prediction: Prediction, row: Row) -> str:
        """Return the added cells of `row`, each preceded by the delimiter."""
        delimiter = self._delimiter
        if not prediction.text.strip():
            warning = "" if is_blank_row(row) else prediction.warning or ""
            cells = [warning if name == "warning" else "" for name in self._added_names]
            return delimiter + self._format_cells(cells)
        probabilities = [f"{probability:.6f}" for probability in prediction.probabilities.values()]
        if self._has_decimal_commas:
            probabilities = [probability.replace(".", ",") for probability in probabilities]
        warning = self._format_cell(prediction.warning) if prediction.warning else ""
        cells = ["", self._format_cell(str(prediction.label)), *probabilities, warning]
        if self._explain:
            cells.append(self._format_cell(self._explain(prediction)))
        return delimiter.join(cells)

    def _format_cells(self, cells: Row) -> str:
        return self._delimiter.join(map(self._format_cell, cells))

    def _format_cell(self, cell: str) -> str:
        """Escape and quote `cell`. `csv.writer` cannot quote a cell for another delimiter."""
        cell = escape_spreadsheet_formula(cell)
        delimiter = self._delimiter
        # Many readers of TSV do not unquote, and the others accept a quotation mark inside a cell.
        has_quote = cell.lstrip().startswith('"') if delimiter == "\t" else '"' in cell
        has_separator = delimiter in cell or "\n" in cell or "\r" in cell
        if has_quote or has_separator or _HIDDEN_FORMULA.search(cell):
            return '"' + cell.replace('"', '""') + '"'
        return cell


def _has_decimal_commas(rows: list[Row]) -> bool:
    short_cells = (cell for cell in chain.from_iterable(rows) if len(cell) <= _MAX_NUMBER_LENGTH)
    return any(map(_DECIMAL_COMMA_NUMBER.fullmatch, short_cells))
