"""Saved web pages."""

import re

from textgen.data.cleaning.gutenberg import strip_gutenberg_boilerplate
from textgen.data.formats.base import ContentType, ParseContext, TextFormat, TextSample
from textgen.text.encoding import normalize_text

_SUFFIXES = (".html", ".htm", ".xhtml")
_PAGE_START_PATTERN = r"(?i)\s*+(?:<\?xml[^<>]*>\s*+)?<(?:!DOCTYPE html|html[\s>])"


def _detect_page(sample: TextSample, context: ParseContext) -> bool:
    if context.suffix in _SUFFIXES:
        return True
    # With another suffix, such as .php or .vue, the markup is source code.
    is_prose = context.content_type is ContentType.PROSE
    return is_prose and bool(re.match(_PAGE_START_PATTERN, sample.text))


def _parse_page(text: str, context: ParseContext) -> str:
    from textgen.data.formats.documents.html_text import convert_html_to_text

    page_text = normalize_text(convert_html_to_text(text, context)) + "\n"
    return strip_gutenberg_boilerplate(page_text, context.report)


FORMAT = TextFormat(detect=_detect_page, parse=_parse_page, suffixes=_SUFFIXES)
