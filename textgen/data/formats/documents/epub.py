"""EPUB e-books."""

import posixpath
import zipfile
from collections import defaultdict
from urllib.parse import unquote

from textgen.data.errors import UnreadableFileError
from textgen.data.formats.archives import open_zip_archive, read_zip_member
from textgen.data.formats.base import BinaryFormat, ContentType, ParseContext
from textgen.data.formats.documents.xml_events import Attributes, XmlHandler, parse_xml_member
from textgen.text.encoding import decode_bytes

_CONTAINER_PATH = "META-INF/container.xml"
_ENCRYPTION_PATH = "META-INF/encryption.xml"


class _ElementIndex(XmlHandler):
    """The attributes of each element of `member_name` in `archive`, which is `source_name`."""

    def __init__(self, archive: zipfile.ZipFile, member_name: str, source_name: str) -> None:
        self.by_name: defaultdict[str, list[Attributes]] = defaultdict(list)
        parse_xml_member(archive, member_name, source_name, self)

    def start_element(self, name: str, attributes: Attributes) -> None:
        self.by_name[name].append(attributes)


def _parse_epub(data: bytes, context: ParseContext) -> str:
    """Return the chapters in reading order, with a blank line between paragraphs."""
    from textgen.data.formats.documents.html_text import convert_html_to_text

    source_name = context.source_name
    chapters = []
    with open_zip_archive(data, source_name) as archive:
        try:
            chapter_paths = _list_chapter_paths(archive, context)
        except LookupError as error:
            raise UnreadableFileError(f"{source_name} is a corrupt EPUB file ({error}).") from None
        # Books without DRM list their obfuscated fonts there too.
        if not _list_encrypted_paths(archive, source_name).isdisjoint(chapter_paths):
            raise UnreadableFileError(
                f"{source_name} is protected by DRM, so its text cannot be read."
            )
        for path in chapter_paths:
            html = decode_bytes(read_zip_member(archive, path, source_name), source_name).text
            chapters.append(convert_html_to_text(html, context))
    return "\n\n".join(filter(None, chapters)) + "\n"


def _list_chapter_paths(archive: zipfile.ZipFile, context: ParseContext) -> list[str]:
    """Return each document of the spine once, unless it is outside the reading order."""
    archive.getinfo(_CONTAINER_PATH)  # raises KeyError for a zip archive that is not an EPUB
    container = _ElementIndex(archive, _CONTAINER_PATH, context.source_name)
    package_path = container.by_name["rootfile"][0]["full-path"]
    package = _ElementIndex(archive, package_path, context.source_name)
    item_by_id = {item["id"]: item for item in package.by_name["item"]}
    spine = package.by_name["itemref"]

    chapter_paths = {}  # an ordered set
    for item_id in dict.fromkeys(entry["idref"] for entry in spine if entry.get("linear") != "no"):
        item = item_by_id[item_id]
        is_table_of_contents = "nav" in item.get("properties", "").split()
        is_image = item.get("media-type", "").startswith("image/")
        if not (is_table_of_contents or is_image):
            path = posixpath.join(posixpath.dirname(package_path), unquote(item["href"]))
            chapter_paths[posixpath.normpath(path)] = True
    skipped_count = len(spine) - len(chapter_paths)
    context.report.add_count("Skipped", "auxiliary or repeated section{s}", skipped_count)
    return list(chapter_paths)


def _list_encrypted_paths(archive: zipfile.ZipFile, source_name: str) -> set[str]:
    if _ENCRYPTION_PATH not in archive.namelist():
        return set()
    references = _ElementIndex(archive, _ENCRYPTION_PATH, source_name).by_name["CipherReference"]
    return {posixpath.normpath(unquote(reference.get("URI", ""))) for reference in references}


FORMAT = BinaryFormat(suffixes=(".epub",), content_type=ContentType.PROSE, parse=_parse_epub)
