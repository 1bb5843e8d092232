"""The file that `textgen write` edits. Saving preserves its format, and other programs' changes."""

import codecs
import gzip
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from textgen.errors import ParameterError
from textgen.messages import Message
from textgen.storage.files import write_atomically
from textgen.text.encoding import decode_bytes
from textgen.text.files import open_binary

_DEFAULT_PATH = Path("draft.txt")
_LINE_ENDING = re.compile(r"\r\n|\r|\n")
_ENCODING_BY_BOM = {  # the UTF-32-LE BOM starts with the UTF-16-LE BOM, so it must come first
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# On Windows a save waits while another program has the file open. The next keystroke retries it.
_SAVE_TIMEOUT_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class _FileContents:
    """A text, with the details that are needed to encode it to the same bytes again."""

    text: str  # with "\n" line endings
    line_endings: tuple[str, ...]  # one for each "\n" in `text`, since a file may mix styles
    bom: bytes
    encoding: str

    @classmethod
    def decode(cls, data: bytes, source_name: str) -> _FileContents:
        text, encoding = decode_bytes(data, source_name)
        bom = next((bom for bom in _ENCODING_BY_BOM if data.startswith(bom)), b"")
        if bom:
            text = text.removeprefix("\ufeff")
            encoding = _ENCODING_BY_BOM[bom]
        elif text.encode() == data:
            encoding = "utf-8"  # ASCII is valid in many encodings, so choose the most general
        return cls(
            text=_LINE_ENDING.sub("\n", text),
            line_endings=tuple(_LINE_ENDING.findall(text)),
            bom=bom,
            encoding=encoding,
        )

    def encode(self, errors: str) -> bytes:
        lines = self.text.split("\n")
        endings = (*self.line_endings, "")
        text = "".join(line + ending for line, ending in zip(lines, endings, strict=True))
        return self.bom + text.encode(self.encoding, errors)

    def replace_text(self, text: str) -> _FileContents:
        """Lines before and after the edit keep their endings. The others get the most common."""
        old_lines = self.text.split("\n")
        new_lines = text.split("\n")
        # The last line has no ending, so it is excluded from the prefix. In the suffix, each
        # matching line preserves the ending that precedes it.
        prefix_count = _count_common_prefix(old_lines[:-1], new_lines[:-1])
        suffix_count = _count_common_prefix(
            reversed(old_lines[prefix_count + 1 :]), reversed(new_lines[prefix_count + 1 :])
        )
        edited_count = len(new_lines) - 1 - prefix_count - suffix_count
        ending_counts = Counter(self.line_endings or [os.linesep])
        most_common_ending, _ = ending_counts.most_common(1)[0]
        suffix_start = len(self.line_endings) - suffix_count
        line_endings = (
            self.line_endings[:prefix_count]
            + (most_common_ending,) * edited_count
            + self.line_endings[suffix_start:]
        )
        return replace(self, text=text, line_endings=line_endings)


class _SaveConflict(Exception):
    """Saving to the current path would lose data. The message is a clause that gives the cause."""


class DraftFile:
    """A text file that is saved on every change, under a new name if saving would lose data.

    Args:
        path: The file to edit, which need not exist. The default is a new draft.txt.

    Attributes:
        path: Where the text is currently saved.
        status: The outcome of the last save, for the user. It is empty until the text changes.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._requested_path = path or _DEFAULT_PATH
        self.path = path or _find_unused_path(_DEFAULT_PATH)
        self.status = ""
        self._conflict_description = ""
        self._is_edited = False
        self._expected_bytes = b""  # the file's bytes when this object last read or wrote it
        uncompressed_bytes = b""
        if os.path.exists(self.path):
            if not self.path.is_file():
                message = Message("{path} is not a regular file. Change `out`.", path=self.path)
                raise ParameterError(message, "out", self.path)
            with open_binary(self.path) as stream:
                self._expected_bytes = self.path.read_bytes()
                uncompressed_bytes = stream.read()
        if self._expected_bytes:
            self._is_gzipped = uncompressed_bytes != self._expected_bytes
        else:
            self._is_gzipped = self.path.suffix == ".gz"
        self._contents = _FileContents.decode(uncompressed_bytes, str(self.path))
        self._is_decoding_lossy = self._contents.encode("replace") != uncompressed_bytes

    @property
    def text(self) -> str:
        """The current text, with line feeds as line endings."""
        return self._contents.text

    def save(self, text: str) -> None:
        """Save `text` and update `status`. Nothing is written until the text first changes."""
        if text != self.text:
            self._is_edited = True
        if not self._is_edited:
            return
        self._contents = self._contents.replace_text(text)
        try:
            self._write_avoiding_conflicts()
        except OSError as error:
            self.status = f"NOT SAVED in {self.path}: {error.strerror}"
        else:
            self.status = f"Saved in {self.path}{self._conflict_description}"

    def _write_avoiding_conflicts(self) -> None:
        while True:
            try:
                self._write_bytes(self._encode_contents())
                return
            except _SaveConflict as conflict:
                self._conflict_description = f", since {self.path.name} {conflict}"
                self.path = _find_unused_path(self._requested_path)
                self._expected_bytes = b""

    def _encode_contents(self) -> bytes:
        """Return the file's bytes. Each conflict is raised once, so that the retry succeeds."""
        if self._is_decoding_lossy:
            self._is_decoding_lossy = False
            raise _SaveConflict("has bytes that saving would change")
        encoding = self._contents.encoding
        # A UTF encoding fails only on a lone surrogate, which is not text and can be replaced.
        errors = "replace" if encoding.lower().startswith("utf-") else "strict"
        try:
            data = self._contents.encode(errors)
        except UnicodeEncodeError as error:
            self._contents = replace(self._contents, encoding="utf-8")
            character = error.object[error.start]
            raise _SaveConflict(f"is in {encoding}, which cannot encode {character}") from None
        return gzip.compress(data, mtime=0) if self._is_gzipped else data

    def _write_bytes(self, data: bytes) -> None:
        target = Path(os.path.realpath(self.path))  # so that a symbolic link is not replaced
        try:
            target.touch(exist_ok=False)  # atomic, so two editors cannot both create the file
            self._expected_bytes = b""
        except FileExistsError:
            if target.read_bytes() != self._expected_bytes:
                raise _SaveConflict("was changed by another program") from None
            if not os.access(target, os.W_OK):
                raise _SaveConflict("is read-only") from None
        if data != self._expected_bytes:
            write_atomically(target, lambda path: path.write_bytes(data), _SAVE_TIMEOUT_SECONDS)
            self._expected_bytes = data


def _count_common_prefix(old_lines: Iterable[str], new_lines: Iterable[str]) -> int:
    count = 0
    for old_line, new_line in zip(old_lines, new_lines, strict=False):
        if old_line != new_line:
            break
        count += 1
    return count


def _find_unused_path(path: Path) -> Path:
    """Return the first of `path`, "stem-2.txt", "stem-3.txt" and so on that does not exist."""
    suffix_count = 2 if path.suffix == ".gz" else 1
    suffix = "".join(path.suffixes[-suffix_count:])
    stem = path.name.removesuffix(suffix)
    candidate = path
    number = 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{stem}-{number}{suffix}")
    return candidate
