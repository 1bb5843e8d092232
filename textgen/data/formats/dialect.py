"""Detecting the delimiter, the width and the quoting convention of delimited text.

`csv.Sniffer` is not used, because it ignores the header and takes punctuation for a delimiter.
"""

import csv
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

from textgen.data.labels import is_categorical, is_number
from textgen.data.tables.header import MAX_TITLE_ROWS, count_known_names
from textgen.data.tables.table import Row, is_blank_row

SAMPLE_LINE_COUNT = 2000
QUOTING_SAMPLE_LINE_COUNT = 20_000
NO_DELIMITER = "\0"  # for a single column: decoded text never contains NUL

_DELIMITERS = "\t,;|"  # in order of preference
_MAX_FIELD_CHARACTERS = 2**31 - 1
_MIN_CONSISTENCY = 0.5
_CONSISTENCY_TOLERANCE = 0.1  # within this of the best, other evidence decides
_MIN_PUNCTUATED_ROW_FRACTION = 0.8
_MAX_LABEL_WORDS = 3


@dataclass(frozen=True)
class Dialect:
    """How to split lines into cells.

    Attributes:
        delimiter: The character between cells.
        has_quoting: If false, a quotation mark is an ordinary character.
        skips_spaces: Whether the spaces after a delimiter belong to it, and not to the next cell.
    """

    delimiter: str
    has_quoting: bool = True
    skips_spaces: bool = False

    def create_reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        """Return a `csv.reader` of `lines`. If `strict`, invalid quoting raises `csv.Error`."""
        csv.field_size_limit(_MAX_FIELD_CHARACTERS)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            skipinitialspace=self.skips_spaces,
            strict=strict,
        )


class DialectFit:
    """The rows that a dialect gives for a sample, and the evidence that it is the file's.

    Args:
        lines: The first lines of the file.
        dialect: The dialect to try.
        known_names: The normalized names that identify a header.

    Attributes:
        rows: The non-blank rows.
        column_count: The header's number of cells or else the most frequent number above 1.
        consistency: The fraction of rows that have the most frequent number of cells above 1.
        name_count: The number of known names in the header, or 0 if no header is recognized.
    """

    def __init__(self, lines: list[str], dialect: Dialect, known_names: Collection[str]) -> None:
        self.dialect = dialect
        self.rows: list[Row] = [
            row for row in dialect.create_reader(lines) if not is_blank_row(row)
        ]
        self._is_truncated = len(lines) >= SAMPLE_LINE_COUNT
        self._name_counts = [
            count_known_names(row, known_names) for row in self.rows[:MAX_TITLE_ROWS]
        ]
        self._split_rows = [row for row in self.rows if len(row) > 1]
        width_counts = Counter(map(len, self._split_rows))
        usual_width = max(width_counts, key=lambda width: (width_counts[width], width), default=1)
        self.consistency = width_counts[usual_width] / max(len(self.rows), 1)
        self._header_index = self._find_header_index()
        self.name_count = 0 if self._header_index is None else self._name_counts[self._header_index]
        self.column_count = self._select_column_count(usual_width)

    @classmethod
    def from_delimiter(cls, lines: list[str], delimiter: str, known_names: Collection[str]) -> Self:
        """Return the fit of the best dialect with `delimiter`. The arguments are the class's."""
        fit = cls(lines, Dialect(delimiter), known_names)
        if delimiter != " " and fit._may_have_spaced_quotes(lines):
            skipping_fit = cls(lines, Dialect(delimiter, skips_spaces=True), known_names)
            if skipping_fit.consistency > fit.consistency or not fit.has_boundaries:
                skipping_fit.has_boundaries = fit.has_boundaries
                fit = skipping_fit
        if delimiter == "\t" and fit.consistency < 1:
            unquoted_fit = cls(lines, Dialect(delimiter, has_quoting=False), known_names)
            fit = max(fit, unquoted_fit, key=lambda candidate: candidate.consistency)
        return fit

    @cached_property
    def has_boundaries(self) -> bool:
        """Whether enough rows have a delimiter that cannot be punctuation."""
        min_count = (1 - _MIN_PUNCTUATED_ROW_FRACTION) * len(self._split_rows)
        running_counts = accumulate(any(self._iter_boundaries(row)) for row in self._split_rows)
        return any(count > min_count for count in running_counts)

    @property
    def has_named_header(self) -> bool:
        """Whether a header identifies the delimiter, however inconsistent the other rows are."""
        if self.name_count == 1 and self._header_index == 0:
            return all(self._iter_boundaries(self.rows[0]))
        return self.name_count > 1

    @property
    def rank(self) -> tuple[float, ...]:
        """A key that is larger for the better of two fits that are about equally consistent."""
        widths = list(map(len, self.rows))
        return (
            self.name_count > 1,
            self.has_boundaries,
            self.name_count,
            -widths.index(self.column_count),  # the header has the table's delimiter
            round(self.consistency, 2),
            self.dialect.delimiter == "\t",  # text rarely contains a tab
        )

    def count_boundaries(self) -> int:
        """Return the number of delimiters that cannot be punctuation."""
        return sum(sum(self._iter_boundaries(row)) for row in self._split_rows)

    def has_label_column(self) -> bool:
        """Return whether the first or the last column contains labels."""
        for index in (0, -1):
            cells = [row[index] for row in self._split_rows]
            # One value is more probably a refrain, unless the rest of a sorted file has others.
            if is_label_column(cells) and (len(set(cells)) > 1 or self._is_truncated):
                return True
        return False

    def is_punctuation(self) -> bool:
        """Return whether the delimiter is part of the text, and separates no header or labels."""
        if self.has_boundaries or self.has_named_header:
            return False
        for row, name_count in zip(self.rows, self._name_counts, strict=False):
            if name_count and len(row) in (1, self.column_count):
                return sum(bool(cell.strip()) for cell in row) == 1
        first_row = self.rows[0]
        if len(first_row) == self.column_count and all(self._iter_boundaries(first_row)):
            return False
        return not self.has_label_column()

    def _may_have_spaced_quotes(self, lines: list[str]) -> bool:
        """Return whether spaces may need skipping, as in: 1, "a, b". Otherwise they are data."""
        if self.consistency == 1 and self.has_boundaries:
            return False
        spaced_delimiter = f"{self.dialect.delimiter} "
        if self._is_truncated and spaced_delimiter in lines[0]:
            return True
        return any(f'{spaced_delimiter}"' in line for line in lines)

    def _iter_boundaries(self, row: Row) -> Iterable[bool]:
        """Yield for each delimiter whether it is neither a decimal comma nor before a space."""
        delimiter = self.dialect.delimiter
        for left, right in pairwise(row):
            is_decimal_comma = delimiter == "," and left[-1:].isdigit() and right[:1].isdigit()
            yield delimiter == "\t" or not (is_decimal_comma or right[:1] in ' "”')

    def _find_header_index(self) -> int | None:
        """Return the row that has several known names, or else the first split row, if named."""
        indices = [index for index, row in enumerate(self.rows[:MAX_TITLE_ROWS]) if len(row) > 1]
        if not indices:
            return None
        best_index = max(indices, key=self._name_counts.__getitem__)
        if self._name_counts[best_index] > 1:
            return best_index
        return indices[0] if self._name_counts[indices[0]] else None

    def _select_column_count(self, usual_width: int) -> int:
        """Prefer the header's width, since rows may omit cells or contain unquoted delimiters."""
        if not self._split_rows:
            return 1
        header_index = self._header_index or 0
        header = self.rows[header_index]
        widths = [len(row) for row in self.rows[header_index + 1 :]]
        if len(header) >= usual_width:
            is_name_row = all(self._iter_boundaries(header)) and not any(map(is_number, header))
            is_header = self.has_named_header or (is_name_row and len(header) in widths)
        else:  # unless some row has as few cells, the header lacks a name for an index column
            is_header = self.has_named_header and len(header) in widths
        return len(header) if is_header else usual_width


