"""SubRip, WebVTT, SubViewer and SubStation subtitles, as the speech of one cue per line."""

import math
import re
import warnings
from itertools import pairwise
from typing import NamedTuple

from textgen.data.cleaning.markup import strip_html
from textgen.data.errors import UnreadableFileError
from textgen.data.formats.base import ContentType, ParseContext, TextFormat, TextSample
from textgen.data.report import LoadReport

_TIME = r"(?:\d{1,4}:)?\d\d?:\d\d?(?:[.,:]\d{1,3})?"
_SUBVIEWER_TIME = r"\d\d?:\d\d:\d\d\.\d{2,3}"
# pysubs2 takes any line with two times for a timing line, so it parses only SubStation here.
_TIMING_LINE_PATTERN = (
    rf"(?m)^ *+(?:({_TIME}) *+--> *+({_TIME})(?:[ \t].*)?"
    rf"|({_SUBVIEWER_TIME}),({_SUBVIEWER_TIME}) *+)$"
)
_SUBSTATION_HEADER = "[Script Info]"
_OVERRIDE_BLOCK_PATTERN = r"\{[^{}]*\}"
_DRAWING_PATTERN = r"\\p[1-9]\d*[\\}]"
_WEBVTT_HEADER = "WEBVTT"
_WEBVTT_METADATA_PATTERN = r"(?:NOTE|STYLE|REGION)(?:\s|$)"
_CUE_TAG_PATTERN = (
    r"<rt>[^<>]*</rt>|</?(?:[cv]|lang|ruby|rt)(?:[ .][^<>]*)?>|<\d[\d:.]{4,}>|\{\\[a-z\d][^{}]*\}"
)
_SOUND_CAPTION_PATTERN = r"(?:- ?)?(?:\[[^\[\]]*\]|\((?P<parenthesized>[^()]*)\)|[♪ ]+)"
_WRAPPED_LINE_BREAK_PATTERN = r"\n(?![-–—])"  # a dash starts another speaker's line
_MAX_HEADER_LINES = 4
_MIN_TIMING_LINE_FRACTION = 0.1
_MAX_TRANSITION_SECONDS = 0.1  # automatic captions repeat a line this briefly as they scroll
_MAX_ROLL_UP_LINES = 4
_MIN_ROLL_UP_CUES = 2
_MIN_ROLL_UP_FRACTION = 0.5


class _Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    lines: list[str]

    @property
    def could_repeat(self) -> bool:
        """Whether it has the form of a roll-up cue: several lines, or a brief transition."""
        duration = self.end_seconds - self.start_seconds
        return len(self.lines) > 1 or duration < _MAX_TRANSITION_SECONDS


def _detect_subtitles(sample: TextSample, context: ParseContext) -> bool:
    if context.content_type is ContentType.TABLE:
        return False
    first_line = sample.lines[0].strip()
    if first_line == _SUBSTATION_HEADER or first_line.split()[:1] == [_WEBVTT_HEADER]:
        return True
    timing_line = re.compile(_TIMING_LINE_PATTERN)
    if context.suffix in (".srt", ".vtt", ".sbv"):
        return any(map(timing_line.match, sample.lines))
    if not any(map(timing_line.match, sample.lines[:_MAX_HEADER_LINES])):
        return False
    timing_count = sum(bool(timing_line.match(line)) for line in sample.lines)
    return timing_count >= _MIN_TIMING_LINE_FRACTION * len(sample.lines)


def _parse_subtitles(text: str, context: ParseContext) -> str:
    report = context.report
    if text.lstrip().startswith(_SUBSTATION_HEADER):
        cues = _parse_substation_cues(text, context)
    else:
        cues = _parse_timed_cues(text, report)

    output_lines = []
    for cue, repeated_count in zip(cues, _count_repeated_lines(cues), strict=True):
        speech_lines = [line for line in cue.lines[repeated_count:] if not _is_sound_caption(line)]
        dropped_count = len(cue.lines) - len(speech_lines)
        report.add_count("Dropped", "caption{s} for sounds or repeats", dropped_count)
        if speech_lines:
            speech = re.sub(_WRAPPED_LINE_BREAK_PATTERN, " ", "\n".join(speech_lines))
            output_lines.append(speech + "\n")
    return "".join(output_lines)


