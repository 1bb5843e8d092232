"""Joining the lines of hard-wrapped prose. Verse, plays and lists keep their line breaks."""

import re
from itertools import pairwise

from textgen.data.report import LoadReport
from textgen.text.chunks import sample_excerpts
from textgen.text.patterns import PARAGRAPH_END_PATTERN

_SPEAKER_PREFIX = re.compile(r"[A-Z][A-Z .'’]{1,30}[.:] |[A-Z]\w*(?: [A-Z]\w*)?: (?:[A-Z]|$)")
_LIST_ITEM_PREFIX = re.compile(r" *(?:[-*•>#|]|\d+[.)]|\d+:\d+) ")
# Between the cells of a table. Two spaces after punctuation only separate sentences.
_COLUMN_GAP = re.compile(r"\S(?:\t| {3}| \| )|[^\s.!?:;,\"'”’)] {2}")
_PARAGRAPH_END = re.compile(PARAGRAPH_END_PATTERN)

_EXCERPT_COUNT = 10
_EXCERPT_LENGTH = 5000
_MIN_MID_SENTENCE_BREAKS = 5
_MIN_MID_SENTENCE_BREAK_FRACTION = 0.4
_MIN_PUNCTUATED_PARAGRAPH_FRACTION = 0.4
_MAX_SPEAKER_PARAGRAPH_FRACTION = 0.4
_WRAP_WIDTH_PERCENTILE = 95
_MIN_WRAP_WIDTH = 50
_MAX_WRAP_WIDTH = 130
_MIN_FULL_LINE_FRACTION = 0.85
_FULL_LINE_TOLERANCE = 0.92  # typesetters balance line lengths, so a line may end slightly early
_MIN_STANZA_LINES = 4


def unwrap_paragraphs(text: str, report: LoadReport) -> str:
    """If `text` is hard-wrapped, put each paragraph on one line and count the joins in `report`."""
    wrap_width = _detect_wrap_width(text)
    if wrap_width is None:
        return text
    unwrapped = "\n\n".join(
        _unwrap_paragraph(paragraph, wrap_width) for paragraph in text.split("\n\n")
    )
    joined_count = text.count("\n") - unwrapped.count("\n")
    report.add_count("Joined", "wrapped line{s} into paragraphs", joined_count)
    return unwrapped


def _detect_wrap_width(text: str) -> int | None:
    """Return the width if lines break in mid-sentence, where the next word would not fit."""
    sample = "\n\n".join(sample_excerpts(text, _EXCERPT_COUNT, _EXCERPT_LENGTH))
    lines = [line.rstrip() for line in sample.split("\n")]
    mid_sentence_breaks = [
        (line, next_line) for line, next_line in pairwise(lines) if line and next_line[:1].islower()
    ]
    if _is_verse(lines, len(mid_sentence_breaks)) or _is_play(lines):
        return None

    line_lengths = sorted(len(line) for line, _ in mid_sentence_breaks)
    wrap_width = line_lengths[len(line_lengths) * _WRAP_WIDTH_PERCENTILE // 100]
    if not _MIN_WRAP_WIDTH <= wrap_width <= _MAX_WRAP_WIDTH:
        return None
    full_line_count = sum(
        _is_full_line(line, next_line, wrap_width) for line, next_line in mid_sentence_breaks
    )
    is_wrapped = full_line_count >= _MIN_FULL_LINE_FRACTION * len(mid_sentence_breaks)
    return wrap_width if is_wrapped else None


def _is_verse(lines: list[str], mid_sentence_break_count: int) -> bool:
    """Return whether few lines break in mid-sentence, or few paragraphs end in punctuation."""
    paragraph_last_lines = [
        line
        for line, next_line in pairwise([*lines, ""])
        if line and (not next_line or next_line[0] in " \t")
    ]
    inner_line_count = sum(map(bool, lines)) - len(paragraph_last_lines)
    min_breaks = max(_MIN_MID_SENTENCE_BREAKS, _MIN_MID_SENTENCE_BREAK_FRACTION * inner_line_count)
    if mid_sentence_break_count < min_breaks:
        return True
    punctuated_count = sum(bool(_PARAGRAPH_END.search(line)) for line in paragraph_last_lines)
    return punctuated_count < _MIN_PUNCTUATED_PARAGRAPH_FRACTION * len(paragraph_last_lines)


def _is_play(lines: list[str]) -> bool:
    """Return whether many paragraphs start with a speaker's name."""
    first_lines = [line for previous_line, line in pairwise(lines) if line and not previous_line]
    speaker_count = sum(bool(_SPEAKER_PREFIX.match(f"{line} ")) for line in first_lines)
    return speaker_count > _MAX_SPEAKER_PARAGRAPH_FRACTION * len(first_lines)


def _is_full_line(line: str, next_line: str, wrap_width: int) -> bool:
    """Return whether the first word of `next_line` would not have fitted on `line`."""
    next_word = next_line.split(None, 1)[0]
    return len(line) + 1 + len(next_word) > _FULL_LINE_TOLERANCE * wrap_width


def _unwrap_paragraph(paragraph: str, wrap_width: int) -> str:
    lines = paragraph.split("\n")
    non_blank_lines = [line for line in lines if line.strip()]
    has_full_line = any(
        _is_full_line(line, next_line, wrap_width) for line, next_line in pairwise(non_blank_lines)
    )
    is_stanza = len(non_blank_lines) >= _MIN_STANZA_LINES and all(
        line.lstrip(" \"'“‘")[:1].isupper() for line in non_blank_lines
    )
    if is_stanza or not has_full_line:
        return paragraph

    parts = [lines[0]]
    for line, next_line in pairwise(lines):
        if _is_continuation(line, next_line, wrap_width):
            parts[-1] = parts[-1].rstrip()
            ends_with_hyphen = re.search(r"\w-$", parts[-1][-2:])
            parts += ["" if ends_with_hyphen else " ", next_line.lstrip()]
        else:
            parts += ["\n", next_line]
    return "".join(parts)


def _is_continuation(line: str, next_line: str, wrap_width: int) -> bool:
    if not line.strip() or not next_line.strip():
        return False
    indent = len(line) - len(line.lstrip())
    next_indent = len(next_line) - len(next_line.lstrip())
    if next_indent > indent and not next_line[next_indent].islower():  # a new paragraph
        return False
    if _SPEAKER_PREFIX.match(next_line, next_indent) or _LIST_ITEM_PREFIX.match(next_line):
        return False
    if _COLUMN_GAP.search(next_line.rstrip()) and not next_line[0].islower():  # a table row
        return False
    return _is_full_line(line, next_line, wrap_width)
