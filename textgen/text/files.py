"""Reading files, with transparent gzip decompression and size limits."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from textgen.errors import TextgenError
from textgen.text.encoding import BYTE_ORDER_MARK, decode_bytes, normalize_text

PathLike = str | os.PathLike[str]

MAX_INPUT_BYTES = 2 * 1024**3
# Text compresses by a factor of about 3, and XML by up to about 30. Deflate's maximum is 1,032.
MAX_EXPANSION_RATIO = 100
EXPANSION_ALLOWANCE_BYTES = 1_000_000  # in addition, so that any small input is accepted
_BLOCK_BYTES = 1 << 20
_GZIP_SIGNATURE = b"\x1f\x8b"


class ExpansionBudget:
    """Limits the bytes that inputs expand to, in proportion to their size on disk.

    All the files of a load share one budget, so nested containers do not multiply the limit.
    """

    def __init__(self) -> None:
        self._stored_bytes = 0
        self._expanded_bytes = 0

    def add_stored_bytes(self, byte_count: int) -> None:
        """Raise the limit for a file of `byte_count` bytes on disk."""
        self._stored_bytes += byte_count

    def consume(self, byte_count: int, source_name: PathLike) -> None:
        """Count `byte_count` expanded bytes of `source_name`, or raise `TextgenError`."""
        self._expanded_bytes += byte_count
        max_bytes = EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION_RATIO * self._stored_bytes
        if self._expanded_bytes > max_bytes:
            raise TextgenError(
                f"{source_name} exceeds the limit on compressed input, which may expand to "
                f"{EXPANSION_ALLOWANCE_BYTES // 1_000_000} MB plus {MAX_EXPANSION_RATIO} times "
                "its size. Extract it, or save it as plain text or CSV."
            )
        validate_input_size(self._expanded_bytes, source_name)


def convert_to_path(path: PathLike) -> Path:
    """Return `path` as a `Path`, or raise `TextgenError` if it has an invalid type."""
    if not isinstance(path, str | os.PathLike):
        raise TextgenError(f"Expected a path as a string or a Path, not {path!r:.60}.")
    return Path(path)


def get_format_suffix(path: Path) -> str:
    """Return the suffix of `path` in lower case, ignoring a final `.gz`."""
    uncompressed_name = path.name.lower().removesuffix(".gz")
    return os.path.splitext(uncompressed_name)[1]


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Return the text of a file in Unicode NFC, with line feeds as line endings.

    Args:
        path: The file, which may be gzipped.
        encoding: The file's encoding, or None to detect it.
    """
    text = decode_bytes(read_bytes(path), str(path), encoding).text
    return normalize_text(text.removeprefix(BYTE_ORDER_MARK))


def read_bytes(path: PathLike, budget: ExpansionBudget | None = None) -> bytes:
    """Return the decompressed contents of a file, which must not exceed `MAX_INPUT_BYTES`.

    Args:
        path: The file, which may be gzipped.
        budget: The budget that the file shares with others, if any.
    """
    with translate_read_errors(path), open(path, "rb") as file:
        file_size = os.path.getsize(path)
        validate_input_size(file_size, path)
        blocks = []
        byte_count = 0
        # Read in blocks, because `file_size` is not the content size of a pipe.
        while block := file.read(max(file_size, _BLOCK_BYTES)):
            byte_count += len(block)
            validate_input_size(byte_count, path)
            blocks.append(block)
    budget = budget or ExpansionBudget()
    budget.add_stored_bytes(byte_count)
    return decompress_gzip(b"".join(blocks), path, budget)


def decompress_gzip(data: bytes, source_name: PathLike, budget: ExpansionBudget) -> bytes:
    """Return `data`, the contents of `source_name`, decompressed within `budget` if gzipped."""
    if not data.startswith(_GZIP_SIGNATURE):
        return data
    blocks = []
    with translate_read_errors(source_name), gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        while block := stream.read(_BLOCK_BYTES):
            budget.consume(len(block), source_name)
            blocks.append(block)
    return b"".join(blocks)


def validate_input_size(byte_count: int, source_name: PathLike) -> None:
    """Raise `TextgenError` for `source_name` if `byte_count` exceeds `MAX_INPUT_BYTES`."""
    if byte_count > MAX_INPUT_BYTES:
        raise TextgenError(f"{source_name} exceeds the limit of 2 GB of text. Use a subset.")


@contextmanager
def open_binary(path: PathLike) -> Iterator[Any]:
    """Open `path` as a buffered binary stream, which decompresses it if it is gzipped."""
    with translate_read_errors(path), open(path, "rb") as file:
        is_gzipped = file.peek(len(_GZIP_SIGNATURE)).startswith(_GZIP_SIGNATURE)
        yield gzip.GzipFile(fileobj=file) if is_gzipped else file


@contextmanager
def translate_read_errors(path: PathLike) -> Iterator[None]:
    """Convert the errors of reading or decompressing `path` to `TextgenError`s."""
    try:
        yield
    except FileNotFoundError:
        raise TextgenError(f"{path} does not exist. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TextgenError(f"{path} is a corrupt gzip file ({error}).") from None
    except BrokenPipeError:  # raised by the caller's output, so it is not a read error
        raise
    except OSError as error:
        raise TextgenError(f"Cannot read {path}: {error.strerror}.") from None
