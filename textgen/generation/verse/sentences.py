"""Recognizing the end of a sentence."""

import re

from textgen.text.patterns import ABBREVIATION_PATTERN, SENTENCE_END_PATTERN

SENTENCE_SUFFIX_LENGTH = 12  # the characters that `ends_sentence` examines
_ABBREVIATION_SUFFIX_LENGTH = 5


def ends_sentence(text: str) -> bool:
    """Return whether `text` ends with sentence-final punctuation that is not an abbreviation's."""
    if not re.search(SENTENCE_END_PATTERN, text[-SENTENCE_SUFFIX_LENGTH:]):
        return False
    return not re.search(ABBREVIATION_PATTERN, text[-_ABBREVIATION_SUFFIX_LENGTH:])
