"""Rich Text Format."""

import codecs
import re

from textgen.data.errors import UnreadableFileError
from textgen.data.formats.base import BinaryFormat, ContentType, ParseContext

_SIGNATURE = b"{\\rtf"


def _detect_rtf(data: bytes) -> bool:
    return data.removeprefix(codecs.BOM_UTF8).startswith(_SIGNATURE)


def _parse_rtf(data: bytes, context: ParseContext) -> str:
    from striprtf.striprtf import remove_pict_groups, rtf_to_text

    if not _detect_rtf(data):
        raise UnreadableFileError(f"{context.source_name} is corrupt, or is not an RTF document.")
    source = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    source = remove_pict_groups(source)  # type: ignore[no-untyped-call]
    # A byte above 127 means the same as its escape, which is decoded in the document's code page.
    source = re.sub(r"[\x80-\xff]", lambda byte: f"\\'{ord(byte[0]):02x}", source)
    try:
        text = rtf_to_text(source, errors="replace")
    except (LookupError, ValueError) as error:
        raise UnreadableFileError(
            f"{context.source_name} has an unsupported character set ({error}). Save it as .docx."
        ) from None
    return text.replace("\N{SOFT HYPHEN}", "").strip("\n") + "\n"


FORMAT = BinaryFormat(
    suffixes=(".rtf",), content_type=ContentType.PROSE, parse=_parse_rtf, detect=_detect_rtf
)
