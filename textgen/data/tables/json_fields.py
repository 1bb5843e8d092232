"""Finding the field of nested JSON that contains the text."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from textgen.data.errors import NoTextError
from textgen.data.options import LoadOptions
from textgen.data.tables.profile import ColumnProfile
from textgen.data.tables.table import compact_column_name

KeyPath = tuple[str, ...]  # the object keys that lead to a value, without list indices

_MIN_SUBSTANTIAL_SCORE_RATIO = 0.1  # of the best field's text score


class JsonField(NamedTuple):
    """The strings at one path.

    Attributes:
        path: The path from the root.
        list_path: The path of the innermost list of objects that contains the field.
        profile: The statistics of the strings.
    """

    path: KeyPath
    list_path: KeyPath
    profile: ColumnProfile

    def has_name(self, name: str) -> bool:
        """Return whether `name` is the field's key, or the end of its dotted path."""
        dotted_path = compact_column_name(".".join(self.path))
        return f".{dotted_path}".endswith(f".{compact_column_name(name)}")


def list_text_fields(values: list[Any], source_name: str) -> list[JsonField]:
    """Return the fields of `values`, the normalized JSON of `source_name`, that contain text."""
    fields = [field for field in _iter_fields(values, (), ()) if field.profile.text_score]
    if not fields:
        raise NoTextError(f"{source_name} has no field with text.")
    return fields


def select_text_field(fields: list[JsonField], options: LoadOptions) -> JsonField:
    """Return the one of `fields` that `options` name, or else the one with the most text."""
    if options.text_column:
        named_fields = _filter_by_name(fields, options.text_column)
    else:  # a model's column must not select a minor field that has the same name
        min_score = _MIN_SUBSTANTIAL_SCORE_RATIO * _get_best_score(fields)
        substantial_fields = [field for field in fields if field.profile.text_score > min_score]
        named_fields = _filter_by_name(substantial_fields, options.default_columns.text)
    fields = named_fields or fields
    # Prefer a short path: exports often repeat a message's text deeper, split into styled spans.
    min_score = _get_best_score(fields) / 2
    candidates = [field for field in fields if field.profile.text_score > min_score]
    return min(candidates, key=lambda field: (len(field.path), -field.profile.text_score))


def list_omitted_fields(fields: list[JsonField], text_field: JsonField) -> list[str]:
    """Name those `fields` with prose that are in other lists than `text_field`'s records."""
    min_score = _MIN_SUBSTANTIAL_SCORE_RATIO * text_field.profile.text_score
    names = []
    for path, list_path, profile in fields:
        is_column = list_path == text_field.list_path[: len(list_path)]
        is_span = path[: len(text_field.path)] == text_field.path
        if is_column or is_span or profile.text_score < min_score or not profile.has_sentences:
            continue
        sample = profile.sample_values
        duplicate_count = sum(value in text_field.profile.value_counts for value in sample)
        if duplicate_count < len(sample) / 2:
            names.append(".".join(path))
    return names


def _filter_by_name(fields: list[JsonField], selector: str | None) -> list[JsonField]:
    """Return the fields that `selector` names. If it joins several, they are the innermost."""
    matches = [
        [field for field in fields if field.has_name(name)] for name in (selector or "").split("+")
    ]
    return max(matches, key=lambda named: max((len(field.path) for field in named), default=0))


def _get_best_score(fields: list[JsonField]) -> float:
    return max(field.profile.text_score for field in fields)


def _iter_fields(values: list[Any], path: KeyPath, list_path: KeyPath) -> Iterator[JsonField]:
    """Yield the fields in `values`, which are all the values at `path`."""
    strings = []
    values_by_key = defaultdict(list)
    items = []
    for value in values:
        if type(value) is str:
            strings.append(value)
        elif type(value) is dict:
            for key, child in value.items():
                values_by_key[key].append(child)
        elif type(value) is list:
            items += value
    if any(type(item) is not str for item in items):
        yield from _iter_fields(items, path, list_path=path)
    else:
        strings += items
    if strings:
        yield JsonField(path, list_path, ColumnProfile(0, "", strings, len(strings)))
    for key, children in values_by_key.items():
        yield from _iter_fields(children, (*path, key), list_path)
