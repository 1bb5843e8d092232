"""Regular expressions for words and sentences.

Each pattern is a source string, so that it can be composed with others and is compiled only by the
modules that use it. Compile a `UNICODE_*` pattern with `compile_unicode_pattern`, and any other
with `re.compile`.
"""

import re
from functools import cache
from typing import Any

# One character of a script that has no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer,
# kana or Chinese.
UNSPACED_CHARACTER_PATTERN = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"

# A word token, including contractions ("don't") and numbers with separators ("1,000.5").
_ALPHANUMERIC_SEQUENCE = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\u200c\u200d]*"
UNICODE_WORD_TOKEN_PATTERN = (
    rf"{_ALPHANUMERIC_SEQUENCE}(?:['’]{_ALPHANUMERIC_SEQUENCE}|(?<=\d)[.,]\d+)*"
)
ASCII_WORD_TOKEN_PATTERN = r"[A-Za-z0-9]+(?:'[A-Za-z0-9]+|(?<=\d)[.,]\d+)*"

# A word of a script that has spaces, as a classifier tokenizes it. The set difference (--) needs
# the flag (?V1).
_SPACED_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED_CHARACTER_PATTERN}]+"
UNICODE_BASIC_WORD_PATTERN = rf"{_SPACED_LETTERS}(?:['’]{_SPACED_LETTERS})*"
ASCII_BASIC_WORD_PATTERN = r"[A-Za-z0-9]+(?:'[A-Za-z0-9]+)*"

# Words in generated text. `re` has no \p{M}, so the combining marks and joiners of Latin, Arabic
# and Indic scripts are listed.
WORD_CHARACTER_PATTERN = (
    r"(?:[^\W_]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0dff\u200c\u200d])"
)
WORD_PATTERN = rf"{WORD_CHARACTER_PATTERN}+(?:['’]{WORD_CHARACTER_PATTERN}+)*"
# The last word of a text, if the next token could extend it.
TRAILING_WORD_PATTERN = rf"{WORD_CHARACTER_PATTERN}(?:{WORD_CHARACTER_PATTERN}|['’])*\Z"
# One character that cannot be part of a word.
WORD_SEPARATOR_PATTERN = rf"(?!{WORD_CHARACTER_PATTERN}|['’])[\s\S]"

SENTENCE_TERMINATORS = ".!?…。！？।"
CLOSING_PUNCTUATION = "\"')]”’»」』）"
_OPTIONAL_CLOSING_PUNCTUATION = f"[{re.escape(CLOSING_PUNCTUATION)}]*"
# A text ends a sentence if it matches SENTENCE_END_PATTERN and not ABBREVIATION_PATTERN.
SENTENCE_END_PATTERN = (
    rf"\w{_OPTIONAL_CLOSING_PUNCTUATION} ?"
    rf"[{SENTENCE_TERMINATORS}]+{_OPTIONAL_CLOSING_PUNCTUATION}\Z"
)
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "[A-HJ-Z]")
ABBREVIATION_PATTERN = rf"\b(?:{'|'.join(_ABBREVIATIONS)})\.\Z"
_NOT_AFTER_ABBREVIATION = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
# The separator between two sentences, for `re.split`.
SENTENCE_BOUNDARY_PATTERN = (
    rf"(?<=[{SENTENCE_TERMINATORS}]){_NOT_AFTER_ABBREVIATION}[\"'”’)]* +(?![a-z])|(?<=[。！？])"
)
# The text after the last complete sentence or line.
TRAILING_FRAGMENT_PATTERN = r"(?<=[.!?\n])\s*[^.!?\n]*\Z"
# The punctuation that ends a paragraph of prose, with any closing quotes or emphasis markers.
PARAGRAPH_END_PATTERN = r"[.!?:…—][\"'”’»)\]_*]*$"

# A line feed with all the whitespace around it. The lookbehind prevents a retry at each position
# of a sequence of spaces, which would take quadratic time.
PADDED_LINE_BREAK_PATTERN = r"(?<!\s)[^\S\n]*+\n\s*"

# Only unambiguous tags and comments, so that "a < b" and "<3" do not match.
HTML_TAG_PATTERN = r"</?[A-Za-z][\w:-]*(?:\s[^<>]*)?/?>|<!--[^<>]*-->"


@cache
def compile_unicode_pattern(pattern: str) -> Any:
    """Compile `pattern` with the `regex` package, which supports Unicode property classes."""
    import regex  # lazily, because most prompts are ASCII

    return regex.compile(pattern)
