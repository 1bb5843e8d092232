"""The configuration of a load."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from textgen.data.tables.table import Table
from textgen.errors import ParameterError
from textgen.messages import Message

_DELIMITER_BY_NAME = {"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_DELIMITER_PATTERN = r'[^\w".\r\n\0]'


class ColumnNames(NamedTuple):
    """A table's text and label columns, in the syntax of `text_column` and `label_column`."""

    text: str | None = None
    label: str | None = None


@dataclass(frozen=True, kw_only=True)
class LoadPolicy:
    """Overrides of the loader's heuristics, for reproducing the text that a model was trained on.

    Attributes:
        directory_suffixes: If given, only files with these suffixes are loaded from a directory.
        detect_tables_by_content: If false, files are parsed as tables only if columns are
            required, or if every path is a file with a table suffix.
        drop_unlabelled_rows: Whether to drop a generator's rows that have an empty label.
        force_single_line_rows: Whether each row is an item with its whitespace collapsed, even if
            many rows have several lines.
        reject_raw_mojibake: Whether a `raw` load fails if the detected encoding gives mojibake.
    """

    directory_suffixes: tuple[str, ...] | None = None
    detect_tables_by_content: bool = True
    drop_unlabelled_rows: bool = False
    force_single_line_rows: bool = False
    reject_raw_mojibake: bool = True


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """How to load input. An option that is None is inferred from the content.

    Attributes:
        encoding: The encoding of text files.
        text_column: The name or 1-based number of a table's text column. "a+b" joins two columns.
        label_column: The name or 1-based number of a table's label column.
        delimiter: The character between the cells of delimited text, or a name such as "tab".
        sheet: The name or 1-based number of a workbook's sheet.
        for_classifier: Whether to load labelled examples, which are neither cleaned nor redacted.
        no_labels: Whether to ignore labels.
        raw: Whether to skip cleaning, and load everything but tables as plain text.
        keep_private: Whether to skip redaction.
        default_columns: The columns that a model was trained on, used if a table has them.
        policy: Overrides of the loader's heuristics.
    """

    encoding: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    for_classifier: bool = False
    no_labels: bool = False
    raw: bool = False
    keep_private: bool = False
    default_columns: ColumnNames = ColumnNames()  # noqa: RUF009 (immutable)
    policy: LoadPolicy = LoadPolicy()

    def __post_init__(self) -> None:
        character = self.delimiter_character
        if character and not re.fullmatch(_DELIMITER_PATTERN, character):
            message = Message(
                "`delimiter` must be tab, or one symbol other than a quotation mark or a period, "
                "not {delimiter!r}.",
                delimiter=self.delimiter,
            )
            raise ParameterError(message, "delimiter", self.delimiter)

    @property
    def delimiter_character(self) -> str | None:
        """`delimiter`, with a name converted to its character."""
        return self.delimiter and _DELIMITER_BY_NAME.get(self.delimiter.lower(), self.delimiter)

    @property
    def requires_table(self) -> bool:
        """Whether an option is set that makes a text file a table, whatever its suffix."""
        return bool(self.text_column or self.label_column or self.delimiter)

    def list_unused_table_options(self, source_name: str, table: Table | None) -> list[str]:
        """Return a message for each option that does not apply to a source and its `table`."""
        messages: list[str] = []
        if self.delimiter and not (table and table.delimiter):
            template = "`delimiter` does not apply to {name}, which is not delimited text."
            messages.append(Message(template, name=source_name))
        if self.sheet and not (table and table.sheet_name):
            template = "`sheet` does not apply to {name}, which is not a workbook."
            messages.append(Message(template, name=source_name))
        return messages

    @property
    def expected_column_names(self) -> list[str]:
        """The names that a table's header is expected to contain."""
        selectors = [self.text_column, self.label_column, *self.default_columns]
        return [name for selector in selectors if selector for name in selector.split("+")]
