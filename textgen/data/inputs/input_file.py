"""A file to load, on disk or in a zip archive."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from textgen.data.errors import UnreadableFileError
from textgen.data.formats.archives import read_zip_member
from textgen.errors import TextgenError
from textgen.text.files import (
    ExpansionBudget,
    decompress_gzip,
    read_bytes,
)


class ArchiveMember(NamedTuple):
    """A file in an open zip archive."""

    archive: zipfile.ZipFile
    name: str


@dataclass(frozen=True)
class InputFile:
    """A file to load.

    Attributes:
        path: The file's path. For a member of an archive, it starts with the archive's path.
        is_explicit: Whether the user passed this path, and not a directory that contains it.
        label: The name of its subdirectory, if there is one subdirectory for each label.
        member: The file's location, if it is in an archive.
    """

    path: Path
    is_explicit: bool
    label: str | None = None
    member: ArchiveMember | None = None

    def __str__(self) -> str:
        return str(self.path)

    def read_bytes(self, budget: ExpansionBudget) -> bytes:
        """Return the file's contents, decompressed within `budget`."""
        if self.member is None:
            return read_bytes(self.path, budget)
        archive, name = self.member
        budget.consume(archive.getinfo(name).file_size, self.path)
        try:
            data = read_zip_member(archive, name, str(self))
        except UnreadableFileError as error:  # the archive is at fault, so do not skip the file
            raise TextgenError(error.message) from None
        return decompress_gzip(data, self.path, budget)
