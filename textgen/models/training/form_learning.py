"""Detecting the form of a training text from a sample of bounded size."""

import math
from dataclasses import replace

from textgen.generation.profile import CorpusProfile
from textgen.generation.verse.form_detection import detect_form
from textgen.generation.verse.forms import Form
from textgen.text.chunks import sample_excerpts
from textgen.text.tokenizers import NEWLINE

_STRUCTURE_SAMPLE_CHARACTERS = 200_000
_WORD_COUNT_SAMPLE_CHARACTERS = 2_000_000
_TARGET_EXCERPT_COUNT = 20
_MIN_SEPARATORS_TO_TRIM = 5


def learn_form(texts: list[str], profile: CorpusProfile, initial_form: Form | None) -> Form:
    """Return the form of a training text.

    Args:
        texts: Its documents.
        profile: Its profile.
        initial_form: The form of the model that is continued, whose words the result also has.
    """
    form = detect_form(
        _sample_text(texts, _STRUCTURE_SAMPLE_CHARACTERS),
        profile,
        _sample_text(texts, _WORD_COUNT_SAMPLE_CHARACTERS),
    )
    if initial_form is None or not form.word_counts:
        return form
    inherited_counts = dict.fromkeys(initial_form.word_counts, 1)
    return replace(form, word_counts=inherited_counts | form.word_counts)


def _sample_text(texts: list[str], max_characters: int) -> str:
    """Return about `max_characters` from across `texts`, in whole paragraphs or lines."""
    reduction_factor = math.ceil(sum(map(len, texts)) / max_characters)
    if reduction_factor == 1:
        return "".join(map(_terminate_line, texts))
    stride = min(reduction_factor, 1 + len(texts) // _TARGET_EXCERPT_COUNT)
    sampled_texts = texts[::stride]
    excerpts_per_text = max(1, _TARGET_EXCERPT_COUNT // len(sampled_texts))
    excerpt_count = min(len(sampled_texts) * excerpts_per_text, _TARGET_EXCERPT_COUNT)
    excerpts = (
        _trim_to_whole_lines(excerpt)
        for text in sampled_texts
        for excerpt in sample_excerpts(text, excerpts_per_text, max_characters // excerpt_count)
    )
    return "".join(excerpts)[:max_characters]


def _trim_to_whole_lines(excerpt: str) -> str:
    """Remove the partial paragraph, or else the partial line, from each end of `excerpt`."""
    for separator in (NEWLINE * 2, NEWLINE):
        if excerpt.count(separator) >= _MIN_SEPARATORS_TO_TRIM:
            start = excerpt.find(separator) + len(separator)
            end = excerpt.rfind(separator) + len(separator)
            return excerpt[start:end]
    return _terminate_line(excerpt)


def _terminate_line(text: str) -> str:
    return text if text.endswith(NEWLINE) else text + NEWLINE
