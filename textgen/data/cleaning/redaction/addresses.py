"""Detecting e-mail addresses, and the credentials in URLs."""

import mimetypes
import re
from collections.abc import Iterator

import numpy as np

from textgen.data.cleaning.redaction.spans import (
    Category,
    PrivateSpan,
    get_left_context,
    match_backwards,
)
from textgen.text.patterns import UNSPACED_CHARACTER_PATTERN, WORD_CHARACTER_PATTERN

_MAX_LOCAL_PART_LENGTH = 64
_MAX_CREDENTIALS_LENGTH = 200
_COUNTRY_DOMAIN_LENGTH = 2
_MEDIA_TYPE_PREFIXES = ("image/", "audio/", "video/", "font/")

# In a script without spaces, the letters around an address belong to the sentence.
_ALPHANUMERIC = rf"(?!{UNSPACED_CHARACTER_PATTERN}|[가-힣]){WORD_CHARACTER_PATTERN}"
_REVERSED_LOCAL_PART = re.compile(rf"(?:[._%+'-]{{0,3}}(?:{_ALPHANUMERIC}|_))+")
_DOMAIN = re.compile(
    r"@(?!\d+\.\d+\.)"  # not a package's version
    rf"(?:(?:{_ALPHANUMERIC}|-){{1,63}}+\.){{1,8}}"
    rf"(?P<top_level>xn--[a-z\d-]{{2,59}}|(?:(?!\d){_ALPHANUMERIC}){{2,24}})"
)
_URL_CREDENTIALS = re.compile(r"://(?P<credentials>[^\s/:]*:(?!\d+[/?])\S+)\Z")


def find_addresses(text: str, at_signs: np.ndarray) -> Iterator[PrivateSpan]:
    """Yield the addresses and credentials in `text`, given the positions of its `at_signs`."""
    for position in at_signs.tolist():
        if text[position - 1].isspace():  # a mention, which is the most common case
            continue
        context = get_left_context(text, position, _MAX_CREDENTIALS_LENGTH)
        if url := _URL_CREDENTIALS.match(context, max(0, context.rfind("://"))):
            yield PrivateSpan(position - len(url["credentials"]), position, Category.PASSWORD)
        elif (domain := _DOMAIN.match(text, position)) and not _is_media_file(domain["top_level"]):
            start = match_backwards(_REVERSED_LOCAL_PART, text, position, _MAX_LOCAL_PART_LENGTH)
            if start < position:
                yield PrivateSpan(start, domain.end(), Category.EMAIL)


def _is_media_file(top_level: str) -> bool:
    """Return whether `top_level` is a file extension, as in "icon@3x.jpg", and not a domain."""
    media_type = mimetypes.types_map.get(f".{top_level.lower()}", "")
    return len(top_level) > _COUNTRY_DOMAIN_LENGTH and media_type.startswith(_MEDIA_TYPE_PREFIXES)
