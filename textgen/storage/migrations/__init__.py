"""Converting the files of earlier versions. No other package handles an older format."""

from typing import Any

from textgen.storage.migrations import format1
from textgen.storage.migrations.added_fields import fill_added_fields
from textgen.storage.tensors import Tensors


def migrate_checkpoint(
    kind: str, format_version: int, header: dict[str, Any], tensors: Tensors
) -> None:
    """Update a file's `header` and `tensors`, in place, to what the current schema requires.

    Args:
        kind: `GENERATOR` or `CLASSIFIER`.
        format_version: The version that the file states.
        header: The file's JSON header.
        tensors: The file's arrays, by name.
    """
    fill_added_fields(header, tensors)
    # A format 1 model or run that is saved again has format 2, and is marked with `as_format_1`.
    if format_version == 1 or header.get("reading", {}).get("as_format_1"):
        format1.restore_data_loading(kind, header)
