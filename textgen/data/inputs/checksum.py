"""A checksum of input files that does not depend on how they are parsed or cleaned."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from textgen.data.in_memory import InMemorySource, Source
from textgen.data.inputs.listing import list_files
from textgen.data.report import LoadReport
from textgen.text.files import translate_read_errors

_BLOCK_BYTES = 1 << 20


def compute_source_checksum(sources: Sequence[Source]) -> int | None:
    """Return the CRC-32 of the bytes of `sources`, and of the paths within its directories.

    Returns None if a source is in memory, or is a pipe, which can be read only once.
    """
    crc = 0
    for source in sources:
        if isinstance(source, InMemorySource):
            return None
        path = Path(source)
        if path.is_file():
            crc = _update_checksum(path, crc)
        elif path.is_dir():
            for file_path in list_files(path, LoadReport()):
                relative_path = file_path.relative_to(path).as_posix()  # it may imply a label
                crc = zlib.crc32(relative_path.encode(errors="replace"), crc)
                crc = _update_checksum(file_path, crc)
        else:
            return None
    return crc


def _update_checksum(path: Path, crc: int) -> int:
    with translate_read_errors(path), path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    return crc
