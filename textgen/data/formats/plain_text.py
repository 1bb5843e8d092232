"""Markdown, and plain text, which is the fallback for input that has no other format."""

from textgen.data.cleaning.debris import strip_lyrics_site_debris
from textgen.data.cleaning.front_matter import strip_front_matter
from textgen.data.cleaning.gutenberg import strip_gutenberg_boilerplate
from textgen.data.cleaning.unwrapping import unwrap_paragraphs
from textgen.data.formats.base import ContentType, ParseContext, TextFormat
from textgen.data.report import LoadReport

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".qmd", ".rmd")


def clean_prose(text: str, report: LoadReport) -> str:
    """Remove boilerplate and hard wrapping from `text`, and count the changes in `report`."""
    return unwrap_paragraphs(_strip_boilerplate(text, report), report)


def _strip_boilerplate(text: str, report: LoadReport) -> str:
    text = strip_front_matter(text, report)
    text = strip_gutenberg_boilerplate(text, report)
    return strip_lyrics_site_debris(text, report)


def _parse_plain_text(text: str, context: ParseContext) -> str:
    if context.content_type is ContentType.PROSE:
        return clean_prose(text, context.report)
    if context.suffix in _MARKDOWN_SUFFIXES:
        return _strip_boilerplate(text, context.report)
    return strip_gutenberg_boilerplate(text, context.report)


FORMAT = TextFormat(
    detect=lambda sample, context: True,
    parse=_parse_plain_text,
    suffixes=(".txt", ".text", ""),
    content_type=ContentType.PROSE,
)
