"""Opening zip archives, including the containers of formats such as XLSX, DOCX and EPUB."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from textgen.data.errors import UnreadableFileError

ZIP_SIGNATURE = b"PK\x03\x04"
_ENCRYPTED_FLAG = 0x1
# With the other methods, `zipfile` does not bound the memory that decompression takes.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError)


def open_zip_archive(data: bytes | BinaryIO, source_name: str) -> zipfile.ZipFile:
    """Open `data`, which is the contents of `source_name` or its open file."""
    with _translate_zip_errors(source_name):
        return zipfile.ZipFile(io.BytesIO(data) if isinstance(data, bytes) else data)


def get_uncompressed_size(data: bytes, source_name: str) -> int:
    """Return the total size of the members of `data`, the contents of `source_name`."""
    with open_zip_archive(data, source_name) as archive:
        return sum(member.file_size for member in archive.infolist())


def read_zip_member(archive: zipfile.ZipFile, member_name: str, source_name: str) -> bytes:
    """Return the contents of a member, up to the size that the archive declares for it.

    Args:
        archive: The open archive.
        member_name: The member's path in the archive.
        source_name: The input's name, for error messages.
    """
    try:
        member = archive.getinfo(member_name)
    except KeyError:
        raise UnreadableFileError(
            f"{source_name} is corrupt or has another format: it lacks {member_name}."
        ) from None
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise UnreadableFileError(f"{source_name} is password-protected. Extract it first.")
    if member.compress_type not in _COMPRESSION_METHODS:
        raise UnreadableFileError(
            f"{source_name} is compressed with a method other than Deflate. Extract it first."
        )
    with _translate_zip_errors(source_name), archive.open(member) as stream:
        return stream.read(member.file_size)


@contextmanager
def _translate_zip_errors(source_name: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise UnreadableFileError(
            f"{source_name} is corrupt or truncated ({error}). Save it again."
        ) from None
