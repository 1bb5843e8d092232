"""Synchronized lyrics (LRC), as the lines without their times and ID tags."""

import re

from textgen.data.formats.base import ContentType, ParseContext, TextFormat, TextSample

_TIME = r"\d{1,3}:\d\d(?:[.:]\d{1,3})?"
# A line starts with each time at which it is sung. Enhanced LRC has a time for each word.
_TIME_TAG_PATTERN = rf"\[{_TIME}\]|<{_TIME}>"
_ID_TAG_PATTERN = r"(?i)\[(?:al|ar|au|by|id|la|length|lr|offset|re|ti|tool|ve|#):.*\]"
# Without the suffix, the fraction distinguishes these times from those of a chat or a diary.
_TIMED_LINE = re.compile(r"\[\d\d:\d\d\.\d{2,3}\]")
_MIN_TIMED_LINE_FRACTION = 0.5


def _detect_lyrics(sample: TextSample, context: ParseContext) -> bool:
    if context.suffix == ".lrc":
        return True
    if context.content_type is not ContentType.PROSE:
        return False
    timed_count = len(list(filter(_TIMED_LINE.match, sample.lines)))
    return timed_count > _MIN_TIMED_LINE_FRACTION * len(sample.lines)


def _parse_lyrics(text: str, context: ParseContext) -> str:
    lines = []
    for line in text.split("\n"):
        if re.fullmatch(_ID_TAG_PATTERN, line.strip()):
            context.report.add_count("Dropped", "ID tag{s}")
            continue
        line, time_count = re.subn(_TIME_TAG_PATTERN, "", line)
        context.report.add_count("Dropped", "timestamp{s}", time_count)
        lines.append(" ".join(line.split()))
    return "\n".join(lines).strip("\n") + "\n"


FORMAT = TextFormat(detect=_detect_lyrics, parse=_parse_lyrics)
