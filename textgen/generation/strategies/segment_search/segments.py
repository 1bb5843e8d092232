"""Descriptions of a segment, which is a line, clause, sentence or list item."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from textgen.generation.verse.forms import SyllableRange

SYLLABLES_PER_WORD = 1.25

type SegmentKind = Literal["line", "clause", "sentence", "item"]


class RhymeGroup(NamedTuple):
    """Identifies the lines that rhyme with one another."""

    repetition: int  # of the rhyme scheme
    letter: str


@dataclass(frozen=True, kw_only=True)
class SegmentSpec:
    """What the form requires of one segment.

    Attributes:
        kind: The kind of segment.
        prefix: Text that is inserted before it, such as a blank line or a speaker's name.
        word_count: Its preferred number of words, if it has no `syllable_range`.
        syllable_range: Its allowed number of syllables.
        metre: Its preferred metre.
        rhyme_group: The lines with which it rhymes.
        later_rhyme_count: The number of later lines in `rhyme_group`.
        first_letter: The letter with which it starts, in an acrostic.
        must_end_sentence: Whether it ends with sentence-final punctuation.
        end_token_id: If a suffix resumes its line or sentence, the suffix's first token. That token
            ends it, and is not part of the sample.
        separator: The white space between it and a suffix that does not start with any.
        can_end_sample: Whether a sample that ends with it has only complete poems or stanzas.
        is_in_prompt: Whether the prompt already contains it.
    """

    kind: SegmentKind
    prefix: str = ""
    word_count: int | None = None
    syllable_range: SyllableRange | None = None
    metre: str | None = None
    rhyme_group: RhymeGroup | None = None
    later_rhyme_count: int = 0
    first_letter: str | None = None
    must_end_sentence: bool = False
    end_token_id: int | None = None
    separator: str = ""
    can_end_sample: bool = True
    is_in_prompt: bool = False
    rhyme_words: tuple[str, ...] = ()
    following_text: str = ""


def split_last_stanza(text: str, kind: SegmentKind) -> list[str]:
    """Return the lines of `text`'s last stanza, or its clauses if `kind` is "clause".

    The last element is the unfinished one, which may be empty.
    """
    if kind == "clause":
        return re.split(r"\W", text.rpartition("\n")[2])
    return text.rpartition("\n\n")[2].lstrip("\n").split("\n")


def sample_decile(deciles: Sequence[int], rng: np.random.Generator) -> int | None:
    """Draw one of `deciles` with `rng`, or return None if there are none."""
    return int(rng.choice(deciles)) if deciles else None
