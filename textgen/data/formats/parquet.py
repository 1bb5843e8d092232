"""Parquet, through pyarrow, which is in the `parquet` extra."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textgen.data.errors import NoTextError, UnreadableFileError
from textgen.data.formats.base import BinaryFormat, ContentType, ParseContext
from textgen.data.tables.nested import build_table_from_json
from textgen.data.tables.table import Table
from textgen.errors import import_extra

_SIGNATURE = b"PAR1"
# Dictionary encoding repeats a long value at no cost, so the budget is charged in small steps.
_BATCH_ROWS = 128


def _parse_parquet(data: bytes, context: ParseContext) -> Table:
    pyarrow = import_extra("pyarrow", "parquet")
    parquet = import_extra("pyarrow.parquet", "parquet")
    source_name = context.source_name
    with _translate_arrow_errors(source_name):
        file = parquet.ParquetFile(pyarrow.BufferReader(data))
        schema = file.schema_arrow
        byte_count = sum(map(_estimate_group_size, file.metadata.to_dict()["row_groups"]))
    if not byte_count:
        raise NoTextError(f"{source_name} is empty: it has no rows.")
    context.budget.consume(byte_count, source_name)

    value_rows = _iter_value_rows(file, byte_count, context)
    if any(map(pyarrow.types.is_nested, schema.types)):
        records = (dict(zip(schema.names, values, strict=True)) for values in value_rows)
        json_values = (json.loads(json.dumps(record, default=_format_value)) for record in records)
        return build_table_from_json(json_values, (), source_name, context.options, context.report)
    rows = (list(map(_format_value, values)) for values in value_rows)
    return Table(schema.names, rows, column_count=len(schema))


def _estimate_group_size(row_group: dict[str, Any]) -> int:
    """Return the uncompressed size of a row group, counting at least a byte for each value."""
    return sum(
        max(column["total_uncompressed_size"], column["num_values"])
        for column in row_group["columns"]
    )


def _iter_value_rows(file: Any, charged_bytes: int, context: ParseContext) -> Iterator[Any]:
    """Yield the rows of `file`. Their size beyond `charged_bytes` is charged to the budget."""
    decoded_bytes = 0
    with _translate_arrow_errors(context.source_name):
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            columns = list(map(_decode_dictionary, batch.columns))
            decoded_bytes += sum(column.nbytes for column in columns)
            if decoded_bytes > charged_bytes:
                context.budget.consume(decoded_bytes - charged_bytes, context.source_name)
                charged_bytes = decoded_bytes
            yield from zip(*[column.to_pylist() for column in columns], strict=True)


def _decode_dictionary(column: Any) -> Any:
    return column.dictionary_decode() if hasattr(column, "dictionary") else column


def _format_value(value: Any) -> str:
    if isinstance(value, bytes):  # some writers do not mark their strings as UTF-8
        try:
            value = value.decode()
        except UnicodeDecodeError:
            return ""  # such as an image
    is_missing = value is None or value != value  # NaN differs from itself
    return "" if is_missing else str(value).replace("\0", "")


@contextmanager
def _translate_arrow_errors(source_name: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UnreadableFileError(
            f"{source_name} is a corrupt or encrypted Parquet file ({error}). Save it again."
        ) from None


FORMAT = BinaryFormat(
    suffixes=(".parquet", ".pq"),
    content_type=ContentType.TABLE,
    parse=_parse_parquet,
    detect=lambda data: data.startswith(_SIGNATURE) and data.endswith(_SIGNATURE),
)
