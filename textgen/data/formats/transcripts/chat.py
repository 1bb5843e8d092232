"""Chat logs such as WhatsApp's and IRC's, as a table of speakers and messages.

A message is recognized by its structure: a timestamp, a separator and a recurring name. The
timestamp's field order, digits, punctuation and words depend on the locale, and are not parsed.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from textgen.data.cleaning.debris import (
    DIRECTION_MARKS,
    NOTICE_NOUN,
    is_banner,
    is_notice,
    is_system_line,
    strip_edit_marker,
)
from textgen.data.errors import NoTextError
from textgen.data.formats.base import ContentType, ParseContext, TextFormat, TextSample
from textgen.data.report import LoadReport
from textgen.data.tables.table import Row, Table


class _Layout(Enum):
    BRACKETS = auto()  # "[timestamp] name: text", as on iOS
    PARENTHESES = auto()  # "(timestamp) name: text", as in Pidgin
    DASH = auto()  # "timestamp - name: text", as on Android
    BARE = auto()  # "timestamp name: text", which diaries and application logs have too


_NUMERIC_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\.?"
_NUMERIC_TIME = r"\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[AaPp]\.?\s?[Mm]\.?)?"
_BEFORE_IRC_TEXT = r"(?= +(?:[<*]|-!-|-->))"  # a message, an action or a notice
_TIME_OF_DAY = re.compile(r"\d(?:[:.٫：]| ?h ?)\d\d")
_PREFIX_PATTERN_BY_LAYOUT = {
    _Layout.BRACKETS: rf"[{DIRECTION_MARKS}]*+\[([^\[\]]{{4,60}})\]\s+",
    _Layout.PARENTHESES: r"\(([^()]{4,60})\)\s+",
    # The timestamp cannot extend over a sender's colon or <nickname>.
    _Layout.DASH: rf"([^:<]{{0,40}}?{_TIME_OF_DAY.pattern}(?:[^:<]|:(?! )){{0,40}}?)\s[-–]\s",
    _Layout.BARE: rf"({_NUMERIC_DATE},?[ T]{_NUMERIC_TIME}|{_NUMERIC_TIME}{_BEFORE_IRC_TEXT}):?\s+",
}
_MESSAGE_PATTERN = (
    r"(?:<[ @+]?(?P<nickname>[^<>]{1,40})>|(?P<name>(?:[^:]|:(?=\S)){1,60}?)\s?:)"
    r"(?:\s(?P<body>.*)|$)"
)
_APP_TEXT_MARK = "\N{LEFT-TO-RIGHT MARK}"  # iOS puts it before a notice, in every language
_LOG_LEVELS = {"TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL"}

_MAX_PREFIX_LENGTH = 64
_MIN_DATED_NUMBER_COUNT = 4  # a day, a year, an hour and a minute: the month may be a word
_MAX_TIMESTAMP_WORDS = 4
_MIN_SHAPE_COUNT = 5
_MAX_ONE_TIME_NAME_WORDS = 4
_MIN_MESSAGES_PER_LINE = 0.2
_MIN_MESSAGES_PER_SPEAKER = 1.5
_MAX_UNATTRIBUTED_ENTRY_FRACTION = 1 / 3
_MAX_UNATTRIBUTED_TEXT_FRACTION = 0.5


class _Timestamp(NamedTuple):
    layout: _Layout
    is_dated: bool
    shape: tuple[bool, ...]  # whether there is a word before, between and after its numbers
    end: int  # the index in the line after the separator


@dataclass
class _Entry:
    """A line with a timestamp, and the lines up to the next one.

    Attributes:
        text: The first line, without the timestamp.
        speaker: The sender, or "" if the line has none.
        body: The first line, without the timestamp and the sender.
        continuation_lines: The other lines.
    """

    text: str
    speaker: str
    body: str
    continuation_lines: list[str] = field(default_factory=list)


class _Log(NamedTuple):
    layout: _Layout
    is_dated: bool
    preamble_lines: list[str]
    entries: list[_Entry]
    speakers: set[str]


def _detect_chat(sample: TextSample, context: ParseContext) -> bool:
    if context.content_type is ContentType.TABLE or not any(map(_TIME_OF_DAY.search, sample.lines)):
        return False
    log = _split_log(sample.lines)
    if log is None:
        return False
    message_count = sum(bool(entry.speaker) for entry in log.entries)
    return message_count > _MIN_MESSAGES_PER_LINE * len(sample.lines) and _is_chat(log)


def _parse_chat(text: str, context: ParseContext) -> Table | None:
    log = _split_log(text.split("\n"))
    if log is None or not _is_chat(log):
        return None
    report = context.report
    report.add_count("Dropped", "timestamp{s}", len(log.entries))
    messages = [("", log.preamble_lines)]
    has_banner = False
    for entry in log.entries:
        if entry.speaker:
            body = _strip_notice(entry, log.layout, report)
            messages.append((entry.speaker, [body, *entry.continuation_lines]))
            continue
        _, lines = messages[-1]  # what is not a known notice is kept, with the previous message
        if len(messages) == 1 and is_banner(entry.text):
            has_banner = True
            report.add_count("Dropped", NOTICE_NOUN)
        # A banner identifies the app, which writes no line without a sender but notices.
        elif has_banner or _is_known_notice(entry, log):
            report.add_count("Dropped", NOTICE_NOUN)
        else:
            lines.append(entry.text)
        lines += entry.continuation_lines

    rows: list[Row] = []
    for speaker, lines in messages:
        kept_lines = [line for line in lines if not _is_log_marker(line)]
        report.add_count("Dropped", NOTICE_NOUN, len(lines) - len(kept_lines))
        if message := strip_edit_marker("\n".join(kept_lines), report).strip():
            rows.append([speaker, message])
    if not rows:
        raise NoTextError(f"{context.source_name} has only notices, and no messages.")
    return Table(
        header=["speaker", "message"],
        rows=rows,
        column_count=2,
        column_term="field",
        text_column_name="message",
    )


def _split_log(lines: list[str]) -> _Log | None:
    """Split `lines` at the timestamps of the most frequent kind, or return None if none has one."""
    timestamps = list(map(_find_timestamp, lines))
    kind_counts = Counter(timestamp[:2] for timestamp in timestamps if timestamp)
    if not kind_counts:
        return None
    [((layout, is_dated), _)] = kind_counts.most_common(1)

    # A rare shape is a sentence with a date in it, such as "See you 1/3/21 9:00 - bring oars".
    shape_counts = Counter(timestamp.shape for timestamp in timestamps if timestamp)
    min_shape_count = min(_MIN_SHAPE_COUNT, max(shape_counts.values()))

    preamble_lines: list[str] = []
    entries: list[_Entry] = []
    for line, timestamp in zip(lines, timestamps, strict=True):
        if (
            timestamp
            and timestamp[:2] == (layout, is_dated)
            and shape_counts[timestamp.shape] >= min_shape_count
        ):
            entries.append(_parse_entry(line[timestamp.end :]))
        elif entries:
            entries[-1].continuation_lines.append(line)
        else:
            preamble_lines.append(line)
    _remove_false_speakers(entries, layout)
    return _Log(
        layout, is_dated, preamble_lines, entries, {entry.speaker for entry in entries} - {""}
    )


def _find_timestamp(line: str) -> _Timestamp | None:
    if not _TIME_OF_DAY.search(line, 0, _MAX_PREFIX_LENGTH):
        return None
    for layout, pattern in _PREFIX_PATTERN_BY_LAYOUT.items():
        prefix = re.match(pattern, line)
        if prefix is None or not _TIME_OF_DAY.search(prefix[1]):
            continue
        separators = re.split(r"\d+", prefix[1])
        is_dated = len(separators) - 1 >= _MIN_DATED_NUMBER_COUNT
        shape = tuple(any(map(str.isalpha, separator)) for separator in separators)
        word_count = len(re.findall(r"(?<!\S)[^\s\d]++(?!\S)", prefix[1]))
        # Without a date, "10:12 - " could be the number of a verse.
        if word_count <= _MAX_TIMESTAMP_WORDS and (is_dated or layout is not _Layout.DASH):
            return _Timestamp(layout, is_dated, shape, prefix.end())
    return None


def _parse_entry(text: str) -> _Entry:
    message = re.match(_MESSAGE_PATTERN, text)
    if message is None or is_system_line(text):
        return _Entry(text, speaker="", body=text)
    speaker = (message["nickname"] or message["name"]).strip(f" {DIRECTION_MARKS}")
    return _Entry(text, speaker, message["body"] or "")


def _remove_false_speakers(entries: list[_Entry], layout: _Layout) -> None:
    """Clear each name that occurs once and is more probably the start of a sentence."""
    message_counts = Counter(entry.speaker for entry in entries)
    for entry in entries:
        if message_counts[entry.speaker] > 1 or entry.text.startswith("<"):
            continue
        is_phrase = len(entry.speaker.split()) > _MAX_ONE_TIME_NAME_WORDS
        if layout is _Layout.BARE or is_phrase or re.search('["“„«]', entry.speaker):
            entry.speaker = ""
            entry.body = entry.text


def _is_chat(log: _Log) -> bool:
    """Return whether `log` is mostly messages, unlike a diary or an application's log."""
    messages = [entry for entry in log.entries if entry.speaker]
    if not messages or len(messages) < _MIN_MESSAGES_PER_SPEAKER * len(log.speakers):
        return False
    if any(_LOG_LEVELS.intersection(re.findall(r"\w+", speaker)) for speaker in log.speakers):
        return False
    has_nicknames = messages[0].text.startswith("<")
    is_app_export = log.is_dated and log.layout is not _Layout.BARE
    if len(log.speakers) == 1 and not (is_app_export or has_nicknames):
        return False
    # The first entry is usually the app's banner, which may be in an unlisted language.
    unattributed = [
        entry for entry in log.entries[1:] if not (entry.speaker or _is_known_notice(entry, log))
    ]
    if len(unattributed) > _MAX_UNATTRIBUTED_ENTRY_FRACTION * len(log.entries):
        return False
    unattributed_length = _count_characters(unattributed) + sum(map(len, log.preamble_lines))
    total_length = unattributed_length + _count_characters(messages)
    return unattributed_length <= _MAX_UNATTRIBUTED_TEXT_FRACTION * total_length


