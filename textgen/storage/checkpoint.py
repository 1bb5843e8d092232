"""The file format of every kind of model: safetensors, with a JSON header and a checksum."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.storage.migrations import migrate_checkpoint
from textgen.storage.schema import FORMAT_VERSION
from textgen.storage.tensors import Tensors

_MAX_HEADER_BYTES = 100_000_000  # the largest header that safetensors reads
_TENSOR_ENTRY_BYTES = 200  # an upper bound on a tensor's name, dtype, shape and offsets


class CorruptCheckpointError(TextgenError):
    """A file is not a valid model file."""

    @classmethod
    def from_cause(cls, path: Path, cause: object) -> CorruptCheckpointError:
        """Create the error for the file at `path`. `cause` says what is wrong with it."""
        return cls(
            f"{path} is corrupt, truncated or not a textgen model ({cause}). "
            "Use another copy of the file."
        )


class ForeignCheckpointError(CorruptCheckpointError):
    """A file is a valid safetensors file that another program wrote."""


# Pickled classifiers refer to this class, and to its attributes, by name.
@dataclass(frozen=True)
class Checkpoint:
    """The contents of a model file.

    Args:
        kind: `GENERATOR` or `CLASSIFIER`.
        header: JSON data, such as the config, the vocabulary and the scores.
        tensors: The weights and other arrays, by name.
    """

    kind: str
    header: dict[str, Any]
    tensors: Tensors

    def write(self, path: Path) -> None:
        """Write the checkpoint to `path`, without copying its arrays in memory.

        Raises:
            OSError: If the file cannot be written.
        """
        tensors = {name: np.asarray(array, order="C") for name, array in self.tensors.items()}
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "kind": self.kind,
            "textgen": _encode_json(self.header),
        }
        metadata["crc32"] = _compute_checksum(metadata, tensors)
        _validate_header_size(metadata, len(tensors))
        try:
            safetensors.numpy.save_file(tensors, path, metadata)
        except safetensors.SafetensorError as error:
            # Its message has the form "... I/O error: No space left on device (os error 28)".
            os_message = str(error).rpartition("error: ")[2]
            raise OSError(0, os_message.partition(" (os ")[0]) from None

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        """Read and verify the file at `path`, and migrate it to the current format.

        No code in the file is executed.
        """
        with _open_model_file(path) as file:
            metadata = file.metadata()
            tensor_names = file.keys()
            tensors = {name: file.get_tensor(name) for name in tensor_names}
        expected_checksum = metadata.pop("crc32", None)
        if _compute_checksum(metadata, tensors) != expected_checksum:
            raise CorruptCheckpointError.from_cause(path, "its checksum does not match")
        with report_corruption(path):
            kind = metadata["kind"]
            format_version = int(metadata["format_version"])
            header = json.loads(metadata["textgen"])
            migrate_checkpoint(kind, format_version, header, tensors)
        return cls(kind, header, tensors)


def read_format_version(path: Path) -> int:
    """Return the format version of the model file at `path`, without reading its tensors."""
    with _open_model_file(path) as file:
        return int(file.metadata()["format_version"])


def read_model_kind(path: Path) -> str:
    """Return the kind of the model file at `path`, without reading its tensors."""
    with _open_model_file(path) as file:
        return str(file.metadata().get("kind"))


def is_model_file(path: Path) -> bool:
    """Whether `path` is a regular file with a header that this release can read."""
    with suppress(TextgenError):
        return path.is_file() and bool(read_model_kind(path))
    return False


def read_header(path: Path) -> tuple[str, dict[str, Any]]:
    """Return the kind and the header of the model file at `path`, neither verified nor migrated."""
    with _open_model_file(path) as file:
        metadata = file.metadata()
        return metadata["kind"], json.loads(metadata["textgen"])


@contextmanager
def report_corruption(path: Path) -> Iterator[None]:
    """Raise `CorruptCheckpointError` if the block fails on inconsistent contents of `path`."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise CorruptCheckpointError.from_cause(path, f"{type(error).__name__}: {error}") from error


@contextmanager
def _open_model_file(path: Path) -> Iterator[Any]:
    try:
        with report_corruption(path), safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if "textgen" not in metadata:
                raise ForeignCheckpointError.from_cause(path, "it has no textgen header")
            format_version = int(metadata["format_version"])
            if format_version > FORMAT_VERSION:
                raise TextgenError(
                    f"{path} has format version {format_version}, but this release reads versions "
                    f"up to {FORMAT_VERSION}. Upgrade textgen to use this model."
                )
            yield file
    except safetensors.SafetensorError as error:
        raise CorruptCheckpointError.from_cause(path, error) from None
    except OSError as error:
        raise TextgenError(f"Cannot read {path}: {error.strerror or error}.") from None


def _validate_header_size(metadata: Mapping[str, str], tensor_count: int) -> None:
    header_bytes = len(_encode_json(metadata).encode()) + _TENSOR_ENTRY_BYTES * tensor_count
    if header_bytes > _MAX_HEADER_BYTES:
        raise TextgenError(
            Message(
                "The model's vocabulary and settings take {size:,.0f} MB, but the header of a "
                "model file is limited to {limit:,.0f} MB. Reduce `max_vocabulary`.",
                size=header_bytes / 1e6,
                limit=_MAX_HEADER_BYTES / 1e6,
            )
        )


def _encode_json(value: object) -> str:
    """Return compact JSON. Of non-ASCII text, it escapes only lone surrogates, as UTF-8 needs."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()


def _compute_checksum(metadata: Mapping[str, str], tensors: Tensors) -> str:
    keys = sorted(metadata)
    crc = zlib.crc32(repr(keys).encode())
    for key in keys:
        crc = zlib.crc32(metadata[key].encode(), crc)
    for name, array in sorted(tensors.items()):
        description = f"{name} {array.dtype.str} {list(array.shape)}"
        crc = zlib.crc32(description.encode(), crc)
        crc = zlib.crc32(array.data, crc)
    return f"{crc:08x}"
