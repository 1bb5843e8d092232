"""Cleaning the text fields of a table, in which markup is either formatting or code."""

import re
from bisect import bisect_right
from itertools import accumulate

from textgen.data.cleaning.debris import may_have_lyrics_site_debris, strip_lyrics_site_debris
from textgen.data.cleaning.markup import split_documents, strip_html
from textgen.data.report import LoadReport

# `re` searches many times faster for a literal prefix, so the patterns are grouped by theirs.
_CODE_PATTERNS = (
    r"`(?:``|</?\w)",  # a fence, or a tag in inline code
    r"\) ?(?:\{(?: |$)|=>|;$)",
    r"\{(?:$|% )",
    r"def \w+\(",
    r"<(?:\?php|!DOCTYPE|%[= ]|(?:input|link|meta) \w+="
    r"|(?<=[a-z] <)(?:[abiu]|em|strong|div|span)> (?![^<]*+</)"  # a tag that is used as a word
    r"|(?:(?<=return <)|(?<=return \(<))\w"
    r"|/(?:button|form|head|label|select|template|textarea|[A-Z][a-z]\w+)>"  # not formatting
    r"|\w+> (?:tag|element)s?\b"  # prose about a tag
    # A string literal, such as "<b>" + name.
    r"""|(?<=["']<)/?\w[^<>\n]*+>(?:[^<>"'\n]*+</?\w+>)*+["'](?: ?[+;%]|\)|\.format))""",
    r">\n {2,}<\w",  # markup that is indented for its reader
    r"""= ?[fr]?["']</?\w""",
)
# HTML that presents code, or that a page embeds, is formatting around the field's text.
_EMBEDDED_CODE_PATTERN = r"<(code|pre|script|style)\b[^<>]*+>[^<]*+</\1>"
# With this many fields of code, the column's markup is its subject.
_MIN_CODE_FIELDS = 2
_MIN_CODE_FIELD_FRACTION = 0.1


def clean_fields(texts: list[str], report: LoadReport) -> list[str]:
    """Remove markup and debris from `texts`, one column, and count the changes in `report`.

    A field that is code keeps its markup, and so does every field in a column of code.
    """
    column_text = "\n".join(texts)  # one search of it is faster than a search of each field
    if "<" in column_text or "&" in column_text:
        code_indices = _find_code_indices(texts, column_text)
        if len(code_indices) < max(_MIN_CODE_FIELDS, _MIN_CODE_FIELD_FRACTION * len(texts)):
            texts = [
                text if index in code_indices else strip_html(text, report)
                for index, text in enumerate(texts)
            ]
    if may_have_lyrics_site_debris(column_text):
        texts = [strip_lyrics_site_debris(text, report) for text in texts]
    if "|" in column_text:
        texts = ["\n\n".join(split_documents(text, report)) for text in texts]
    return list(map(str.strip, texts))


def _find_code_indices(texts: list[str], column_text: str) -> set[int]:
    """Return the indices of the `texts` that are code. `column_text` has them on separate lines."""
    end_offsets = list(accumulate(len(text) + 1 for text in texts))
    code_indices = set()
    for pattern in _CODE_PATTERNS:
        regex = re.compile(pattern, re.MULTILINE)
        matches = regex.finditer(column_text)
        for index in {bisect_right(end_offsets, match.start()) for match in matches}:
            if regex.search(re.sub(_EMBEDDED_CODE_PATTERN, "", texts[index])):
                code_indices.add(index)
    return code_indices
