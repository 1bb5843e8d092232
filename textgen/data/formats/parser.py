"""Parsing a file or a stream with the registered format that matches it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from textgen.data.cleaning.mojibake import has_mojibake, repair_mojibake
from textgen.data.errors import NoTextError
from textgen.data.formats import plain_text
from textgen.data.formats.archives import ZIP_SIGNATURE, get_uncompressed_size
from textgen.data.formats.base import (
    DETECTION_SAMPLE_CHARACTERS,
    BinaryFormat,
    ContentType,
    ParseContext,
    TextSample,
)
from textgen.data.formats.registry import (
    detect_binary_format,
    detect_text_formats,
    find_binary_format,
    get_content_type,
)
from textgen.data.inputs.input_file import InputFile
from textgen.data.options import LoadOptions
from textgen.data.report import LoadReport
from textgen.data.tables.table import Table
from textgen.text.chunks import batch_texts
from textgen.text.encoding import (
    BYTE_ORDER_MARK,
    UTF_8,
    decode_bytes,
    normalize_text,
    sanitize_text,
)
from textgen.text.files import ExpansionBudget, get_format_suffix, validate_input_size
from textgen.text.streams import LineReader


def build_parse_context(
    source_name: str, suffix: str, options: LoadOptions, report: LoadReport, expects_table: bool
) -> ParseContext:
    """Build a `ParseContext` from its attributes. A table `suffix` implies `expects_table`."""
    content_type = get_content_type(suffix)
    return ParseContext(
        source_name=source_name,
        suffix=suffix,
        content_type=content_type,
        expects_table=expects_table or content_type is ContentType.TABLE,
        options=options,
        report=report,
    )


class FileParser:
    """Parses the files of one batch load, and enforces the limits on their total size.

    Args:
        options: The options of the load.
        report: Records what is dropped or changed.
        budget: Limits the bytes that the files expand to.

    Attributes:
        encodings: The distinct encodings of the files that have been decoded.
    """

    def __init__(self, options: LoadOptions, report: LoadReport, budget: ExpansionBudget) -> None:
        self.encodings: list[str] = []
        self._options = options
        self._report = report
        self._budget = budget
        self._total_bytes = 0

    def parse_file(self, file: InputFile, expects_table: bool | None) -> str | Table:
        """Return the content of a file as a text or a table.

        Args:
            file: The file.
            expects_table: True to require a table, False to skip the detection of text formats,
                or None to detect the format.
        """
        suffix = get_format_suffix(file.path)
        context = build_parse_context(
            str(file), suffix, self._options, self._report, bool(expects_table)
        )
        content, context = self._read_content(file, replace(context, budget=self._budget))
        if isinstance(content, Table):
            return content
        if _is_blank(content):
            raise NoTextError(f"{file} is empty: it has no text.")
        if expects_table is False or (self._options.raw and not context.expects_table):
            return content

        for text_format in detect_text_formats(TextSample(content), context):
            parsed = text_format.parse(content, context)
            if isinstance(parsed, Table):
                return replace(parsed, rows=list(parsed.rows))
            if parsed is None:
                continue
            if _is_blank(parsed):
                raise NoTextError(f"{file} has no text apart from markup and metadata.")
            return parsed
        return content

    def _read_content(
        self, file: InputFile, context: ParseContext
    ) -> tuple[str | Table, ParseContext]:
        """Return the content of `file`, and `context` with the content type of its format."""
        data = file.read_bytes(self._budget)
        self._total_bytes += len(data)
        validate_input_size(self._total_bytes, f"The total input, up to {file},")
        binary_format = find_binary_format(context.suffix) or detect_binary_format(data)
        if binary_format is None or (binary_format.is_text and self._options.raw):
            return self._decode_text(data, context.source_name), context
        context = replace(context, content_type=binary_format.content_type)
        content = _parse_binary(binary_format, data, context)
        if isinstance(content, str):
            content = sanitize_text(content.replace("\0", ""))
            if not self._options.raw:
                content = repair_mojibake(content, self._report)
        return content, context

    def _decode_text(self, data: bytes, source_name: str) -> str:
        options = self._options
        errors = "replace" if options.encoding else "strict"
        text, encoding = decode_bytes(data, source_name, options.encoding, errors)
        if encoding not in self.encodings:
            self.encodings.append(encoding)
        if options.encoding and "\N{REPLACEMENT CHARACTER}" in text:
            # Decode again, to keep the replacement characters that the file itself contains.
            valid_text = data.decode(encoding, "ignore")
            invalid_count = len(text) - len(valid_text)
            self._report.add_count("Dropped", f"invalid byte{{s}} for {encoding}", invalid_count)
            text = valid_text
        text = normalize_text(text.removeprefix(BYTE_ORDER_MARK))
        if not options.raw:
            return repair_mojibake(text, self._report)

        is_detected_legacy_encoding = not (options.encoding or encoding.upper().startswith("UTF"))
        if (
            options.policy.reject_raw_mojibake
            and is_detected_legacy_encoding
            and has_mojibake(text)
        ):
            # The file is UTF-8 with invalid bytes. This raises an error that locates the first.
            decode_bytes(data, source_name, UTF_8)
        return text


def _is_blank(text: str) -> bool:
    return not text or text.isspace()


def _parse_binary(binary_format: BinaryFormat, data: bytes, context: ParseContext) -> str | Table:
    if data.startswith(ZIP_SIGNATURE):
        uncompressed_size = get_uncompressed_size(data, context.source_name)
        context.budget.consume(uncompressed_size, context.source_name)
    return binary_format.parse(data, context)


def parse_stream(
    path: Path | None, reader: LineReader, context: ParseContext
) -> Table | Iterator[list[str]]:
    """Return a table whose rows are parsed on demand, or else blocks of lines of text.

    Args:
        path: The input, if it is a regular file. It is parsed whole if its format requires that.
        reader: The open input.
        context: The context for the format.
    """
    first_bytes = reader.stream.peek(DETECTION_SAMPLE_CHARACTERS)
    if path and (find_binary_format(context.suffix) or detect_binary_format(first_bytes)):
        return _parse_whole_file(path, context)

    remaining_blocks = reader.iter_blocks()
    sample_blocks = []
    sample_text = ""
    for lines in remaining_blocks:
        sample_blocks.append(lines)
        sample_text += "".join(lines)
        if len(sample_text) >= DETECTION_SAMPLE_CHARACTERS:
            break
    blocks = chain(sample_blocks, remaining_blocks)
    for text_format in detect_text_formats(TextSample(normalize_text(sample_text)), context):
        if text_format.parse_stream is not None:
            return text_format.parse_stream(chain.from_iterable(blocks), context)
        if path and text_format is not plain_text.FORMAT:
            return _parse_whole_file(path, context)
    return blocks


def _parse_whole_file(path: Path, context: ParseContext) -> Table | Iterator[list[str]]:
    parser = FileParser(context.options, context.report, context.budget)
    content = parser.parse_file(InputFile(path, is_explicit=True), context.expects_table or None)
    if isinstance(content, Table):
        return content
    return batch_texts(filter(str.strip, content.split("\n")))