def _count_characters(entries: Iterable[_Entry]) -> int:
    return sum(len(entry.text) + sum(map(len, entry.continuation_lines)) for entry in entries)


def _is_known_notice(entry: _Entry, log: _Log) -> bool:
    """Return whether `entry` of `log`, which has no sender, has the wording of a notice."""
    words = entry.text.split(maxsplit=_MAX_ONE_TIME_NAME_WORDS)
    prefixes = (" ".join(words[:word_count]) for word_count in range(1, len(words)))
    return is_system_line(entry.text, [prefix for prefix in prefixes if prefix in log.speakers])


def _is_log_marker(line: str) -> bool:
    """Return whether `line` is one of the notices that an IRC client writes without a timestamp."""
    return line.startswith("--- ") and is_system_line(line)


def _strip_notice(entry: _Entry, layout: _Layout, report: LoadReport) -> str:
    """Return the body of `entry`, without the notice that replaces it or follows its caption."""
    caption, mark, tail = entry.body.rpartition(_APP_TEXT_MARK)
    is_marked = layout is _Layout.BRACKETS and entry.body.startswith(_APP_TEXT_MARK)
    if is_marked or is_notice(entry.body, [entry.speaker]):
        caption = ""
    elif not (mark and is_notice(tail, [entry.speaker])):
        return entry.body
    report.add_count("Dropped", NOTICE_NOUN)
    return caption.rstrip()


FORMAT = TextFormat(detect=_detect_chat, parse=_parse_chat)
