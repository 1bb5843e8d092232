"""Incremental decoding of a file or a pipe, in constant memory."""

import codecs
import io
from collections.abc import Iterator

from textgen.text.encoding import (
    BYTE_ORDER_MARK,
    UTF_8,
    detect_encoding,
    normalize_text,
    translate_decoding_errors,
    validate_file_signature,
)

_BLOCK_BYTES = 1 << 20
_SIGNATURE_BYTES = 8


class LineReader:
    """Decodes a binary stream into lines, without normalizing them.

    Args:
        stream: The binary input.
        source_name: The input's name, for error messages.
        encoding: The input's encoding, or None to detect it.

    Attributes:
        stream: The binary input.
        is_plain_utf_8: Whether the input that has been read is UTF-8 with no byte-order mark.
    """

    def __init__(self, stream: io.BufferedReader, source_name: str, encoding: str | None) -> None:
        self.stream = stream
        self.is_plain_utf_8 = True
        self._source_name = source_name
        self._encoding = encoding

    def iter_blocks(self) -> Iterator[list[str]]:
        """Yield lists of complete lines, with their line endings, as soon as they are available."""
        validate_file_signature(self.stream.peek(_SIGNATURE_BYTES), self._source_name)
        # It withholds a final carriage return, which a line feed may follow.
        newline_decoder = io.IncrementalNewlineDecoder(None, translate=False)
        pending_parts: list[str] = []  # of the line that is still incomplete
        for block in self._iter_decoded_blocks():
            text = newline_decoder.decode(block)
            lines_end = max(text.rfind("\n"), text.rfind("\r")) + 1
            if lines_end:
                yield _split_lines("".join(pending_parts) + text[:lines_end])
                pending_parts = []
            pending_parts.append(text[lines_end:])
        if lines := _split_lines("".join(pending_parts) + newline_decoder.decode("", final=True)):
            yield lines

    def _iter_decoded_blocks(self) -> Iterator[str]:
        """Decode the stream. An unknown encoding is detected from the first non-ASCII block."""
        stream = self.stream
        block = stream.read1(_BLOCK_BYTES)
        while block and not self._encoding and block.isascii() and b"\0" not in block:
            yield block.decode(UTF_8)
            block = stream.read1(_BLOCK_BYTES)
        if not block and not self._encoding:
            return
        if not block.endswith((b"\n", b"\0")):  # it may end inside a multibyte character
            block += stream.readline(_BLOCK_BYTES)
        encoding = self._encoding or detect_encoding(block)
        with translate_decoding_errors(self._source_name, encoding):
            is_utf_8 = codecs.lookup(encoding).name.startswith("utf-8")
            self.is_plain_utf_8 = is_utf_8 and not block.startswith(codecs.BOM_UTF8)
            b"\n".decode(encoding, "ignore")  # rejects a codec that is not for text, such as hex
            decoder = codecs.getincrementaldecoder(encoding)()
            while block:
                yield decoder.decode(block)
                block = stream.read1(_BLOCK_BYTES)
            yield decoder.decode(b"", final=True)


def iter_line_blocks(
    stream: io.BufferedReader, source_name: str, encoding: str | None
) -> Iterator[list[str]]:
    """Like `LineReader.iter_blocks`, with the class's arguments, but normalize the lines."""
    for lines in LineReader(stream, source_name, encoding).iter_blocks():
        yield _split_lines(normalize_text("".join(lines)))


def _split_lines(text: str) -> list[str]:
    # Concatenated files have a byte-order mark at the start of a later line.
    text = text.removeprefix(BYTE_ORDER_MARK).replace(f"\n{BYTE_ORDER_MARK}", "\n")
    # Unlike str.splitlines, StringIO splits only at line feeds and carriage returns.
    return list(io.StringIO(text, newline=""))
