"""What the detectors share: their result type, and access to the context of a position."""

import re
from enum import Enum
from typing import NamedTuple

TEXT_SEPARATOR = "\0"  # joins independent texts. No span or context extends across it.
_CONTEXT_CHARACTERS = 48


class Category(Enum):
    """The kinds of private string. Each value is a noun template for `format_count`."""

    EMAIL = "e-mail address{es}"
    CARD = "card number{s}"
    ACCOUNT = "account or identity number{s}"
    PHONE = "phone number{s}"
    KEY = "key-like string{s}"
    PASSWORD = "password{s}"
    CODE = "PIN{s} or security code{s}"


class PrivateSpan(NamedTuple):
    """The private string `text[start:end]`."""

    start: int
    end: int
    category: Category


def get_left_context(text: str, position: int, max_length: int = _CONTEXT_CHARACTERS) -> str:
    """Return up to `max_length` characters of `text` that end at `position`."""
    return text[max(0, position - max_length) : position].rpartition(TEXT_SEPARATOR)[2]


def match_backwards(pattern: re.Pattern[str], text: str, position: int, max_length: int) -> int:
    """Return where a match that ends at `position` starts, or `position` if there is none.

    Args:
        pattern: A pattern for the reversed string.
        text: The text to match in.
        position: The end of the match.
        max_length: The maximum length of the match.
    """
    match = pattern.match(get_left_context(text, position, max_length)[::-1])
    return position - match.end() if match else position
