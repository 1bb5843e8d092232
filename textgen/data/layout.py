"""Detecting whether a corpus is continuous text, a list of items or a notation."""

import random
import re
from dataclasses import dataclass, replace

from textgen.data.documents import Documents
from textgen.text.chunks import sample_excerpts
from textgen.text.patterns import PADDED_LINE_BREAK_PATTERN, UNSPACED_CHARACTER_PATTERN

# Symbols between letters, a bar line, a letter before a digit, or a leading digit.
_NOTATION_TOKEN = re.compile(r"\w[|:=/\\^_(){}\[\]<>]+\w|[|]|[A-Za-z]\d|^[^\w]*\d")

_MAX_SAMPLED_TEXTS = 200
_MIN_EXCERPT_COUNT = 20
_EXCERPT_LENGTH = 2000
_MAX_UNSPACED_FRACTION = 0.3
_MIN_DISTINCT_WORD_FRACTION = 0.3
_MIN_NOTATION_TOKEN_FRACTION = 0.5
_MIN_LIST_LINES = 10
_MAX_WORDS_PER_LIST_LINE = 2.5
_MIN_LIST_DISTINCT_LINE_FRACTION = 0.85
_MIN_BLOCKS_PER_LINE = 0.02
_MAX_BLOCKS_PER_LINE = 0.4


@dataclass(frozen=True)
class Layout:
    """The structure of a corpus.

    Attributes:
        has_word_spaces: Whether the script separates words with spaces.
        is_list: Whether each line is one or two words that rarely repeat, as in a list of names.
        is_notation: Whether the space-delimited tokens are not words, as in ABC music notation.
    """

    has_word_spaces: bool
    is_list: bool
    is_notation: bool


def detect_layout(documents: Documents) -> Layout:
    """Infer the layout of `documents` from a fixed sample of excerpts."""
    sample = _sample_corpus(documents.texts)
    if not sample.isascii():
        unspaced_count = len(re.findall(UNSPACED_CHARACTER_PATTERN, sample))
        if unspaced_count >= _MAX_UNSPACED_FRACTION * len(sample):
            return Layout(has_word_spaces=False, is_list=False, is_notation=False)

    lines = [line for line in sample.split("\n") if line.strip()]
    words = sample.split()
    has_diverse_words = len(set(words)) > _MIN_DISTINCT_WORD_FRACTION * len(words)
    notation_token_count = sum(
        bool(_NOTATION_TOKEN.search(word)) for word in words if not word.isalpha()
    )
    has_notation_tokens = notation_token_count > _MIN_NOTATION_TOKEN_FRACTION * len(words)
    has_short_lines = len(lines) >= _MIN_LIST_LINES and (
        len(words) <= _MAX_WORDS_PER_LIST_LINE * len(lines)
    )
    # Unlike list items, the lines of a notation form blocks or repeat fixed header fields.
    blocks_per_line = sample.count("\n\n") / max(len(lines), 1)
    has_blocks = _MIN_BLOCKS_PER_LINE < blocks_per_line < _MAX_BLOCKS_PER_LINE
    has_repeated_lines = len(set(lines)) < _MIN_LIST_DISTINCT_LINE_FRACTION * len(lines)
    has_related_lines = has_blocks or has_repeated_lines or not has_short_lines

    is_notation = has_notation_tokens and has_diverse_words and has_related_lines
    is_list = has_short_lines and has_diverse_words and not is_notation
    return Layout(has_word_spaces=True, is_list=is_list, is_notation=is_notation)


def _sample_corpus(texts: list[str]) -> str:
    # A stride could select one kind of text, such as one of two alternating speakers.
    indices = random.Random(0).sample(range(len(texts)), min(len(texts), _MAX_SAMPLED_TEXTS))
    sampled_texts = [texts[index] for index in sorted(indices)]
    excerpts_per_text = max(1, _MIN_EXCERPT_COUNT // len(sampled_texts))
    return "\n".join(
        excerpt.strip()
        for text in sampled_texts
        for excerpt in sample_excerpts(text, excerpts_per_text, _EXCERPT_LENGTH)
    )


def convert_to_items(documents: Documents) -> Documents:
    """Return `documents` as independent lines, without blank lines or whitespace around lines."""
    texts = [re.sub(PADDED_LINE_BREAK_PATTERN, "\n", text.lstrip()) for text in documents.texts]
    return replace(documents, texts=texts, has_independent_lines=True)
