"""E-mail messages and mbox files, as a table of decoded bodies."""

import codecs
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from textgen.data.errors import NoTextError, UnreadableFileError
from textgen.data.formats.base import BinaryFormat, ContentType, ParseContext
from textgen.data.tables.table import Table
from textgen.text.encoding import decode_bytes, sanitize_text

if TYPE_CHECKING:
    from email.message import Message

# It has a sender and a time and precedes a header, unlike a sentence that starts with "From".
_MBOX_SEPARATOR_PATTERN = rb"(?m)^From \S+ [^\n]{0,40}\d:\d\d[^\n]{0,40}\n(?=[\w-]+:)"
_HEADER_BLOCK_PATTERN = rb"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+)++"
_TRANSPORT_HEADER_PATTERN = rb"(?im)^(?:Message-ID|MIME-Version|Return-Path):"
_HEADER_SAMPLE_BYTES = 30_000


def _detect_mail(data: bytes) -> bool:
    sample = data[:_HEADER_SAMPLE_BYTES].removeprefix(codecs.BOM_UTF8)
    header_block = re.match(_HEADER_BLOCK_PATTERN, sample)
    if header_block is None or not re.search(rb"(?im)^From:", header_block[0]):
        return False
    is_mbox = re.match(_MBOX_SEPARATOR_PATTERN, sample)
    return bool(is_mbox or re.search(_TRANSPORT_HEADER_PATTERN, header_block[0]))


def _parse_mail(data: bytes, context: ParseContext) -> Table:
    import email

    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    raw_messages = [data]
    if re.match(_MBOX_SEPARATOR_PATTERN, data):
        raw_messages = [
            re.sub(rb"(?m)^>(>*From )", rb"\1", raw_message)  # mbox escapes these lines
            for raw_message in re.split(_MBOX_SEPARATOR_PATTERN, data)[1:]
        ]
    rows = []
    for raw_message in raw_messages:
        try:
            message = email.message_from_bytes(raw_message)
            texts = [text.strip() for text in _iter_texts(message, context)]
        except RecursionError:
            raise UnreadableFileError(
                f"{context.source_name} has a message whose parts are nested too deeply."
            ) from None
        context.report.add_count("Dropped", "mail header{s}", len(message))
        rows.append([sanitize_text("\n\n".join(filter(None, texts))).replace("\0", "")])
    if not any(body for (body,) in rows):
        raise NoTextError(f"{context.source_name} has no message with a text body.")
    return Table(header=["body"], rows=rows, column_count=1, column_term="field")


def _iter_texts(part: Message, context: ParseContext) -> Iterator[str]:
    """Yield the texts that a mail client shows for `part`, and count its attachments."""
    content_type = part.get_content_type()
    is_attachment = part.get_content_disposition() == "attachment"
    if part.is_multipart() and not is_attachment:
        children: Any = part.get_payload()
        if content_type == "multipart/alternative":  # the first is the plainest
            alternatives = ("\n\n".join(_iter_texts(child, context)) for child in children)
            yield next((text for text in alternatives if text.strip()), "")
        else:
            for child in children:
                yield from _iter_texts(child, context)
        yield (part.epilogue or "").encode(errors="surrogateescape").decode(errors="replace")
    elif is_attachment or not content_type.startswith(("text/plain", "text/html", "multipart/")):
        context.report.add_count("Dropped", "attachment{s}")
    elif content_type == "text/html":
        from textgen.data.formats.documents.html_text import convert_html_to_text

        yield convert_html_to_text(_decode_payload(part, context), context)
    elif str(part.get_param("format")).lower() == "flowed":
        # In RFC 3676, a space at the end of a line joins it to the next.
        separator = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        yield re.sub(
            r"(?<!^--) \r?\n(?![>\r\n])",
            separator,
            _decode_payload(part, context),
            flags=re.MULTILINE,
        )
    else:
        yield _decode_payload(part, context)


def _decode_payload(part: Message, context: ParseContext) -> str:
    payload: Any = part.get_payload(decode=True)
    try:
        return payload.decode(part.get_content_charset("utf-8"))
    except LookupError, ValueError:  # the declared character set is unknown or wrong
        payload = payload.replace(b"\0", b"")
        return decode_bytes(payload, context.source_name, context.options.encoding, "replace").text


FORMAT = BinaryFormat(
    suffixes=(".eml", ".mbox", ".mbx"),
    content_type=ContentType.PROSE,
    parse=_parse_mail,
    detect=_detect_mail,
    is_text=True,
)
