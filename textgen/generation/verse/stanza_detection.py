"""Detecting the stanzas, rhyme scheme and metre of a text in verse."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import cycle
from string import ascii_uppercase

import numpy as np

from textgen.generation.verse.forms import Form, Stanza
from textgen.generation.verse.metre import count_stress_ngrams, detect_metre
from textgen.generation.verse.pronunciation import PronunciationDictionary, split_words

type Block = list[str]  # the segments of a stanza, speech or paragraph

_MIN_STANZA_COUNT = 4
_MIN_REGULAR_FRACTION = 0.6  # of lines, within one syllable of the median
_MIN_SCHEME_RHYME_RATE = 0.3  # at which two line positions count as rhyming
_MIN_RUNNING_RHYME_RATE = 0.1  # below which a text without stanzas is unrhymed
_MIN_CLAUSE_LENGTH = 3
_MAX_CLAUSES_PER_POEM = 16
_MIN_CLAUSE_PATTERN_FRACTION = 0.04


def detect_clause_form(lines: list[str]) -> Form | None:
    """Return the form if most `lines` are poems of equally long clauses, as in Chinese verse."""
    pattern_counts = Counter(tuple(map(len, re.findall(r"\w+", line))) for line in lines)
    regular_counts = {
        lengths: count
        for lengths, count in pattern_counts.most_common()
        if len(lengths) > 1 and len(set(lengths)) == 1 and lengths[0] >= _MIN_CLAUSE_LENGTH
    }
    if sum(regular_counts.values()) < len(lines) / 2:
        return None
    stanzas = [
        Stanza(lengths, rhyme_scheme=ascii_uppercase[: len(lengths)], fraction=count / len(lines))
        for lengths, count in regular_counts.items()
        if len(lengths) <= _MAX_CLAUSES_PER_POEM
        and count > _MIN_CLAUSE_PATTERN_FRACTION * len(lines)
    ]
    if not stanzas:
        return None
    return Form(kind="clauses", stanzas=stanzas, is_english=False, block_separator="\n")


def add_stanza_structure(
    form: Form, blocks: list[Block], pronunciations: PronunciationDictionary
) -> Form:
    """Return `form` with any stanza and metre that `blocks` have under `pronunciations`."""
    stanza_size, stanza_count = Counter(map(len, blocks)).most_common(1)[0]
    has_stanza_breaks = (
        2 <= stanza_size <= len(ascii_uppercase)
        and stanza_count >= max(_MIN_STANZA_COUNT, len(blocks) / 2)
        and not form.speaker_fractions
    )
    count_syllables = pronunciations.count_syllables
    if has_stanza_breaks:
        blocks = [block for block in blocks if len(block) == stanza_size]
        rows = [[count_syllables(line) for line in block] for block in blocks]
        rhyme_scheme = _detect_stanza_scheme(blocks, pronunciations)
    else:
        if form.speaker_fractions:  # the last line of a speech is often incomplete
            blocks = [block[:-1] for block in blocks]
        rows = [[count_syllables(line)] for block in blocks for line in block] or [[0]]
        rhyme_scheme = _detect_running_scheme(blocks, pronunciations)

    syllable_counts = np.array(rows)  # (stanza_count, stanza_size), or else (line_count, 1)
    medians = np.median(syllable_counts, 0).round().astype(int)
    regular_fraction = np.mean(np.abs(syllable_counts - medians) <= 1)
    is_regular = regular_fraction >= _MIN_REGULAR_FRACTION and medians.min() > 1
    line_counts = np.resize(medians, len(rhyme_scheme)).tolist() if is_regular else ()
    stanza = Stanza(line_counts, rhyme_scheme)
    if not (is_regular or stanza.has_rhyme or has_stanza_breaks):
        return form

    form = replace(form, stanzas=[stanza], has_stanza_breaks=has_stanza_breaks)
    if not (is_regular and form.is_english):
        return form
    lines = [split_words(line) for block in blocks for line in block]
    return _add_metre(form, lines, medians.tolist(), pronunciations)


def _add_metre(
    form: Form,
    lines: list[list[str]],
    syllable_counts: list[int],
    pronunciations: PronunciationDictionary,
) -> Form:
    """Learn the metre of `lines`, whose usual lengths are `syllable_counts`, repeated."""
    metre = detect_metre([[pronunciations[word].stress_pattern for word in line] for line in lines])
    stresses_by_length = defaultdict(list)
    for words, syllable_count in zip(lines, cycle(syllable_counts)):
        stresses = "".join(map(pronunciations.get_line_stresses, words))
        if abs(len(stresses) - syllable_count) <= 1:
            stresses_by_length[str(syllable_count)].append(stresses)
    ngram_counts = {
        length: count_stress_ngrams(stresses) for length, stresses in stresses_by_length.items()
    }
    return replace(form, metre=metre, stress_ngram_counts=ngram_counts)


def do_lines_rhyme(first: str, second: str, pronunciations: PronunciationDictionary) -> bool:
    """Return whether the last words of the lines `first` and `second` rhyme."""
    first_words = split_words(first)
    second_words = split_words(second)
    if not (first_words and second_words):
        return False
    return pronunciations[first_words[-1]].rhymes_with(pronunciations[second_words[-1]])


def _compute_rhyme_rate(
    line_pairs: list[tuple[str, str]], pronunciations: PronunciationDictionary
) -> float:
    rhyme_count = sum(do_lines_rhyme(*pair, pronunciations) for pair in line_pairs)
    return rhyme_count / max(1, len(line_pairs))


def _detect_stanza_scheme(stanzas: list[Block], pronunciations: PronunciationDictionary) -> str:
    unused_letters = iter(ascii_uppercase)
    scheme = ""
    for index in range(len(stanzas[0])):
        rates = [
            _compute_rhyme_rate(
                [(lines[index], lines[earlier]) for lines in stanzas], pronunciations
            )
            for earlier in range(index)
        ]
        if max(rates, default=0) > _MIN_SCHEME_RHYME_RATE:
            scheme += scheme[int(np.argmax(rates))]
        else:
            scheme += next(unused_letters)
    return scheme


def _detect_running_scheme(blocks: list[Block], pronunciations: PronunciationDictionary) -> str:
    """Choose a four-line scheme by how often lines rhyme at a distance of one and of two."""

    def compute_rate_at(distance: int) -> float:
        pairs = [pair for lines in blocks for pair in zip(lines, lines[distance:], strict=False)]
        return _compute_rhyme_rate(pairs, pronunciations)

    adjacent_rate = compute_rate_at(1)
    alternate_rate = compute_rate_at(2)
    if max(adjacent_rate, alternate_rate) < _MIN_RUNNING_RHYME_RATE:
        return "ABCD"
    if adjacent_rate > alternate_rate:
        return "AABB"
    return "ABAB" if alternate_rate > _MIN_SCHEME_RHYME_RATE else "ABCB"