def _parse_substation_cues(text: str, context: ParseContext) -> list[_Cue]:
    import pysubs2

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not used
            events = pysubs2.SSAFile.from_string(text, format_="ass").events
    except (pysubs2.Pysubs2Error, LookupError, TypeError, ValueError) as error:
        raise UnreadableFileError(
            f"{context.source_name} is a corrupt subtitle file ({error})."
        ) from None
    report = context.report
    cues = []
    # `event.is_text` and `event.plaintext` take quadratic time if there are unclosed braces.
    for event in events:
        if event.is_comment or re.search(_DRAWING_PATTERN, event.text):
            continue
        payload = re.sub(_OVERRIDE_BLOCK_PATTERN, "", event.text).replace(r"\h", " ")
        lines = _split_cue_lines(re.sub(r"\\[Nn]", "\n", payload), report)
        cues.append(_Cue(event.start / 1000, event.end / 1000, lines))
    report.add_count("Dropped", "subtitle timing{s}", len(cues))
    report.add_count("Dropped", "comment{s} or drawing{s}", len(events) - len(cues))
    return cues


def _parse_timed_cues(text: str, report: LoadReport) -> list[_Cue]:
    """Parse the formats in which each cue starts with a timing line."""
    is_webvtt = text.lstrip().startswith(_WEBVTT_HEADER)
    timings = list(re.finditer(_TIMING_LINE_PATTERN, text))
    report.add_count("Dropped", "subtitle timing{s}", len(timings))
    boundaries = [*(timing.start() for timing in timings), len(text)]
    cues = []
    if not is_webvtt:  # there is no header, so keep any text before the first cue's number
        preamble = re.sub(r"(?m)^ *+\d++ *+\n\Z", "", text[: boundaries[0]])
        cues.append(_Cue(-math.inf, -math.inf, _split_cue_lines(preamble, report)))
    for number, (timing, end) in enumerate(zip(timings, boundaries[1:], strict=True), 1):
        payload = text[timing.end() : end]
        if end < len(text):
            payload = _strip_cue_identifier(payload, number + 1, is_webvtt)
        if is_webvtt:
            payload = _strip_webvtt_metadata(payload, report)
        start_seconds, end_seconds = map(_parse_seconds, filter(None, timing.groups()))
        cues.append(_Cue(start_seconds, end_seconds, _split_cue_lines(payload, report)))
    return cues


def _strip_cue_identifier(payload: str, next_cue_number: int, is_webvtt: bool) -> str:
    """Remove the last line of `payload` if it identifies the next cue."""
    rest, _, last_line = payload.removesuffix("\n").rpartition("\n")
    last_line = last_line.strip()
    follows_blank_line = "\n" in rest and not rest.rpartition("\n")[2].strip()
    if follows_blank_line and (is_webvtt or last_line.isdecimal()):
        return rest
    return rest if rest and last_line == str(next_cue_number) else payload


def _strip_webvtt_metadata(payload: str, report: LoadReport) -> str:
    first_block, *blocks = payload.split("\n\n")
    kept_blocks = [
        block for block in blocks if not re.match(_WEBVTT_METADATA_PATTERN, block.lstrip())
    ]
    report.add_count("Dropped", "comment{s} or style{s}", len(blocks) - len(kept_blocks))
    return "\n".join([first_block, *kept_blocks])


def _parse_seconds(time: str) -> float:
    seconds = 0.0
    for field in time.replace(",", ".").split(":"):
        seconds = 60 * seconds + float(field)
    return seconds


def _split_cue_lines(payload: str, report: LoadReport) -> list[str]:
    payload, tag_count = re.subn(_CUE_TAG_PATTERN, "", payload)
    report.add_count("Cleaned", "subtitle tag{s}", tag_count)
    return [line.strip() for line in strip_html(payload, report).split("\n") if line.strip()]


def _count_repeated_lines(cues: list[_Cue]) -> list[int]:
    """Return how many lines each cue repeats from the last, if the captions roll up, or zeros."""
    counts = [0, *(_count_overlap(previous_cue, cue) for previous_cue, cue in pairwise(cues))]
    roll_up_count = sum(map(bool, counts))
    candidate_count = sum(cue.could_repeat and bool(cue.lines) for cue in cues)
    if roll_up_count < max(_MIN_ROLL_UP_CUES, _MIN_ROLL_UP_FRACTION * candidate_count):
        return [0] * len(cues)
    return counts


def _count_overlap(previous_cue: _Cue, cue: _Cue) -> int:
    gap_seconds = cue.start_seconds - previous_cue.end_seconds
    if not cue.could_repeat or gap_seconds > _MAX_TRANSITION_SECONDS:
        return 0
    for line_count in range(min(len(cue.lines), _MAX_ROLL_UP_LINES), 0, -1):
        if cue.lines[:line_count] == previous_cue.lines[-line_count:]:
            return line_count
    return 0


def _is_sound_caption(line: str) -> bool:
    caption = re.fullmatch(_SOUND_CAPTION_PATTERN, line)
    if caption is None:
        return False
    # Parentheses also enclose asides, so a sound must be in capitals.
    return caption["parenthesized"] is None or caption["parenthesized"].isupper()


FORMAT = TextFormat(detect=_detect_subtitles, parse=_parse_subtitles)
