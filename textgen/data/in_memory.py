"""Converting the data arguments of the Python API to sources: paths, lists and data frames.

Data frames and series are recognized by their methods, so neither pandas nor polars is imported.
"""

import os
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from textgen.data.errors import NoTextError
from textgen.data.labels import Label
from textgen.data.tables.table import Table, validate_padding
from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.text.encoding import sanitize_text
from textgen.text.files import PathLike

DataArgument = PathLike | Iterable[Any]  # a path, several paths, a data frame, or a series of texts

_MIN_BLANK_LINE_FRACTION = 0.02  # with more empty strings than this, a list is the lines of a text
_PATH_PATTERN = r".{0,250}(?:[/\\]\S*|\.\w+)"  # has a directory separator or a suffix
_MAX_DISPLAY_LENGTH = 60


@dataclass(frozen=True, eq=False)
class InMemorySource:
    """A table that was passed from Python.

    Attributes:
        name: The default name of a run that is trained on it.
        columns: Lists of equal length, in which None is a missing value.
        is_data_frame: If false, the columns are "text" and optionally "label".
    """

    name: str
    columns: dict[str, list[Any]]
    is_data_frame: bool = True

    def __str__(self) -> str:
        return f"the in-memory {self.name}"

    def build_table(self) -> Table:
        """Return the data as a table of strings, as if it had been loaded from a file."""
        cells_by_column = [list(map(_format_cell, values)) for values in self.columns.values()]
        rows = list(map(list, zip(*cells_by_column, strict=True)))
        return Table(header=list(self.columns), rows=rows, column_count=len(self.columns))

    def join_lines(self) -> str | None:
        """Return the text that the strings are the lines of, or None if they are separate texts.

        Lines keep their line feeds, as from `open`, or include blank ones, as from `splitlines`.
        """
        if self.is_data_frame or len(self.columns) > 1:
            return None
        texts = self.columns["text"]
        lines = [text.removesuffix("\n") for text in texts if isinstance(text, str)]
        if len(lines) < len(texts):  # some values are missing
            return None
        if len(lines) > 1:
            has_line_feeds = lines[:-1] != texts[:-1]
            has_blank_lines = lines.count("") > _MIN_BLANK_LINE_FRACTION * len(lines)
            if not (has_line_feeds or has_blank_lines) or any("\n" in line for line in lines):
                return None
        return _format_cell("\n".join(lines)) + "\n"

    def collect_label_values(self, column_index: int) -> dict[str, Label]:
        """Return the numeric and boolean labels in column `column_index`, by their string form."""
        values = list(self.columns.values())[column_index]
        for value in values:
            if not isinstance(value, Label | None):
                raise TextgenError(
                    f"A label must be one string, number or boolean, but {value!r:.60} has type "
                    f"{type(value).__name__}. Convert the labels, as in map(str, labels)."
                )
        return {
            _format_cell(value): value
            for value in dict.fromkeys(values)
            if isinstance(value, int | float)
        }


Source = PathLike | InMemorySource


def resolve_sources(
    data: DataArgument | None, texts: Any = None, labels: Any = None
) -> list[Source]:
    """Convert the data arguments of `train` or `evaluate` to a list of sources.

    Args:
        data: One or more paths, a data frame, a dict of columns, a list of dicts, a list of
            (text, label) pairs, or a series of texts. A string is always a path.
        texts: An iterable of texts, as an alternative to `data`.
        labels: An iterable with the label of each text.
    """
    if data is not None and texts is not None:
        raise TextgenError(Message("Pass either paths, a data frame or `texts`, but only one."))
    if _is_series(data):
        texts = data
    if texts is not None:
        return [_build_text_source(texts, labels)]
    if labels is not None:
        message = Message(
            "`labels` requires `texts`, as in `texts=[...]`, `labels=[...]`. For a table or a "
            "data frame, set `label_column`."
        )
        raise TextgenError(message)
    if (columns := _get_frame_columns(data)) is not None:
        return [_build_frame_source(columns)]

    items: list[Any] = []
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        items = list(data)
    elif data is not None:
        items = [data]
    if not items:
        raise TextgenError(Message("Pass at least one file or directory, a data frame or `texts`."))
    if all(isinstance(item, InMemorySource) for item in items):
        return items
    if all(isinstance(item, Mapping) for item in items):
        column_names = dict.fromkeys(name for item in items for name in item)
        validate_padding(len(column_names), len(items), sum(map(len, items)), "The list of dicts")
        columns = {name: [item.get(name) for item in items] for name in column_names}
        return [_build_frame_source(columns)]
    if all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        texts, labels = zip(*items, strict=True)
        return [_build_text_source(texts, labels)]
    for item in items:
        _validate_path(item)
    return items


