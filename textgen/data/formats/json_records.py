"""JSON and JSON Lines. `tables.nested` converts the decoded values to a table."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from textgen.data.errors import NoTextError
from textgen.data.formats.base import (
    STREAM_SAMPLE_CHARACTERS,
    ContentType,
    ParseContext,
    TextFormat,
    TextSample,
)
from textgen.data.tables.nested import build_table_from_json
from textgen.data.tables.table import Table
from textgen.text.chunks import batch_texts

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".ipynb")
# Exports such as Twitter's wrap their JSON in a JavaScript assignment.
_ASSIGNMENT_PATTERN = r"\s*+(?:(?:var|let|const) )?[\w.$]++ *+= *+"
_JSON_START = re.compile(rf'(?:{_ASSIGNMENT_PATTERN})?\s*+(?:\[\s*+)?\{{\s*+"')
_DECODER = json.JSONDecoder(strict=False)  # allows control characters in strings
_NON_WHITESPACE = re.compile(r"\S")
_MAX_SOURCE_CODE_KEYS_PER_LINE = 0.3


def _detect_json(sample: TextSample, context: ParseContext) -> bool:
    return context.suffix in _SUFFIXES or bool(_JSON_START.match(sample.text))


def _parse_text(text: str, context: ParseContext) -> Table | None:
    try:
        return _build_table(list(io.StringIO(text)), iter(()), context)
    except NoTextError:
        # Source code can start like JSON, but has fewer quoted keys than malformed JSON has.
        has_many_keys = text.count('":') > _MAX_SOURCE_CODE_KEYS_PER_LINE * text.count("\n")
        if context.expects_table or has_many_keys:
            raise
        return None


def _parse_lines(lines: Iterable[str], context: ParseContext) -> Table:
    later_lines = iter(lines)
    sample_lines = next(batch_texts(later_lines, STREAM_SAMPLE_CHARACTERS), [])
    return _build_table(sample_lines, later_lines, context)


def _build_table(
    sample_lines: list[str], later_lines: Iterator[str], context: ParseContext
) -> Table:
    """Decode JSON Lines on demand after `sample_lines`, and any other JSON whole."""
    source_name = context.source_name
    first_lines = list(islice(filter(str.strip, sample_lines), 2))
    if not first_lines:
        raise NoTextError(f"{source_name} is empty: it has no rows.")
    later_values: Iterable[Any] = ()
    if len(first_lines) == 2 and _is_valid_json(first_lines[0]):
        sample_values = _iter_line_values(sample_lines, 1, source_name)
        later_values = _iter_line_values(later_lines, 1 + len(sample_lines), source_name)
    else:
        text = "".join(chain(sample_lines, later_lines))
        sample_values = _iter_concatenated_values(text, source_name)
    return build_table_from_json(
        sample_values, later_values, source_name, context.options, context.report
    )


def _iter_line_values(lines: Iterable[str], first_number: int, source_name: str) -> Iterator[Any]:
    for line_number, line in enumerate(lines, first_number):
        try:
            if line.strip():
                yield _DECODER.decode(line)
        except ValueError as error:
            raise _build_syntax_error(error, line_number, source_name) from None


def _iter_concatenated_values(text: str, source_name: str) -> Iterator[Any]:
    assignment = re.match(_ASSIGNMENT_PATTERN, text)
    position = assignment.end() if assignment else 0
    text = text.rstrip().removesuffix(";")
    try:
        while value_start := _NON_WHITESPACE.search(text, position):
            value, position = _DECODER.raw_decode(text, value_start.start())
            yield value
    except ValueError as error:
        raise _build_syntax_error(error, getattr(error, "lineno", 1), source_name) from None


def _build_syntax_error(error: ValueError, line_number: int, source_name: str) -> NoTextError:
    reason = error.msg if isinstance(error, json.JSONDecodeError) else error
    return NoTextError(f"{source_name}, line {line_number}: invalid JSON ({reason}).")


def _is_valid_json(line: str) -> bool:
    try:
        _DECODER.decode(line)
    except ValueError, RecursionError:
        return False
    return True


FORMAT = TextFormat(
    detect=_detect_json,
    parse=_parse_text,
    parse_stream=_parse_lines,
    suffixes=_SUFFIXES,
    content_type=ContentType.TABLE,
)