def list_dialect_fits(
    lines: list[str], delimiter: str | None, known_names: Collection[str]
) -> list[DialectFit]:
    """Return the plausible ways to split `lines`, the best first. There are none for one column.

    Args:
        lines: The first lines of a file.
        delimiter: The only delimiter to try, or None for the conventional ones.
        known_names: The normalized names that identify a header.
    """
    fits = []
    for candidate in delimiter or _DELIMITERS:
        if not any(candidate in line for line in lines):
            continue
        fit = DialectFit.from_delimiter(lines, candidate, known_names)
        if fit.name_count == fit.column_count and fit.consistency == 1 and fit.has_boundaries:
            return [fit]  # every name is known and every row fits, so no other can be better
        if fit.column_count > 1:
            fits.append(fit)
    if delimiter:
        return fits
    fits = [fit for fit in fits if fit.consistency >= _MIN_CONSISTENCY or fit.has_named_header]
    fits = [fit for fit in fits if not fit.is_punctuation()]
    min_consistency = max((fit.consistency for fit in fits), default=0) - _CONSISTENCY_TOLERANCE
    fits = [fit for fit in fits if fit.consistency >= min_consistency or fit.has_named_header]
    if len(fits) > 1:
        fits.sort(key=lambda fit: (fit.rank, fit.count_boundaries()), reverse=True)
    return fits


def is_label_column(cells: list[str]) -> bool:
    """Return whether `cells` are recurring values of a few words, and are not all blank."""
    counts = Counter(cell.strip() for cell in cells)
    has_short_cells = all(len(cell.split()) <= _MAX_LABEL_WORDS for cell in counts)
    return any(counts) and has_short_cells and is_categorical(counts)


def has_unescaped_quotes(lines: list[str], delimiter: str, column_count: int) -> bool:
    """Return whether CSV quoting would fail on `lines`, or merge rows of `column_count` cells."""
    unquoted_widths = list(map(len, Dialect(delimiter, has_quoting=False).create_reader(lines)))
    valid_unquoted_count = unquoted_widths.count(column_count)
    if valid_unquoted_count < sum(width > 1 for width in unquoted_widths):
        return False
    try:
        quoted_widths = list(map(len, Dialect(delimiter).create_reader(lines, strict=True)))
    except csv.Error as error:
        # A sample may end inside a valid quoted cell. csv.Error has no subclass for that case.
        is_truncated = len(lines) >= QUOTING_SAMPLE_LINE_COUNT and "end of data" in str(error)
        return not is_truncated
    return column_count > 1 and quoted_widths.count(column_count) < valid_unquoted_count
