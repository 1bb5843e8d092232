"""Recognizing and removing the text that `debris_wordings` lists."""

import re
from collections.abc import Sequence
from functools import cache

from textgen.data.cleaning.debris_wordings import WORDINGS, Scope
from textgen.data.cleaning.mojibake import repair_mojibake
from textgen.data.report import LoadReport

NOTICE_NOUN = "notice{s} from a site or an app"
DIRECTION_MARKS = "\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069"

# Each is bounded, so that a search takes linear time.
PATTERN_BY_PLACEHOLDER = {
    "before_song": r"(?=[\[\n])",
    "count": r"(?<![\d ])\d{1,4}(?:\.\dK)?",
    "emoji": r"[^\w\s]{1,12}",
    "file": r"[^<>\n]{1,100}\.\w{2,5}",
    # The page's menus run into each other, and into the song's title, without spaces.
    "glued_text": r"(?!s? |s?$)[^\n]{1,600}?",
    "line_end": r"(?= *+$)",
    "line_start": r"^",
    "name": r"(?P<name>[^\n]{1,40})",
    "optional_count": r"(?:(?<!\d)\d{1,4}(?:\.\dK)?)?",
    "price": r"\$\d{1,5}",
    "text": r"[^\n]{0,400}",
    "text_start": r"\A",
    "whatsapp_file": r"[A-Z]{3}-\d{8}-WA\d{4}\.\w{0,5}",
    "words": r"[^<>()\n]{1,60}",
}
_PLACEHOLDER_PATTERN = r"\{(\w+)\}"
_MAX_NOTICE_LENGTH = 500
_MAX_MESSAGE_NOTICE_LENGTH = 130  # system lines are longer
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_EDGE_CHARACTERS = f" \t\n.。{DIRECTION_MARKS}"
# Every LYRICS_PAGE wording contains one of these, and they are much faster to search for.
_LYRICS_PAGE_KEYWORDS = ("Lyrics", "Embed", "LiveGet")
_LYRICS_PAGE_CHARACTERS = 100_000  # a longer text must have a page this near its start or its end

_LOOKALIKE = "\N{CYRILLIC SMALL LETTER IE}"
_ADJACENT_LOOKALIKE_PATTERN = rf"{_LOOKALIKE}(?:(?<=[A-Za-z].)|(?=[A-Za-z]))"
_WATERMARKED_WORD_PATTERN = (
    rf"\b(?={_LOOKALIKE}*+[A-Za-zÀ-ɏ])[A-Za-zÀ-ɏ]*+{_LOOKALIKE}[A-Za-zÀ-ɏ{_LOOKALIKE}]*+\b"
)


class _WholeTextMatcher:
    """Matches whole texts against the wordings of `scope`, mostly without a regular expression."""

    def __init__(self, scope: Scope) -> None:
        self._literals = set()
        self._templates = []
        for wording in _list_wordings(scope):
            prefix, *rest = re.split(_PLACEHOLDER_PATTERN, wording.lower())
            if rest:
                self._templates.append((prefix, rest[-1], wording))
            else:
                self._literals.add(prefix)
        self._suffixes = tuple({suffix for _, suffix, _ in self._templates if suffix})
        self._prefixes = tuple({prefix for prefix, suffix, _ in self._templates if not suffix})

    def matches(self, text: str, row: Sequence[str]) -> bool:
        """Return whether `text` has a wording whose {name}, if any, is a person in `row`."""
        if len(text) > _MAX_NOTICE_LENGTH:
            return False
        text = text.replace(_NO_BREAK_SPACE, " ").strip(_EDGE_CHARACTERS)
        key = text.lower()
        if key in self._literals:
            return True
        if not (key.endswith(self._suffixes) or key.startswith(self._prefixes)):
            return False
        for prefix, suffix, wording in self._templates:
            if key.startswith(prefix) and key.endswith(suffix):
                match = re.fullmatch(_build_pattern(wording), text, re.IGNORECASE)
                if match and _is_participant(match.groupdict().get("name"), text, row):
                    return True
        return False


def is_notice(text: str, row: Sequence[str]) -> bool:
    """Return whether the whole of `text` is a notice, such as "[deleted]".

    Args:
        text: A message or a field.
        row: The fields of its record. A notice can name only a person who is in one of them.
    """
    return _get_matcher(Scope.MESSAGE).matches(text, row)


