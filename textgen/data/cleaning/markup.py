"""Removing HTML tags, HTML entities and document separator tokens."""

import re

from textgen.data.report import LoadReport

_BLOCK_TAG_NAMES = "br|p|div|li|tr|h[1-6]|blockquote|hr"
_OTHER_TAG_NAMES = (
    "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|code|pre|tt|img|ul|ol|table|tbody|td|th"
    "|strike|del|ins|mark|cite|abbr|center|figure|figcaption|html|body|section|article"
    "|dl|dt|dd|thead|tfoot|caption|kbd|q|wbr|o:p"
)
# A tag needs a standard name and well-formed attributes: "<3", "<unk>" and "<b and c>" are text.
_ATTRIBUTES_AND_END = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+))*\s*/?>"""
_BLOCK_TAG = rf"</?(?:{_BLOCK_TAG_NAMES}){_ATTRIBUTES_AND_END}[ \n]*"
# Not "(?:...)+", because `re` searches much faster for a pattern that starts with a literal.
_CONSECUTIVE_BLOCK_TAGS_PATTERN = rf"(?i){_BLOCK_TAG}(?:{_BLOCK_TAG})*"
_OTHER_MARKUP_PATTERN = (
    rf"(?i)</?(?:{_OTHER_TAG_NAMES}){_ATTRIBUTES_AND_END}"
    r"|<!--[^<>]*-->"
    r"|<(script|style)\b[^<>]*>[^<]*</\1>"
)
# An entity may have been escaped repeatedly, as in "&amp;lt;".
_ENTITY = re.compile(r"&(?:amp;)*(?P<name>[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_DOCUMENT_SEPARATOR = re.compile(r"<\|(?:end|start)_?of_?text\|>")


def strip_html(text: str, report: LoadReport) -> str:
    """Remove the tags from `text` and decode its entities, and count both in `report`.

    One block-level tag becomes a line break, and consecutive ones become a blank line.
    """
    if "<" in text:
        bracket_count = text.count("<")
        text = re.sub(_OTHER_MARKUP_PATTERN, "", text)
        text = re.sub(_CONSECUTIVE_BLOCK_TAGS_PATTERN, _replace_block_tags, text)
        report.add_count("Cleaned", "HTML tag{s}", bracket_count - text.count("<"))
    if "&" in text:
        text = _decode_entities(text, report)
    return text


def _replace_block_tags(match: re.Match[str]) -> str:
    return "\n" if match[0].count("<") == 1 else "\n\n"


def _decode_entities(text: str, report: LoadReport) -> str:
    import html.entities  # lazily, because the entity table would slow start-up

    def decode_entity(match: re.Match[str]) -> str:
        name = match["name"]
        if not name.startswith("#") and f"{name};" not in html.entities.html5:
            return match[0].replace("&amp;", "&")
        report.add_count("Cleaned", "HTML escape{s} such as &amp;")
        return html.unescape(f"&{name};").replace("\N{NO-BREAK SPACE}", " ")

    return _ENTITY.sub(decode_entity, text)


def split_documents(text: str, report: LoadReport) -> list[str]:
    """Split `text` at `<|endoftext|>` and similar tokens, and count them in `report`."""
    if "|" not in text:
        return [text]
    documents = _DOCUMENT_SEPARATOR.split(text)
    if len(documents) == 1:
        return [text]
    report.add_count("Dropped", "document separator{s}", len(documents) - 1)
    return [document.strip("\n ") for document in documents if document.strip()]
