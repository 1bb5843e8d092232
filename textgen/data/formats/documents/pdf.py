"""The text layer of a PDF, with a blank line wherever its line spacing has a gap."""

import io
import re
import time
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

from textgen.data.errors import NoTextError, UnreadableFileError
from textgen.data.formats.base import BinaryFormat, ContentType, ParseContext
from textgen.errors import TextgenError
from textgen.text.files import MAX_EXPANSION_RATIO

_SIGNATURE = b"%PDF-"
# Pages, forms and fonts can reuse one object any number of times, so no size bounds the work.
_BASE_CPU_SECONDS = 2
_CPU_SECONDS_PER_MEGABYTE = 100
_BASE_STREAM_BYTES = 500_000
_MIN_PARAGRAPH_GAP_RATIO = 1.3  # to the most frequent distance between baselines
_PAGE_NUMBER_PATTERN = r"(?i)(?:page |[-–—] ?)?(\d{1,5})(?: ?(?:of|/) ?\d+| ?[-–—])?"
_LIGATURE_PATTERN = "[\ufb00-\ufb06]"


class _Line(NamedTuple):
    text: str
    baseline: float  # the distance from the bottom of the page


class _CpuTimeLimit:
    """Limits the time that this thread spends on `source_name`, a file of `byte_count` bytes."""

    def __init__(self, source_name: str, byte_count: int) -> None:
        self._source_name = source_name
        allowed_seconds = _BASE_CPU_SECONDS + _CPU_SECONDS_PER_MEGABYTE * byte_count / 1_000_000
        self._deadline = time.thread_time() + allowed_seconds

    def validate(self, *visitor_arguments: Any) -> None:
        """Raise `TextgenError` if the limit is exceeded. `visitor_arguments` are ignored."""
        if time.thread_time() > self._deadline:
            raise TextgenError(
                f"{self._source_name} exceeds the limit on extracting a PDF's text, which is "
                f"{_BASE_CPU_SECONDS} s of CPU time plus {_CPU_SECONDS_PER_MEGABYTE} s per MB. "
                "Save it as plain text."
            )


def _parse_pdf(data: bytes, context: ParseContext) -> str:
    pages = _read_pages(data, context)
    if not any(pages):
        raise NoTextError(
            f"{context.source_name} has no text layer. If it is a scan, run OCR on it first."
        )
    context.report.add_count("Skipped", "PDF page{s} with no text", pages.count([]))
    context.report.add_count("Dropped", "page number{s}", _remove_page_numbers(pages))
    text = _join_pages(pages)
    return re.sub(_LIGATURE_PATTERN, lambda match: unicodedata.normalize("NFKC", match[0]), text)


def _read_pages(data: bytes, context: ParseContext) -> list[list[_Line]]:
    import logging

    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it logs each defect that it repairs
    source_name = context.source_name
    time_limit = _CpuTimeLimit(source_name, len(data))
    # A stream is parsed whole, between two checks of `time_limit`.
    max_stream_bytes = _BASE_STREAM_BYTES + MAX_EXPANSION_RATIO * len(data)
    max_stream_bytes = min(max_stream_bytes, pypdf.Configuration.zlib_maximum_output_length)
    try:
        with pypdf.apply_configuration(
            array_based_stream_maximum_output_length=max_stream_bytes,
            brotli_maximum_output_length=max_stream_bytes,
            lzw_maximum_output_length=max_stream_bytes,
            run_length_maximum_output_length=max_stream_bytes,
            zlib_maximum_output_length=max_stream_bytes,
        ):
            pages = []
            for page in pypdf.PdfReader(io.BytesIO(data)).pages:
                lines = _extract_lines(page, time_limit)
                context.budget.consume(sum(len(line.text) for line in lines), source_name)
                pages.append(lines)
            return pages
    except TextgenError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise UnreadableFileError(
            f"{source_name} is password-protected. Save a copy without a password."
        ) from None
    except pypdf.errors.LimitReachedError as error:
        raise TextgenError(f"{source_name} exceeds the limit on a PDF's size ({error}).") from None
    except Exception as error:  # pypdf raises many built-in exception types for malformed files
        raise UnreadableFileError(
            f"{source_name} is a corrupt PDF ({error}). Save it again."
        ) from None


def _extract_lines(page: Any, time_limit: _CpuTimeLimit) -> list[_Line]:
    baselines: list[float] = []
    is_line_start = True

    def record_baseline(text: str, page_matrix: Any, text_matrix: Any, *font: Any) -> None:
        nonlocal is_line_start
        x, y = text_matrix[4:]
        for index, fragment in enumerate(text.split("\n")):
            is_line_start = is_line_start or index > 0
            if is_line_start and fragment.strip():
                baselines.append(x * page_matrix[1] + y * page_matrix[3] + page_matrix[5])
                is_line_start = False

    text = page.extract_text(
        visitor_text=record_baseline, visitor_operand_before=time_limit.validate
    )
    time_limit.validate()
    texts = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    if len(baselines) != len(texts):  # the visitor's fragments do not add up to the text
        baselines = [0] * len(texts)
    return list(map(_Line, texts, baselines, strict=True))


def _remove_page_numbers(pages: list[list[_Line]]) -> int:
    """Remove the first or last lines of `pages` that count the pages, and return their number."""
    candidates_by_offset = defaultdict(list)
    for page_index, lines in enumerate(pages):
        for line in dict.fromkeys(lines[:1] + lines[-1:]):
            if match := re.fullmatch(_PAGE_NUMBER_PATTERN, line.text):
                candidates_by_offset[int(match[1]) - page_index].append((lines, line))
    page_numbers = max(candidates_by_offset.values(), key=len, default=[])
    if len(page_numbers) < 2:
        return 0
    for lines, line in page_numbers:
        lines.remove(line)
    return len(page_numbers)


def _join_pages(pages: list[list[_Line]]) -> str:
    gap_counts = Counter(
        round(line.baseline - next_line.baseline)
        for lines in pages
        for line, next_line in pairwise(lines)
    )
    line_spacing = max(
        (gap for gap in gap_counts if gap > 0), key=gap_counts.__getitem__, default=0
    )
    parts = []
    for lines in filter(None, pages):
        parts.append(lines[0].text + "\n")
        for previous_line, line in pairwise(lines):
            if previous_line.baseline - line.baseline > _MIN_PARAGRAPH_GAP_RATIO * line_spacing:
                parts.append("\n")
            parts.append(line.text + "\n")
    return "".join(parts)


FORMAT = BinaryFormat(
    suffixes=(".pdf",),
    content_type=ContentType.PROSE,
    parse=_parse_pdf,
    detect=lambda data: data.startswith(_SIGNATURE),
)