def find_notices(texts: Sequence[str], rows: Sequence[Sequence[str]]) -> set[int]:
    """Return the indices of the notices among `texts`, each of which is a field of `rows`."""
    matches = _get_matcher(Scope.MESSAGE).matches
    return {
        index
        for index, text in enumerate(texts)
        if len(text) <= _MAX_MESSAGE_NOTICE_LENGTH and matches(text, rows[index])
    }


def is_system_line(text: str, speakers: Sequence[str] = ()) -> bool:
    """Return whether `text`, a chat's line with no sender, is a notice. It may name `speakers`."""
    return _get_matcher(Scope.SYSTEM_LINE).matches(text, speakers)


def is_banner(text: str) -> bool:
    """Return whether `text`, a line with no sender that opens a chat, is the app's banner."""
    return bool(_compile_scope(Scope.BANNER).search(text))


def strip_edit_marker(message: str, report: LoadReport) -> str:
    """Remove an app's edit marker from the end of `message`, and count it in `report`."""
    text, bracket, tail = message.rstrip().rpartition("<")
    if not (bracket and _get_matcher(Scope.MESSAGE_END).matches(bracket + tail, ())):
        return message
    report.add_count("Dropped", "edit marker{s}")
    return text.rstrip(f" {DIRECTION_MARKS}")


def may_have_lyrics_site_debris(text: str) -> bool:
    """Return False if `strip_lyrics_site_debris` would not change any part of `text`."""
    return any(keyword in text for keyword in (*_LYRICS_PAGE_KEYWORDS, _LOOKALIKE))


def strip_lyrics_site_debris(text: str, report: LoadReport) -> str:
    """Remove a lyrics site's insertions and watermark from `text`, and count them in `report`."""
    edges = (text[:_LYRICS_PAGE_CHARACTERS], text[-_LYRICS_PAGE_CHARACTERS:])
    if any(keyword in edge for keyword in _LYRICS_PAGE_KEYWORDS for edge in edges):
        text, removed_count = _compile_scope(Scope.LYRICS_PAGE).subn("", text)
        if removed_count:
            text, extra_count = _compile_scope(Scope.LYRICS_PAGE_EXTRA).subn("", text)
            report.add_count(
                "Dropped", "insertion{s} by a lyrics site", removed_count + extra_count
            )
    if _LOOKALIKE in text and re.search(_ADJACENT_LOOKALIKE_PATTERN, text):
        text, word_count = re.subn(
            _WATERMARKED_WORD_PATTERN, lambda word: word[0].replace(_LOOKALIKE, "e"), text
        )
        report.add_count("Repaired", "Latin word{s} with a Cyrillic e", word_count)
    return text


def _is_participant(name: str | None, text: str, row: Sequence[str]) -> bool:
    """Return whether a field of `row` other than `text` has `name` as its full or first name."""
    if name is None or name == "You":
        return True
    for field in row:
        field = repair_mojibake(field, LoadReport()).strip(_EDGE_CHARACTERS)
        if field != text and name in (field, field.partition(" ")[0]):
            return True
    return False


def _list_wordings(scope: Scope) -> list[str]:
    rows = (wordings for row_scope, wordings in WORDINGS if row_scope is scope)
    return [wording for wordings in rows for wording in wordings.split("|")]


@cache
def _get_matcher(scope: Scope) -> _WholeTextMatcher:
    return _WholeTextMatcher(scope)


@cache
def _compile_scope(scope: Scope) -> re.Pattern[str]:
    return re.compile("|".join(map(_build_pattern, _list_wordings(scope))), re.MULTILINE)


@cache
def _build_pattern(wording: str) -> str:
    segments = re.split(_PLACEHOLDER_PATTERN, wording)  # odd segments are placeholders
    return "".join(
        PATTERN_BY_PLACEHOLDER[segment] if index % 2 else _escape_wording(segment)
        for index, segment in enumerate(segments)
    )


def _escape_wording(literal: str) -> str:
    return f"[ {_NO_BREAK_SPACE}]".join(map(re.escape, literal.split(" ")))
