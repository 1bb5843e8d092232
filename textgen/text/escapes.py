"""Escaping untrusted text, so that a terminal or a spreadsheet does not interpret it."""

import re

_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # all but tab and line feed
FORMULA_PREFIXES = "=+-@＝＋－＠"  # spreadsheets in East Asian locales accept the full-width forms
_FORMULA_START = re.compile(rf"\s*[{re.escape(FORMULA_PREFIXES)}]")
_CURRENCY_SYMBOLS = "$¢-¥₠-⃀"
# A signed number in any locale, with an optional currency or unit, or a placeholder such as "--".
# It has no operator, call or reference, so it is not a formula.
_SIGNED_VALUE = re.compile(
    rf" *[-+] ?[{_CURRENCY_SYMBOLS}]? ?[.,]?\d[\d.,'’ \xa0\u202f]*(?:[eE][-+]?\d+)?"
    rf"(?:[%‰{_CURRENCY_SYMBOLS}]|°?[^\W\d_]{{1,3}}\.?)?| *(?:-+|\+)"
)


def escape_control_characters(text: object) -> str:
    """Return `str(text)` with hex escapes for control characters other than tab and line feed."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", str(text))


def escape_to_single_line(text: object) -> str:
    """Return `str(text)` with all control characters escaped, including tab and line feed."""
    return escape_control_characters(text).replace("\n", r"\n").replace("\t", r"\t")


def escape_spreadsheet_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    if _FORMULA_START.match(text) and not _SIGNED_VALUE.fullmatch(text.rstrip(" ")):
        return "'" + text
    return text
