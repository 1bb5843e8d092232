"""Converting the ways in which JSON can represent a table to one: a list of objects."""

from itertools import chain
from typing import Any

from textgen.data.tables.table import COMMON_COLUMN_NAMES, normalize_column_name

CONTAINER_TYPES = frozenset({list, dict})

_MIN_RECORDS_BY_ID = 3  # unless the ids contain digits, fewer could be the fields of one record


def normalize_layout(value: Any) -> Any:
    """Convert every tabular layout in `value`, which is decoded JSON, to a list of objects."""
    if type(value) is list:
        if value and all(map(_is_scalar_list, value)):
            return _convert_rows(value)
        return [normalize_layout(item) if type(item) in CONTAINER_TYPES else item for item in value]
    if type(value) is not dict or CONTAINER_TYPES.isdisjoint(map(type, value.values())):
        return value
    if "role" in value and type(parts := value.get("content")) is list:
        value = value | {"content": _join_text_parts(parts) or parts}
    if (records := _convert_object(value)) is not None:
        return normalize_layout(records)
    return {key: normalize_layout(child) for key, child in value.items()}


def is_common_key(key: Any) -> bool:
    """Return whether `key` is a conventional column name."""
    return isinstance(key, str) and normalize_column_name(key) in COMMON_COLUMN_NAMES


def has_mostly_phrases(values: list[Any]) -> bool:
    """Return whether most of `values` are strings of several words."""
    phrase_count = sum(isinstance(value, str) and " " in value.strip() for value in values)
    return phrase_count > len(values) / 2


def has_digit(key: str) -> bool:
    """Return whether `key` contains a digit, as an id does."""
    return any(map(str.isdigit, key))


def _join_text_parts(parts: list[Any]) -> str:
    """Convert an OpenAI message's content parts to a string, as other messages may have."""
    texts = (part.get("text") for part in parts if type(part) is dict)
    return "\n".join(text for text in texts if type(text) is str)


def _is_scalar_list(value: Any) -> bool:
    return type(value) is list and CONTAINER_TYPES.isdisjoint(map(type, value))


def _convert_rows(rows: list[list[Any]]) -> list[dict[str, Any]]:
    """Convert [[cell, ...], ...]. A first row with a conventional name is the header."""
    first_row, *other_rows = rows
    names = [str(number) for number in range(1, max(map(len, rows)) + 1)]
    is_header = (
        other_rows
        and any(map(is_common_key, first_row))
        and len(set(first_row)) == len(names)
        and set(first_row).isdisjoint(chain.from_iterable(other_rows))
    )
    if is_header:
        names, rows = list(map(str, first_row)), other_rows
    return [dict(zip(names, row, strict=False)) for row in rows]


def _convert_object(value: dict[str, Any]) -> list[Any] | None:
    """Return the records of an object that represents a table, or None for any other object."""
    # {"columns": [name, ...], "data": [[cell, ...], ...]}
    rows = value.get("data")
    has_rows = type(rows) is list and all(type(row) is list for row in rows)
    if rows and has_rows and _is_scalar_list(value.get("columns")):
        names = list(map(str, value["columns"]))
        return [dict(zip(names, row, strict=False)) for row in rows]

    children = list(value.values())
    if all(type(child) is dict and child for child in children):
        # {name: {row number: cell, ...}, ...}
        if all(key.isdigit() for child in children for key in child):
            record_by_number: dict[str, dict[str, Any]] = {}
            for name, column in value.items():
                for number, cell in column.items():
                    record_by_number.setdefault(number, {})[name] = cell
            return list(record_by_number.values())
        # {id: record, ...}
        has_ids = len(children) >= _MIN_RECORDS_BY_ID or all(map(has_digit, value))
        if has_ids and all(not children[0].keys().isdisjoint(child) for child in children):
            return children

    if len(children) > 1 and all(map(_is_scalar_list, children)):
        lengths = set(map(len, children))
        has_text_lists = all(map(has_mostly_phrases, filter(None, children)))
        # {name: [cell, ...], ...}
        is_rectangular = len(lengths) == 1 and max(lengths) > 1
        if is_rectangular and (any(map(is_common_key, value)) or not has_text_lists):
            return [dict(zip(value, row, strict=True)) for row in zip(*children, strict=True)]
        # {label: [text, ...], ...}
        if has_text_lists and max(lengths) > 1:
            return [
                {"label": label, "text": text} for label, texts in value.items() for text in texts
            ]
    return None
