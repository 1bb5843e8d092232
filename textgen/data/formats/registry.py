"""The registry of input formats, which both batch and streaming loads use."""

from collections.abc import Iterator

from textgen.data.formats import delimited, fasttext, json_records, parquet, plain_text, spreadsheet
from textgen.data.formats.base import (
    BinaryFormat,
    ContentType,
    ParseContext,
    TextFormat,
    TextSample,
)
from textgen.data.formats.documents import epub, mail, office, pdf, rtf, web_page
from textgen.data.formats.transcripts import chat, lyrics, subtitles

# Text formats are tried in this order.
INPUT_FORMATS: list[BinaryFormat | TextFormat] = [
    spreadsheet.FORMAT,
    parquet.FORMAT,
    epub.FORMAT,
    office.WORD_FORMAT,
    office.OPEN_DOCUMENT_FORMAT,
    rtf.FORMAT,
    pdf.FORMAT,
    mail.FORMAT,
    web_page.FORMAT,
    json_records.FORMAT,
    fasttext.FORMAT,
    subtitles.FORMAT,
    lyrics.FORMAT,
    chat.FORMAT,
    delimited.FORMAT,  # accepts any input that must be a table
    plain_text.FORMAT,  # accepts any input
]


def get_content_type(suffix: str) -> ContentType:
    """Return the content type that is registered for `suffix`, or `ContentType.OTHER`."""
    for input_format in INPUT_FORMATS:
        if suffix in input_format.suffixes:
            return input_format.content_type
    return ContentType.OTHER


def find_binary_format(suffix: str) -> BinaryFormat | None:
    """Return the binary format that is registered for `suffix`, if any."""
    for input_format in INPUT_FORMATS:
        if isinstance(input_format, BinaryFormat) and suffix in input_format.suffixes:
            return input_format
    return None


def detect_binary_format(data: bytes) -> BinaryFormat | None:
    """Return the binary format whose signature `data` has, if any."""
    for input_format in INPUT_FORMATS:
        if isinstance(input_format, BinaryFormat) and input_format.detect(data):
            return input_format
    return None


def detect_text_formats(sample: TextSample, context: ParseContext) -> Iterator[TextFormat]:
    """Yield the text formats that match `sample` and `context`, in order of priority."""
    for input_format in INPUT_FORMATS:
        if isinstance(input_format, TextFormat) and input_format.detect(sample, context):
            yield input_format
