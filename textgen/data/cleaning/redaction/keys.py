"""Detecting keys that have no label: strings with a known prefix, or in a random order."""

import re
from collections.abc import Iterator

import numpy as np

from textgen.data.cleaning.redaction.anchors import KEY_CHARACTERS, MIN_KEY_LENGTH
from textgen.data.cleaning.redaction.spans import Category, PrivateSpan, match_backwards

_MAX_LENGTH_BEFORE_DIGIT = 200
_MIN_TRANSITIONS = 2  # between a letter and a digit
_MAX_WORD_FRACTION = 0.4

_KEY_CHARACTER = f"[{re.escape(KEY_CHARACTERS)}]"
_REVERSED_KEY_START = re.compile(rf"{_KEY_CHARACTER}*[A-Za-z0-9]")
_KEY_END = re.compile(rf"{_KEY_CHARACTER}*={{0,2}}")
_KNOWN_PREFIX = re.compile(
    r"(?:sk|pk|rk|gh[pousr]|github_pat|glpat|hf|xox[a-z])[-_]|A[KS]IA|AIza|eyJ"
)
_KEY_BODY = re.compile(r"[A-Za-z\d]{12,}")
_RANDOM_STRING_CANDIDATE = re.compile(rf"[A-Za-z\d]{{{MIN_KEY_LENGTH},}}")
_UUID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_TRANSITION = re.compile(r"[A-Za-z]\d|\d(?=[A-Za-z])")
# A word has an early vowel that is not a hexadecimal digit.
_WORD = re.compile(r"[A-Z]?(?=[a-z]?[a-z]?[iouy])[a-z]{3,}")
# Each lookahead requires a character that hexadecimal strings of that case lack.
_NOTATION = re.compile(
    r"(?=.*[A-Gg])[A-Ga-gz1-468/_=-]+"  # a tune in ABC notation
    r"|(?=.*[HNO])(?:(?:Cl|Br|Na|Ca|Mg|Fe|Si|Al|[CHONSPFKI])\d{0,3}+[+/=-]?)++"  # a molecule
)


def find_keys(text: str, key_digits: np.ndarray) -> Iterator[PrivateSpan]:
    """Yield the keys in `text` that contain one of the positions `key_digits`."""
    end = 0
    for position in key_digits.tolist():
        if position >= end and (key_end := _KEY_END.match(text, position)):
            start = match_backwards(_REVERSED_KEY_START, text, position, _MAX_LENGTH_BEFORE_DIGIT)
            end = key_end.end()
            if end - start >= MIN_KEY_LENGTH and _is_key(text[start:end]):
                yield PrivateSpan(start, end, Category.KEY)


def _is_key(candidate: str) -> bool:
    if _KNOWN_PREFIX.match(candidate) and not all(map(str.isalpha, _KEY_BODY.findall(candidate))):
        return True
    if _UUID.fullmatch(candidate):
        return True
    has_random_string = any(map(_is_random_string, _RANDOM_STRING_CANDIDATE.findall(candidate)))
    return has_random_string and not _NOTATION.fullmatch(candidate)


def _is_random_string(string: str) -> bool:
    """Return whether letters and digits alternate in `string`, and few letters form words."""
    if len(_TRANSITION.findall(string)) < _MIN_TRANSITIONS:
        return False
    return sum(map(len, _WORD.findall(string))) < _MAX_WORD_FRACTION * len(string)
