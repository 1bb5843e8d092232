"""fastText's supervised format: one text per line, with `__label__` prefixes."""

import re
from collections.abc import Iterable

from textgen.data.formats.base import ParseContext, TextFormat, TextSample
from textgen.data.tables.table import Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*(?:, )?")
_MIN_LABELLED_LINE_FRACTION = 0.8


def _detect_fasttext(sample: TextSample, context: ParseContext) -> bool:
    labelled_count = sum(bool(_LABEL.search(line)) for line in sample.lines)
    return labelled_count > _MIN_LABELLED_LINE_FRACTION * len(sample.lines)


def _parse_text(text: str, context: ParseContext) -> Table:
    return _parse_lines(text.split("\n"), context)


def _parse_lines(lines: Iterable[str], context: ParseContext) -> Table:
    rows = (
        [_LABEL.sub("", line).rstrip("\r\n"), ", ".join(_LABEL.findall(line))]
        for line in lines
        if line.strip()
    )
    return Table(header=["text", "label"], rows=rows, column_count=2, column_term="field")


FORMAT = TextFormat(detect=_detect_fasttext, parse=_parse_text, parse_stream=_parse_lines)
