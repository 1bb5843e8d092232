"""Converting HTML or XHTML to the text that a reader sees, for pages, e-books and mail.

It uses the standard library's tokenizer, because the tree construction of a conforming HTML5
parser takes quadratic time and memory on deeply nested or misnested tags.
"""

import re
from collections import Counter
from dataclasses import dataclass
from html.parser import HTMLParser

from textgen.data.formats.base import ParseContext

_LINE_BREAK = 1  # these are numbers of line feeds
_PARAGRAPH_BREAK = 2
_BUDGET_BYTES_PER_TAG = 20  # a tag takes much longer to parse than text of its length


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_PARAGRAPH_TAGS = _split_names(
    "address article aside blockquote dl figure footer form h1 h2 h3 h4 h5 h6 header hr main ol p "
    "pre section table ul"
)
_LINE_TAGS = _split_names(
    "caption center dd details div dt fieldset figcaption legend li summary tr"
)
_CELL_TAGS = _split_names("td th")
_VOID_TAGS = _split_names("area base br col embed hr img input link meta param source track wbr")
_UNRENDERED_TAGS = _split_names("script style template title")
_OMITTED_TAGS = _split_names("audio desc iframe nav noframes noscript rp rt select video")
# The open elements that a start tag closes, because their end tags are optional.
_CLOSED_TAGS_BY_TAG = {
    **dict.fromkeys(_PARAGRAPH_TAGS | _LINE_TAGS, _split_names("p")),
    **dict.fromkeys(("dd", "dt"), _split_names("p dd dt")),
    **dict.fromkeys(("rp", "rt"), _split_names("rp rt")),
    **dict.fromkeys(_CELL_TAGS, _split_names("p td th")),
    "li": _split_names("p li"),
    "tr": _split_names("p td th tr"),
}
# Note references and printed page numbers. As a class, "pagebreak" usually marks a heading instead.
_OMITTED_ROLES = _split_names("noteref doc-noteref pagebreak doc-pagebreak")
_OMITTED_CLASSES = _split_names("noteref fnanchor pagenum")
_HIDDEN_STYLE = re.compile(r"(?i)display *: *none")
_INVISIBLE_CHARACTERS = re.compile("[\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\N{WORD JOINER}\ufeff]")


def convert_html_to_text(html: str, context: ParseContext) -> str:
    """Return the text of `html`, with blank lines between paragraphs and between stanzas.

    Args:
        html: A document or a fragment.
        context: Its report counts the tags, and the elements whose text is omitted.
    """
    context.budget.consume(_BUDGET_BYTES_PER_TAG * html.count("<"), context.source_name)
    extractor = _TextExtractor()
    extractor.feed(html)
    extractor.close()
    context.report.add_count("Cleaned", "HTML tag{s}", extractor.tag_count)
    omitted_noun = "hidden element{s}, menu{s} or note reference{s}"
    context.report.add_count("Dropped", omitted_noun, extractor.omitted_count)
    return "".join(extractor.parts)


@dataclass(slots=True)
class _Element:
    tag: str
    break_size: int = 0  # the number of line feeds before and after it
    is_omitted: bool = False  # inherited from the parent
    is_stanza: bool = False
    is_preformatted: bool = False  # inherited from the parent


class _TextExtractor(HTMLParser):
    """Collects the rendered text of the HTML that it is fed in `parts`."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.tag_count = 0
        self.omitted_count = 0
        self._open_elements = [_Element("")]
        self._open_count_by_tag: Counter[str] = Counter()
        self._pending_break_size = 0
        self._pending_separator = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tag_count += 1
        closed_tags = _CLOSED_TAGS_BY_TAG.get(tag, ())
        while self._open_elements[-1].tag in closed_tags:
            self._close_element()
        element = self._build_element(tag, {name: value or "" for name, value in attrs})
        if not element.is_omitted:
            self._add_break(element.break_size)
            if tag == "br":
                self._add_break(min(self._pending_break_size + 1, _PARAGRAPH_BREAK))
            elif tag in _CELL_TAGS:
                self._pending_separator = "\t"
        if tag not in _VOID_TAGS:
            self._open_elements.append(element)
            self._open_count_by_tag[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        self.tag_count += 1
        if self._open_count_by_tag[tag]:
            while self._close_element() != tag:
                pass

    def handle_data(self, data: str) -> None:
        element = self._open_elements[-1]
        if element.is_omitted:
            return
        data = _INVISIBLE_CHARACTERS.sub("", data)
        if element.is_preformatted:
            self._add_preformatted_text(data)
            return
        if data[:1].isspace():
            self._pending_separator = self._pending_separator or " "
        if words := data.split():
            self._add_text(" ".join(words))
            self._pending_separator = " " if data[-1].isspace() else ""

    def _build_element(self, tag: str, attributes: dict[str, str]) -> _Element:
        parent = self._open_elements[-1]
        if parent.is_omitted or tag in _UNRENDERED_TAGS:
            return _Element(tag, is_omitted=True)
        classes = attributes.get("class", "").split()
        roles = f"{attributes.get('role', '')} {attributes.get('epub:type', '')}".split()
        is_marker = not (_OMITTED_ROLES.isdisjoint(roles) and _OMITTED_CLASSES.isdisjoint(classes))
        has_hidden_style = bool(_HIDDEN_STYLE.search(attributes.get("style", "")))
        # Scripts reveal a hidden body once the page has loaded.
        is_hidden = ("hidden" in attributes or has_hidden_style) and tag not in ("html", "body")
        if tag in _OMITTED_TAGS or is_hidden or is_marker:
            self.omitted_count += 1
            return _Element(tag, is_omitted=True)

        is_stanza = "stanza" in classes
        break_size = 0
        if is_stanza or tag in _PARAGRAPH_TAGS:
            is_verse_line = tag == "p" and (parent.is_stanza or "line" in classes)
            break_size = _LINE_BREAK if is_verse_line else _PARAGRAPH_BREAK
        elif tag in _LINE_TAGS:
            break_size = _LINE_BREAK
        if break_size == _LINE_BREAK and tag in ("div", "p") and parent.tag == "div":
            parent.break_size = _PARAGRAPH_BREAK  # a group of lines is a stanza
        is_preformatted = parent.is_preformatted or tag == "pre"
        return _Element(tag, break_size, is_stanza=is_stanza, is_preformatted=is_preformatted)

    def _close_element(self) -> str:
        """Close the innermost open element, and return its tag."""
        element = self._open_elements.pop()
        self._open_count_by_tag[element.tag] -= 1
        self._add_break(element.break_size)
        return element.tag

    def _add_break(self, break_size: int) -> None:
        self._pending_break_size = max(self._pending_break_size, break_size)

    def _add_preformatted_text(self, text: str) -> None:
        for index, line in enumerate(text.split("\n")):
            if index:
                self._add_break(min(self._pending_break_size + 1, _PARAGRAPH_BREAK))
            if line:
                self._add_text(line)

    def _add_text(self, text: str) -> None:
        if self.parts:
            self.parts.append("\n" * self._pending_break_size or self._pending_separator)
        self.parts.append(text)
        self._pending_break_size = 0
        self._pending_separator = ""