def convert_to_strings(texts: Any) -> Iterable[str]:
    """Return one string for each of `texts`, lazily. A missing value becomes an empty string."""
    if isinstance(texts, str):
        return [texts]
    if _is_series(texts):
        texts = _convert_to_list(texts, "texts")
    else:
        _validate_iterable(texts, "texts")
    return (text if type(text) is str else _convert_text(_convert_scalar(text)) for text in texts)


def _validate_path(item: Any) -> None:
    if not isinstance(item, str | os.PathLike):
        message = Message(
            "Expected a path, a data frame or `texts=[...]`, not {item!r:.60} of type {type_name}.",
            item=item,
            type_name=type(item).__name__,
        )
        raise TextgenError(message)
    if not isinstance(item, str) or re.fullmatch(_PATH_PATTERN, item) or os.path.lexists(item):
        return
    displayed_path = item if len(item) < _MAX_DISPLAY_LENGTH else f"{item!r:.60}…"
    raise TextgenError(
        f"{displayed_path} does not exist. Check the path. In Python, pass the text itself as "
        "texts=[...]."
    )


def _is_series(data: Any) -> bool:
    return len(getattr(data, "shape", ())) == 1


def _get_frame_columns(data: Any) -> Mapping[Any, Any] | None:
    if hasattr(data, "collect"):  # a polars LazyFrame
        data = data.collect()
    if hasattr(data, "items"):  # a dict or a pandas DataFrame
        return dict(data.items())
    return data.to_dict() if hasattr(data, "to_dict") else None


def _build_frame_source(columns: Mapping[Any, Any]) -> InMemorySource:
    values_by_name = {
        str(name): _convert_to_list(column, f"The column {name!r}")
        for name, column in columns.items()
    }
    lengths = set(map(len, values_by_name.values()))
    if len(lengths) > 1:
        raise TextgenError(
            f"The columns differ in length ({min(lengths):,} to {max(lengths):,}). "
            "Each column needs a value for every row."
        )
    if not any(lengths):
        raise NoTextError("The table is empty: it has no rows.")
    return InMemorySource("table", values_by_name)


def _build_text_source(texts: Any, labels: Any) -> InMemorySource:
    text_values = [texts] if isinstance(texts, str) else _convert_to_list(texts, "texts")
    if not any(isinstance(text, str) for text in text_values):
        problem = f"starts with {text_values[0]!r:.60}" if text_values else "is empty"
        raise TextgenError(
            Message("`texts` must contain strings, but it {problem}.", problem=problem)
        )
    columns = {"text": [None if text is None else _convert_text(text) for text in text_values]}
    if labels is not None:
        if isinstance(texts, Set) or isinstance(labels, Set):
            raise TextgenError(
                Message("A set has no order to pair `texts` with `labels`. Pass lists.")
            )
        columns["label"] = _convert_to_list(labels, "labels")
        if len(columns["label"]) != len(text_values):
            raise TextgenError(
                f"There are {len(text_values):,} texts and {len(columns['label']):,} labels. "
                "Pass one label for each text."
            )
    return InMemorySource("texts", columns, is_data_frame=False)


def _validate_iterable(column: Any, description: str) -> None:
    is_data_frame = hasattr(column, "columns") or isinstance(column, Mapping)
    if is_data_frame or isinstance(column, str | bytes) or not isinstance(column, Iterable):
        message = (
            f"{description} must be a list or a column with one value per row, but it has type "
            f"{type(column).__name__}."
        )
        if is_data_frame:
            message += ' Select one column, as in frame["text"].'
        raise TextgenError(message)


def _convert_to_list(column: Any, description: str) -> list[Any]:
    if hasattr(column, "to_list"):
        column = column.to_list()
    else:
        _validate_iterable(column, description)
    return [value if type(value) is str else _convert_scalar(value) for value in column]


def _convert_scalar(value: Any) -> Any:
    """Convert a NumPy scalar to a built-in type, and NaN or a pandas missing value to None."""
    if isinstance(value, np.generic):
        value = value.item()
    is_nan = isinstance(value, float) and value != value
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value


def _convert_text(value: Any) -> str:
    """Convert `value` to a string. A text column can contain a number, such as the title 1984."""
    if not isinstance(value, Label | None):
        advice = "Decode it" if isinstance(value, bytes) else "Pass each text as one string"
        raise TextgenError(f"A text must be a string, not {value!r:.60}. {advice}.")
    return "" if value is None else str(value)


def _format_cell(value: Any) -> str:
    return "" if value is None else sanitize_text(str(value)).replace("\0", " ")
