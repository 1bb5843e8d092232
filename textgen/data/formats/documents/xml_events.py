"""Parsing the XML members of a zip container as events, in linear time at any nesting depth."""

import zipfile
from xml.parsers import expat

from textgen.data.errors import UnreadableFileError
from textgen.data.formats.archives import read_zip_member

Attributes = dict[str, str]


class XmlHandler:
    """Receives the events of an XML document. Names have no namespace or prefix."""

    def start_element(self, name: str, attributes: Attributes) -> None:
        """Handle the start of the element `name`, which has `attributes`."""

    def end_element(self, name: str) -> None:
        """Handle the end of the element `name`."""

    def add_text(self, text: str) -> None:
        """Handle `text`, which is all or part of a text node."""


def parse_xml_member(
    archive: zipfile.ZipFile, member_name: str, source_name: str, handler: XmlHandler
) -> None:
    """Send the events of `member_name` in `archive`, which is `source_name`, to `handler`."""

    def start_element(name: str, attributes: Attributes) -> None:
        local_attributes = {_get_local_name(key): value for key, value in attributes.items()}
        handler.start_element(_get_local_name(name), local_attributes)

    def validate_doctype(
        name: str, system_id: str | None, public_id: str | None, has_internal_subset: bool
    ) -> None:
        if has_internal_subset:  # entities and default attributes multiply the size
            raise expat.ExpatError("it has an internal DTD")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = validate_doctype
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda name: handler.end_element(_get_local_name(name))
    parser.CharacterDataHandler = handler.add_text
    try:
        parser.Parse(read_zip_member(archive, member_name, source_name), True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: bad encoding
        raise UnreadableFileError(
            f"{source_name} is corrupt or encrypted ({member_name}: {error}). Save it again."
        ) from None


def _get_local_name(name: str) -> str:
    return name.rpartition(":")[2]
