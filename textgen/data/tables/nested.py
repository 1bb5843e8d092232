"""Flattening nested JSON values into a table.

The text field locates the records: they are the items of the innermost list on the path to that
field. Each row also includes the scalar fields of the objects that enclose its record.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from textgen.data.options import LoadOptions
from textgen.data.report import LoadReport, format_list
from textgen.data.tables.json_fields import (
    JsonField,
    KeyPath,
    list_omitted_fields,
    list_text_fields,
    select_text_field,
)
from textgen.data.tables.json_layouts import (
    CONTAINER_TYPES,
    has_digit,
    has_mostly_phrases,
    is_common_key,
    normalize_layout,
)
from textgen.data.tables.table import Row, Table, compact_column_name
from textgen.errors import TextgenError
from textgen.messages import Message

_Record = dict[str, str]

# In a table with more keys than this, those that few records have share one column. The number of
# cells is then linear in the size of the input.
_MAX_UNMERGED_KEYS = 100
_MIN_KEY_FREQUENCY = 0.01
_RARE_KEYS_COLUMN = "other fields"
_MIN_TEXTS_BY_ID = 8  # unless the ids contain digits, fewer could be the fields of one record


def build_table_from_json(
    sample_values: Iterable[Any],
    later_values: Iterable[Any],
    source_name: str,
    options: LoadOptions,
    report: LoadReport,
) -> Table:
    """Find the records in decoded JSON, and return them as a table.

    Args:
        sample_values: The top-level values that determine the columns.
        later_values: Further top-level values, which are converted on demand.
        source_name: The input's name, for error messages.
        options: The requested columns.
        report: Records the text and the fields that the table omits.
    """
    with _translate_recursion_error(source_name):
        values = list(map(normalize_layout, sample_values))
        fields = list_text_fields(values, source_name)
        text_field = select_text_field(fields, options)
        sample_records = list(_iter_records(values, text_field.path, (), {}))
    if omitted_names := list_omitted_fields(fields, text_field):
        message = Message(
            "There is more text in {names}, which `text_column` can select.",
            names=format_list(omitted_names),
        )
        report.add_message(message)
    later_records = _iter_later_records(later_values, text_field.path, source_name)
    records = chain(sample_records, later_records)

    key_counts = Counter(chain.from_iterable(sample_records))
    if _has_ids_as_keys(sample_records, key_counts):
        items = ([_format_cell(key), text] for record in records for key, text in record.items())
        return Table(["id", "text"], items, column_count=2, column_term="field")
    _validate_shared_field(fields, text_field, len(sample_records), source_name)

    required_names = [*text_field.path[-1:], *options.expected_column_names]
    column_by_key = _assign_columns(sample_records, key_counts, required_names)
    header = list(dict.fromkeys(column_by_key.values()))
    has_rare_keys = len(column_by_key) < len(key_counts)
    rows = _iter_rows(records, header, column_by_key, has_rare_keys, report)
    header = list(map(_format_cell, header))
    if has_rare_keys:
        header.append(_RARE_KEYS_COLUMN)
    is_unnamed = all(map(str.isdigit, header))
    return Table(None if is_unnamed else header, rows, len(header), column_term="field")


@contextmanager
def _translate_recursion_error(source_name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise TextgenError(f"The JSON in {source_name} is nested too deeply.") from None


def _has_ids_as_keys(records: list[_Record], key_counts: Counter[str]) -> bool:
    """Return whether `records` are {id: text, ...}, in one object or in one for each text."""
    has_ids = len(key_counts) >= _MIN_TEXTS_BY_ID or all(map(has_digit, key_counts))
    if not has_ids or len(key_counts) < 2 or key_counts.total() > len(key_counts):
        return False
    texts = [text for record in records for text in record.values()]
    return has_mostly_phrases(texts) and not any(map(is_common_key, key_counts))


def _validate_shared_field(
    fields: list[JsonField], text_field: JsonField, record_count: int, source_name: str
) -> None:
    """Raise an error if the text is spread over so many keys that any one would omit nearly all."""
    text_count = text_field.profile.value_counts.total()
    total_score = sum(field.profile.text_score for field in fields)
    if (
        text_count < _MIN_KEY_FREQUENCY * record_count
        and text_field.profile.text_score < _MIN_KEY_FREQUENCY * total_score
    ):
        raise TextgenError(
            f"The text in {source_name} is spread over {len(fields):,} fields, such as "
            f"{'.'.join(text_field.path)!r}. Use the same key for the text of every record."
        )


def _assign_columns(
    records: list[_Record], key_counts: Counter[str], required_names: list[str]
) -> dict[str, str]:
    """Return the column of each key that is not rare. Spellings of a key share the first one."""
    keys = list(key_counts)
    if len(keys) > _MAX_UNMERGED_KEYS:
        min_count = _MIN_KEY_FREQUENCY * len(records)
        suffixes = tuple(f".{compact_column_name(name)}" for name in required_names)
        keys = [
            key
            for key in keys
            if key_counts[key] >= min_count or f".{compact_column_name(key)}".endswith(suffixes)
        ]
    first_spellings: dict[str, str] = {}
    column_by_key = {key: first_spellings.setdefault(key.strip().lower(), key) for key in keys}
    if len(first_spellings) < len(keys):
        for record in records:
            if len({column_by_key.get(key, key) for key in record}) < len(record):
                return {key: key for key in keys}  # the spellings are different fields
    return column_by_key


def _iter_rows(
    records: Iterable[_Record],
    header: list[str],
    column_by_key: dict[str, str],
    has_rare_keys: bool,
    report: LoadReport,
) -> Iterator[Row]:
    index_by_name = {name: index for index, name in enumerate(header)}
    index_by_key = {key: index_by_name[name] for key, name in column_by_key.items()}
    for record in records:
        row = [""] * len(header)
        other_fields = {}
        for key, cell in record.items():
            if key in index_by_key:
                row[index_by_key[key]] = cell
            else:
                other_fields[key] = cell
        if has_rare_keys:
            row.append(_format_cell(other_fields or None))
        elif other_fields:
            noun = "value{s} of fields that the start of the input lacks"
            report.add_count("Dropped", noun, len(other_fields))
        yield row


def _iter_later_records(
    values: Iterable[Any], text_path: KeyPath, source_name: str
) -> Iterator[_Record]:
    with _translate_recursion_error(source_name):
        for value in values:
            yield from _iter_records(normalize_layout(value), text_path, (), {})


def _iter_records(
    value: Any, text_path: KeyPath, parent_path: KeyPath, parent_fields: _Record
) -> Iterator[_Record]:
    """Yield the flattened records in `value`.

    Args:
        value: A normalized JSON value.
        text_path: The path from `value` to the text field.
        parent_path: The path from the root to `value`.
        parent_fields: The scalar fields of the enclosing objects.
    """
    if type(value) is list:
        for item in value:
            yield from _iter_records(item, text_path, parent_path, parent_fields)
        return
    if type(value) is not dict:
        field_name = parent_path[-1] if parent_path else "text"
        yield parent_fields | {field_name: _format_cell(value)}
        return
    list_depth = _find_record_list_depth(value, text_path, is_root=not parent_path)
    if list_depth is None:
        yield parent_fields | _flatten_object(value)
        return

    prefix = f"{parent_path[-1]}." if parent_path else "outer."
    scalar_fields = {
        prefix + key: _format_cell(child)
        for key, child in value.items()
        if type(child) not in CONTAINER_TYPES
    }
    list_path = text_path[:list_depth]
    for key in list_path:
        value = value[key]
    yield from _iter_records(
        value, text_path[list_depth:], parent_path + list_path, parent_fields | scalar_fields
    )


def _find_record_list_depth(value: Any, text_path: KeyPath, is_root: bool) -> int | None:
    """Return how many keys of `text_path` lead from `value` to a list of records, if any do."""
    for depth, key in enumerate(text_path, 1):
        if type(value) is not dict:
            break
        is_only_root_field = is_root and len(value) == 1
        value = value.get(key)
        # A list at the end of the path is one text in parts, unless it is the only content.
        if type(value) is list and (depth < len(text_path) or is_only_root_field):
            return depth
    return None


def _flatten_object(value: dict[str, Any], prefix: str = "") -> _Record:
    record: _Record = {}
    for key, child in value.items():
        if type(child) is dict:
            record |= _flatten_object(child, f"{prefix}{key}.")
        else:
            record[prefix + key] = _format_cell(child)
    return record


def _format_cell(value: Any) -> str:
    if type(value) is str:  # JSON escapes can encode NUL and lone surrogates
        text = value if value.isascii() else value.encode(errors="replace").decode()
        return text.replace("\0", "")
    if type(value) is int:
        return str(value)
    if type(value) is list:
        # A list of strings contains lines. A list with objects contains spans of styled text.
        parts = [item.get("text") if type(item) is dict else item for item in value]
        if all(type(part) is str for part in parts):
            needs_line_feeds = parts == value and not any(line.endswith("\n") for line in value)
            separator = "\n" if needs_line_feeds else ""
            return separator.join(map(_format_cell, parts))
    return "" if value is None else _format_cell(json.dumps(value, ensure_ascii=False))
