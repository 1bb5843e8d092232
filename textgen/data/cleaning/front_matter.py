"""Removing the YAML or TOML front matter of a note."""

import re

from textgen.data.report import LoadReport

_FRONT_MATTER_PATTERN = (
    r"(?:---[ \t]*\n(?P<yaml>(?:.*\n){1,200}?)(?:---|\.\.\.)"
    r"|\+\+\+[ \t]*\n(?P<toml>(?:.*\n){1,200}?)\+\+\+)[ \t]*(?:\n+|\Z)"
)
_KEY_PATTERN = r"""["']?([\w.-]+(?: [\w.-]+){0,3})["']?(?::(?:\s|$)| *=)"""
# An indented value, a list item, a comment, a table header or the end of an array.
_CONTINUATION_PATTERN = r"$|[\s#\[\]]|- "
_COMMON_KEYS = {"aliases", "author", "categories", "created", "date", "layout", "tags", "title"}


def strip_front_matter(text: str, report: LoadReport) -> str:
    """Remove any front matter from the start of `text`, and count its lines in `report`.

    Text between two horizontal rules, even dialogue such as "Ann: Hello", is kept.
    """
    front_matter = re.match(_FRONT_MATTER_PATTERN, text)
    if front_matter is None:
        return text
    lines = (front_matter["yaml"] or front_matter["toml"]).removesuffix("\n").split("\n")
    keys = []
    for line in lines:
        if re.match(_CONTINUATION_PATTERN, line):
            continue
        key = re.match(_KEY_PATTERN, line)
        if key is None:
            return text
        keys.append(key[1])
    has_common_key = not _COMMON_KEYS.isdisjoint(map(str.lower, keys))
    has_only_identifiers = bool(keys) and all(key[0].islower() for key in keys)
    if not (has_common_key or has_only_identifiers):
        return text
    report.add_count("Dropped", "line{s} of front matter", len(lines))
    return text[front_matter.end() :]
