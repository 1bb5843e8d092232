"""Encoding detection, decoding and Unicode normalization."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message

UTF_8 = "UTF-8"
BYTE_ORDER_MARK = "\ufeff"

# For UTF-8 with one invalid byte, outside Western European languages, chardet's confidence in its
# incorrect guess is below this threshold.
_MIN_DETECTION_CONFIDENCE = 0.03
_DETECTION_BLOCK_BYTES = 1 << 20
_ASCII_DETECTION_BYTES = 4096
_FILE_TYPE_BY_SIGNATURE = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive, such as a Word file",
    b"\xd0\xcf\x11\xe0": "a Word or other Office file",
    b"{\\rtf": "an RTF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


class NotTextError(TextgenError):
    """A file is binary, or its encoding cannot be detected."""


class NulByteError(NotTextError):
    """A file decodes without an error, but contains NUL characters."""


class DecodedText(NamedTuple):
    """A decoded text, and the name of the encoding that was used."""

    text: str
    encoding: str


def decode_bytes(
    data: bytes, source_name: str, encoding: str | None = None, errors: str = "strict"
) -> DecodedText:
    """Decode the contents of a text file.

    Args:
        data: The contents.
        source_name: The file's name, for error messages.
        encoding: The encoding, or None to detect it.
        errors: The error handler, as for `bytes.decode`.

    Raises:
        NotTextError: If `data` is binary or is invalid in the encoding.
    """
    validate_file_signature(data, source_name)
    encoding = encoding or detect_encoding(data)
    with translate_decoding_errors(source_name, encoding):
        text = data.decode(encoding, errors)
    if "\0" in text:
        message = Message(
            "{source_name} contains NUL bytes, so it is not plain text. Remove them or, if it is "
            "UTF-16 without a byte-order mark, set `encoding=utf-16-le`.",
            source_name=source_name,
        )
        raise NulByteError(message)
    return DecodedText(text, encoding)


def detect_encoding(data: bytes) -> str:
    """Return the encoding of `data`. The fallback is UTF-8, whose errors give a byte offset."""
    import chardet

    # ASCII is valid in nearly every encoding, so chardet must read the first non-ASCII block.
    sample_bytes = _find_non_ascii_block_end(data)
    detection = chardet.detect(
        data,
        max_bytes=sample_bytes or _ASCII_DETECTION_BYTES,
        prefer_superset=sample_bytes is not None,
    )
    encoding = detection["encoding"]
    if encoding is None or detection["confidence"] < _MIN_DETECTION_CONFIDENCE:
        return UTF_8
    return UTF_8 if encoding in ("ascii", "utf-8") else encoding


def _find_non_ascii_block_end(data: bytes) -> int | None:
    for start in range(0, len(data), _DETECTION_BLOCK_BYTES):
        end = start + _DETECTION_BLOCK_BYTES
        if not data[start:end].isascii():
            return end
    return None


def validate_file_signature(data: bytes, source_name: str) -> None:
    """Raise `NotTextError` for `source_name` if `data` starts with a known non-text signature."""
    for signature, file_type in _FILE_TYPE_BY_SIGNATURE.items():
        if data.startswith(signature):
            raise NotTextError(
                f"{source_name} is {file_type}, not plain text. Convert it to text first."
            )


@contextmanager
def translate_decoding_errors(source_name: str, encoding: str) -> Iterator[None]:
    """Convert codec errors to `TextgenError`s that name `source_name` and `encoding`."""
    try:
        yield
    except LookupError:
        message = Message(
            "`encoding` must be the name of a text encoding, not {encoding!r}.", encoding=encoding
        )
        raise ParameterError(message, "encoding", encoding) from None
    except UnicodeError as error:
        message = Message(
            "{source_name} is not valid {encoding}: it has an invalid byte or another encoding "
            "({reason}). Set the encoding, as in `encoding=utf-8` or `encoding=cp1251`.",
            source_name=source_name,
            encoding=encoding,
            reason=str(error),
        )
        raise NotTextError(message) from None


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, with every line ending converted to a line feed."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def sanitize_text(text: str) -> str:
    """Normalize `text` and replace its lone surrogates, for text that no decoder has validated."""
    return normalize_text(text.encode(errors="replace").decode())
