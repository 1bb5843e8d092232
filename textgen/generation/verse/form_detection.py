"""Detecting the form of a training text: verse, prose, dialogue, a list, or none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textgen.generation.profile import CorpusProfile
from textgen.generation.verse.forms import MAX_SPEAKERS, Form
from textgen.generation.verse.pronunciation import PronunciationDictionary, split_words
from textgen.generation.verse.sentences import ends_sentence
from textgen.generation.verse.stanza_detection import (
    Block,
    add_stanza_structure,
    detect_clause_form,
)
from textgen.text.patterns import SENTENCE_BOUNDARY_PATTERN, SENTENCE_TERMINATORS

_MAX_COUNTED_WORDS = 30_000
_MAX_FIRST_WORDS = 30
_MIN_SENTENCE_END_FRACTION = 0.6  # of blocks, for `Form.blocks_end_sentences`
_MIN_ENGLISH_FRACTION = 0.8  # of words, in the pronunciation dictionary
_MIN_SEGMENT_COUNT = 8  # lines or sentences, below which no form is detected
_MIN_CODE_LINE_FRACTION = 0.3
_MAX_VERSE_LINE_LENGTH = 90  # characters
_MIN_BLOCKS_PER_LINE = 0.02  # at which blank lines count as block separators
_MAX_PROSE_SENTENCE_LENGTH = 1000  # characters, on average
_MIN_UNSTRUCTURED_LINE_LENGTH = 500  # characters, on average
_MIN_SENTENCE_LINE_FRACTION = 0.9  # of lines that end a sentence, above which short lines are prose
# Fractions of the characters that are in lines longer than `_MAX_VERSE_LINE_LENGTH`.
_MAX_CODE_LONG_FRACTION = 0.3
_MIN_PROSE_LONG_FRACTION = 0.5
_MIN_UNSTRUCTURED_LONG_FRACTION = 0.9

_SPEAKER = re.compile(
    r"(?P<name>[^\W\d_][\w .'’-]{0,28}:|[A-Z][A-Z .'’-]{1,28}\.)(?P<spacing> +(?=\S)|\n)"
)
_CODE_SYNTAX = re.compile(r"[=_{}<>|\\]|\w\(|;$")
_SENTENCE_BREAK = re.compile(SENTENCE_BOUNDARY_PATTERN)
_CLOSING_SINGLE_QUOTE = re.compile(r"[,.!?]'(?!\w)")
_OPENING_QUOTE = re.compile('["“「‘]')
_OPENING_QUOTE_OR_SINGLE = re.compile(r"[\"“「‘]|(?<!\w)'")


class _Structure(NamedTuple):
    form: Form
    blocks: list[Block]  # the text, segmented as the form says


def detect_form(excerpt: str, profile: CorpusProfile, word_count_text: str) -> Form:
    """Return the form of a training text.

    Args:
        excerpt: Whole lines from across the text, whose structure is analyzed.
        profile: The text's profile.
        word_count_text: The text in which words are counted, which can be longer than `excerpt`.
    """
    form, blocks = _detect_structure(excerpt, profile)
    segments = [
        words for block in blocks for segment in block if (words := _split_units(segment, profile))
    ]
    if form.kind == "free" or profile.has_short_items or not segments:
        return Form(kind=form.kind if profile.is_list else "free")

    sentence_end_fraction = np.mean([ends_sentence(block[-1]) for block in blocks])
    first_word_counts = Counter(words[0] for words in segments).most_common(_MAX_FIRST_WORDS)
    word_counts = Counter(_split_units(word_count_text, profile)).most_common(_MAX_COUNTED_WORDS)
    return replace(
        form,
        blocks_end_sentences=(
            form.kind == "prose" or bool(sentence_end_fraction > _MIN_SENTENCE_END_FRACTION)
        ),
        segment_word_deciles=_compute_deciles([len(words) for words in segments]),
        block_size_deciles=_compute_deciles([len(block) for block in blocks]),
        first_word_fractions={word: count / len(segments) for word, count in first_word_counts},
        word_counts=dict(word_counts),
        last_word_counts=dict(Counter(words[-1] for words in segments)),
    )


def _split_units(text: str, profile: CorpusProfile) -> list[str]:
    """Return the words of `text`, or its letters in a script without spaces."""
    return split_words(text) if profile.has_word_spaces else list(filter(str.isalpha, text))


def _detect_structure(text: str, profile: CorpusProfile) -> _Structure:
    blocks = _split_blocks(text)
    lines = _flatten(blocks)
    if not profile.has_word_spaces and (clause_form := detect_clause_form(lines)):
        return _Structure(clause_form, [re.findall(r"\w+", line) for line in lines])

    word_counts = Counter(split_words(text))
    pronunciations = PronunciationDictionary(word_counts, is_english=True)
    known_count = sum(
        count for word, count in word_counts.items() if pronunciations.has_entry(word)
    )
    is_english = known_count > _MIN_ENGLISH_FRACTION * word_counts.total()
    if not is_english:
        pronunciations = PronunciationDictionary((), is_english=False)
    if profile.is_list:
        return _Structure(Form(kind="list", is_english=is_english), [[line] for line in lines])
    is_too_short = len(lines) < _MIN_SEGMENT_COUNT and text.count(". ") < _MIN_SEGMENT_COUNT
    if is_too_short or _is_source_code(lines):
        return _Structure(Form(kind="free"), blocks=[])

    has_blank_lines = len(blocks) > 1 and len(blocks) > _MIN_BLOCKS_PER_LINE * len(lines)
    separator = "\n\n" if has_blank_lines else "\n"
    form = Form(kind="verse", is_english=is_english, block_separator=separator)
    form, blocks = _detect_dialogue(form, blocks)
    lines = _flatten(blocks)
    if _is_prose(text, lines):
        return _build_prose_structure(form, text, blocks)
    has_very_long_lines = len(lines) < len(text) / _MIN_UNSTRUCTURED_LINE_LENGTH
    is_mostly_long_lines = _compute_long_line_fraction(lines) > _MIN_UNSTRUCTURED_LONG_FRACTION
    if is_mostly_long_lines and has_very_long_lines:
        return _Structure(Form(kind="free"), blocks=[])
    return _Structure(add_stanza_structure(form, blocks, pronunciations), blocks)


def _split_blocks(text: str) -> list[Block]:
    blocks = []
    for paragraph in re.split(r"\n\s*\n", text):
        lines = [line for line in map(str.strip, paragraph.split("\n")) if line]
        if lines:
            blocks.append(lines)
    return blocks


def _flatten(blocks: list[Block]) -> list[str]:
    return [segment for block in blocks for segment in block]


def _compute_long_line_fraction(lines: list[str]) -> float:
    """Return the fraction of characters that are in lines too long to be verse."""
    long_lines = [line for line in lines if len(line) > _MAX_VERSE_LINE_LENGTH]
    return sum(map(len, long_lines)) / sum(map(len, lines))


def _is_source_code(lines: list[str]) -> bool:
    code_fraction = np.mean([bool(_CODE_SYNTAX.search(line)) for line in lines])
    if code_fraction <= _MIN_CODE_LINE_FRACTION:
        return False
    return _compute_long_line_fraction(lines) < _MAX_CODE_LONG_FRACTION


def _is_prose(text: str, lines: list[str]) -> bool:
    """Return whether `lines` are paragraphs of sentences, or nearly all end a sentence."""
    sentence_end_count = sum(map(text.count, SENTENCE_TERMINATORS))
    has_sentences = sentence_end_count > len(text) / _MAX_PROSE_SENTENCE_LENGTH
    if _compute_long_line_fraction(lines) > _MIN_PROSE_LONG_FRACTION and has_sentences:
        return True
    return bool(np.mean([ends_sentence(line) for line in lines]) > _MIN_SENTENCE_LINE_FRACTION)


def _build_prose_structure(form: Form, text: str, blocks: list[Block]) -> _Structure:
    lines = _flatten(blocks)
    paragraphs = [list(filter(None, _SENTENCE_BREAK.split(line))) for line in lines]
    # More quotations close with ' than half of those in ", beyond a few that occur by chance.
    uses_single_quotes = len(_CLOSING_SINGLE_QUOTE.findall(text)) > text.count('"') / 4 + 5
    opening_quote = _OPENING_QUOTE_OR_SINGLE if uses_single_quotes else _OPENING_QUOTE
    is_quoted = [bool(opening_quote.search(sentence)) for sentence in _flatten(paragraphs)]
    has_one_line_blocks = len(blocks) > len(lines) / 2
    keeps_separator = form.speaker_fractions or has_one_line_blocks
    form = replace(
        form,
        kind="prose",
        block_separator=form.block_separator if keeps_separator else "\n",
        quoted_fraction=float(np.mean(is_quoted)),
        uses_single_quotes=uses_single_quotes,
    )
    return _Structure(form, paragraphs)


def _detect_dialogue(form: Form, blocks: list[Block]) -> _Structure:
    """If speakers' names start the blocks, or else the lines, return the speeches as blocks."""
    block_texts = ["\n".join(block) for block in blocks]
    for turns, separator in ((block_texts, form.block_separator), (_flatten(blocks), "\n")):
        matches = [match for match in map(_SPEAKER.match, turns) if match]
        speech_counts = Counter(match["name"] + match["spacing"][0] for match in matches)
        recurring_counts = {
            name: count for name, count in speech_counts.most_common(MAX_SPEAKERS) if count > 1
        }
        if len(recurring_counts) > 1 and sum(recurring_counts.values()) > len(turns) / 2:
            fractions = {name: count / len(matches) for name, count in recurring_counts.items()}
            speeches = [match.string[match.end() :].split("\n") for match in matches]
            form = replace(form, speaker_fractions=fractions, block_separator=separator)
            return _Structure(form, speeches)
    return _Structure(form, blocks)


def _compute_deciles(values: Sequence[int]) -> list[int]:
    deciles = np.quantile(values, np.arange(1, 10) / 10, method="nearest")
    return [int(decile) for decile in deciles]
