"""Word and OpenDocument texts, as the body with one paragraph per line."""

import re
from dataclasses import dataclass
from functools import partial

from textgen.data.errors import UnreadableFileError
from textgen.data.formats.archives import open_zip_archive
from textgen.data.formats.base import BinaryFormat, ContentType, ParseContext
from textgen.data.formats.documents.xml_events import Attributes, XmlHandler, parse_xml_member

_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # of a .doc file, and of an encrypted .docx file
_MAX_REPEATED_SPACES = 200


@dataclass(frozen=True, kw_only=True)
class _Schema:
    """The local names of the elements that determine a document's text.

    Attributes:
        member_pattern: Matches the name of the archive member that holds the body.
        paragraphs: The elements that are paragraphs.
        text_element: The element that contains text, or None if a paragraph contains it directly.
        character_by_element: The character that each empty element represents.
        unrendered: The elements that hold properties, or a second copy of some content.
        omitted: The elements whose text is not part of the body. They are counted.
    """

    member_pattern: str
    paragraphs: tuple[str, ...]
    text_element: str | None
    character_by_element: dict[str, str]
    unrendered: tuple[str, ...]
    omitted: tuple[str, ...]


_WORD_SCHEMA = _Schema(
    member_pattern=r"word/document\d*\.xml",
    paragraphs=("p",),
    text_element="t",
    character_by_element={"br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-"},
    unrendered=("pPr", "rPr", "Fallback", "rt"),
    omitted=("del", "moveFrom", "commentReference", "footnoteReference", "endnoteReference"),
)
_OPEN_DOCUMENT_SCHEMA = _Schema(
    member_pattern=r"content\.xml",
    paragraphs=("p", "h"),
    text_element=None,
    character_by_element={"line-break": "\n", "tab": "\t", "s": " "},
    unrendered=("binary-data", "desc", "ruby-text", "number", "table-of-content-source"),
    omitted=("deletion", "annotation", "note"),
)


class _BodyReader(XmlHandler):
    """Collects the paragraphs of a document that has `schema`."""

    def __init__(self, schema: _Schema) -> None:
        self.paragraphs: list[str] = []
        self.omitted_count = 0
        self._schema = schema
        self._open_paragraphs: list[list[str]] = []  # a text box nests paragraphs in a paragraph
        self._current_element = ""
        self._skipped_depth = 0

    def start_element(self, name: str, attributes: Attributes) -> None:
        schema = self._schema
        self._current_element = name
        if self._skipped_depth or name in schema.unrendered:
            self._skipped_depth += 1
        elif name in schema.omitted:
            self._skipped_depth = 1
            self.omitted_count += 1
        elif name in schema.paragraphs:
            self._open_paragraphs.append([])
        elif name in schema.character_by_element and self._open_paragraphs:
            repeat_count = min(int(attributes.get("c", 1)), _MAX_REPEATED_SPACES)
            self._open_paragraphs[-1].append(schema.character_by_element[name] * repeat_count)

    def end_element(self, name: str) -> None:
        self._current_element = ""
        if self._skipped_depth:
            self._skipped_depth -= 1
        elif name in self._schema.paragraphs:
            self.paragraphs.append("".join(self._open_paragraphs.pop()).rstrip())

    def add_text(self, text: str) -> None:
        if self._skipped_depth or not self._open_paragraphs:
            return
        if self._schema.text_element is None:  # whitespace is collapsed, as in HTML
            text = re.sub(r"[ \t\r\n]+", " ", text)
        elif self._current_element != self._schema.text_element:
            return
        self._open_paragraphs[-1].append(text.replace("\N{SOFT HYPHEN}", ""))


def _parse_document(schema: _Schema, data: bytes, context: ParseContext) -> str:
    source_name = context.source_name
    if data.startswith(_COMPOUND_FILE_SIGNATURE):
        raise UnreadableFileError(
            f"{source_name} is password-protected, or is in the older .doc format. Save it as "
            ".docx, without a password."
        )
    reader = _BodyReader(schema)
    with open_zip_archive(data, source_name) as archive:
        member_names = sorted(
            filter(re.compile(schema.member_pattern).fullmatch, archive.namelist())
        )
        if not member_names:
            raise UnreadableFileError(f"{source_name} is corrupt, or is not a text document.")
        parse_xml_member(archive, member_names[0], source_name, reader)
    omitted_noun = "comment{s}, note{s} or tracked deletion{s}"
    context.report.add_count("Dropped", omitted_noun, reader.omitted_count)

    # A paragraph that has line breaks is a stanza, so blank lines separate it from the others.
    blocks = [f"\n{text}\n" if "\n" in text else text for text in reader.paragraphs]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(blocks)).strip("\n") + "\n"


WORD_FORMAT = BinaryFormat(
    suffixes=(".docx", ".docm", ".dotx"),
    content_type=ContentType.PROSE,
    parse=partial(_parse_document, _WORD_SCHEMA),
)
OPEN_DOCUMENT_FORMAT = BinaryFormat(
    suffixes=(".odt", ".ott"),
    content_type=ContentType.PROSE,
    parse=partial(_parse_document, _OPEN_DOCUMENT_SCHEMA),
)
