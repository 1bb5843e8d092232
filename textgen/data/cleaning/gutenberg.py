"""Removing Project Gutenberg's header, licence and illustration placeholders."""

import re

from textgen.data.report import LoadReport

_NAME_PATTERN = r"(?i)Project Gutenberg"
_LINE_START = r"(?im)^[^\w\n]*+"
_MARKER_TAIL = r" OF (?:THE |THIS )?PROJECT GUTENBERG[^*\n]*+(?:\n[^*\n]++\*)?.*\n?"
# In older files the licence is called the small print, and it usually ends the header.
_SMALL_PRINT_START = r"START\*+THE SMALL PRINT!.*\n?"
_SMALL_PRINT_END = r"(?:END[* ]THE )?SMALL PRINT![^\n]{0,80}\*END\*.*\n?"
_START_MARKER_PATTERN = rf"{_LINE_START}(?:START{_MARKER_TAIL}|{_SMALL_PRINT_END})"
_END_MARKER_PATTERN = rf"{_LINE_START}(?:END{_MARKER_TAIL}|{_SMALL_PRINT_START})"
_LICENCE_END_PATTERN = r"hear\s+about\s+new\s+eBooks\."
_TRANSCRIBER_CREDIT_PATTERN = (
    r"(?i)\A(?:Produced|E-?text prepared|Transcribed) (?:by|from) (?:.+\n){1,6}\n\s*"
)
_ILLUSTRATION_PATTERN = r"(?m)^ *+\[Illustration[^\[\]]*+\]\n+"
_MAX_BOILERPLATE_CHARACTERS = 30_000  # the licence has about 19,000
_MAX_ANONYMOUS_BOILERPLATE_CHARACTERS = 500  # if it does not name the project


def strip_gutenberg_boilerplate(text: str, report: LoadReport) -> str:
    """Remove the header and the licence of each book in `text`, and count them in `report`.

    Other text before or after a book is kept. A text with no start marker near its start is
    returned unchanged.
    """
    head = text[:_MAX_BOILERPLATE_CHARACTERS]
    if not (re.search(_NAME_PATTERN, head) and re.search(_START_MARKER_PATTERN, head)):
        return text
    preamble, *sections = re.split(_START_MARKER_PATTERN, text)
    if any(map(str.strip, sections)):
        parts = [_strip_header(preamble)]
    else:  # the small print follows the book
        parts = re.split(_END_MARKER_PATTERN, preamble)[:1]
    for number, section in enumerate(sections, 1):
        book, *footers = re.split(_END_MARKER_PATTERN, section)
        parts.append(re.sub(_TRANSCRIBER_CREDIT_PATTERN, "", book.lstrip("\n")))
        if footers:
            remainder = _strip_licence("".join(footers))
            parts.append(_strip_header(remainder) if number < len(sections) else remainder)

    body = "\n\n".join(part.lstrip("\n").rstrip() for part in parts if part.strip()) + "\n"
    dropped_count = _count_text_lines(text) - _count_text_lines(body)
    report.add_count("Dropped", "line{s} of Project Gutenberg's header and licence", dropped_count)
    body, illustration_count = re.subn(_ILLUSTRATION_PATTERN, "", body)
    report.add_count("Dropped", "illustration{s}", illustration_count)
    return body


def _strip_header(text: str) -> str:
    """Return what precedes the header at the end of `text`. Its first line names the project."""
    if name := re.compile(_NAME_PATTERN).search(text, len(text) - _MAX_BOILERPLATE_CHARACTERS):
        return text[: text.rfind("\n", 0, name.start()) + 1]
    return text if len(text) > _MAX_ANONYMOUS_BOILERPLATE_CHARACTERS else ""


def _strip_licence(text: str) -> str:
    """Return what follows the licence at the start of `text`."""
    head = text[:_MAX_BOILERPLATE_CHARACTERS]
    if licence_end := re.search(_LICENCE_END_PATTERN, head):
        return text[licence_end.end() :]
    if names := list(re.finditer(_NAME_PATTERN, head)):
        text = text[names[-1].end() :].partition("\n\n")[2]
    return text if len(text) > _MAX_ANONYMOUS_BOILERPLATE_CHARACTERS else ""


def _count_text_lines(text: str) -> int:
    return sum(bool(line.strip()) for line in text.split("\n"))
