"""The form of a text, as learned from the training text or as requested by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

MAX_SPEAKERS = 100
_STANZA_NAMES = {2: "couplets", 3: "tercets", 4: "quatrains", 6: "sestets", 14: "sonnets"}


class SyllableRange(NamedTuple):
    """Inclusive bounds on the number of syllables in a line."""

    minimum: int
    maximum: int

    @property
    def midpoint(self) -> float:
        """The mean of the bounds."""
        return (self.minimum + self.maximum) / 2


@dataclass(frozen=True)
class Stanza:
    """A kind of stanza in the training text.

    Attributes:
        syllable_counts: The count for each line. It is empty if the counts are irregular.
        rhyme_scheme: A letter for each line. Lines with the same letter rhyme.
        fraction: The fraction of the text's stanzas that are of this kind.
    """

    syllable_counts: Sequence[int]
    rhyme_scheme: str
    fraction: float = 1.0

    @property
    def has_rhyme(self) -> bool:
        """Whether any two lines rhyme."""
        return len(set(self.rhyme_scheme)) < len(self.rhyme_scheme)

    def __str__(self) -> str:
        line_count = len(self.rhyme_scheme)
        description = _STANZA_NAMES.get(line_count, f"stanzas of {line_count} lines")
        if self.syllable_counts:
            *leading_counts, last_count = map(str, _find_repeating_unit(list(self.syllable_counts)))
            if leading_counts:
                description += f" of {', '.join(leading_counts)} and {last_count} syllables"
            else:
                description += f" of {last_count} syllables"
        if self.has_rhyme:
            description += f", rhyming {self.rhyme_scheme}"
        return description


@dataclass(frozen=True, kw_only=True)
class Form:
    """The structure of a training text.

    A segment is a line, clause, sentence or list item. A block is a stanza, speech or paragraph.

    Attributes:
        kind: "verse" (lines), "clauses" (verse whose lines end in punctuation instead of line
            breaks), "prose" (sentences), "list" (items) or "free" (no usable structure).
        stanzas: The kinds of stanza, if the text has a regular metre or rhyme.
        has_stanza_breaks: Whether blank lines separate the stanzas.
        metre: "iambic" or "trochaic", if the stresses are regular.
        stress_ngram_counts: The counts of a `MetreModel`, for each syllable count of `stanzas`.
            A key is that count in decimal.
        blocks_end_sentences: Whether a block usually ends at the end of a sentence.
        segment_word_deciles: The deciles of the number of words in a segment.
        block_size_deciles: The deciles of the number of segments in a block.
        block_separator: The text between blocks.
        speaker_fractions: For dialogue, each speaker's fraction of the speeches. A key is the
            name with the punctuation and the white space character that follow it.
        first_word_fractions: The fraction of segments that start with each common first word.
        quoted_fraction: The fraction of sentences that contain a quotation.
        uses_single_quotes: Whether quotations are enclosed in `'`.
        is_english: Whether the pronunciation dictionary covers the text.
        word_counts: How often each word occurs.
        last_word_counts: How often each word ends a segment.
    """

    kind: str
    stanzas: Sequence[Stanza] = ()
    has_stanza_breaks: bool = False
    metre: str | None = None
    stress_ngram_counts: dict[str, dict[str, int]] = field(default_factory=dict)
    blocks_end_sentences: bool = False
    segment_word_deciles: Sequence[int] = ()
    block_size_deciles: Sequence[int] = ()
    block_separator: str = "\n\n"
    speaker_fractions: dict[str, float] = field(default_factory=dict)
    first_word_fractions: dict[str, float] = field(default_factory=dict)
    quoted_fraction: float = 0.0
    uses_single_quotes: bool = False
    is_english: bool = True
    word_counts: dict[str, int] = field(default_factory=dict)
    last_word_counts: dict[str, int] = field(default_factory=dict)

    @property
    def is_poetry(self) -> bool:
        """Whether the text has stanzas and is not dialogue."""
        return bool(self.stanzas) and not self.speaker_fractions

    @property
    def median_segment_words(self) -> int | None:
        """The median number of words in a segment, if it was measured."""
        deciles = self.segment_word_deciles
        return deciles[len(deciles) // 2] if deciles else None

    def drop_singletons(self) -> Form:
        """Return a copy for export, without the words and last words that occur only once."""
        word_counts = _drop_singletons(self.word_counts)
        first_word_fractions = {
            word: fraction
            for word, fraction in self.first_word_fractions.items()
            if word in word_counts
        }
        return replace(
            self,
            word_counts=word_counts,
            last_word_counts=_drop_singletons(self.last_word_counts),
            first_word_fractions=first_word_fractions,
        )

    def __str__(self) -> str:
        if self.kind == "clauses":
            lengths = sorted({stanza.syllable_counts[0] for stanza in self.stanzas})
            return f"verse: clauses of {' or '.join(map(str, lengths))} characters"
        description = self._describe_segments()
        if self.metre:
            description += f", {self.metre}"
        if speaker_count := len(self.speaker_fractions):
            count_text = "many" if speaker_count == MAX_SPEAKERS else str(speaker_count)
            description = f"dialogue among {count_text} speakers, in {description}"
        return description

    def _describe_segments(self) -> str:
        word_count = self.median_segment_words or 0
        if self.kind == "prose":
            return f"prose: sentences of about {word_count} words"
        if self.kind == "list":
            return "a list"
        if self.kind != "verse":
            return "none that is regular"
        if not self.stanzas:
            return f"lines of about {word_count} words, with no regular metre or rhyme"
        stanza = self.stanzas[0]
        if self.has_stanza_breaks:
            return f"verse: {stanza}"
        if stanza.has_rhyme:
            return f"verse: {stanza}, with no breaks"
        return f"verse: unrhymed lines of {stanza.syllable_counts[0]} syllables"


@dataclass(frozen=True)
class PoemPattern:
    """The structure of a poem to generate.

    Attributes:
        rhyme_schemes: The scheme of each stanza. A letter applies across all the stanzas.
        syllable_counts: The counts for successive lines, repeated cyclically. It may be empty.
        syllable_tolerance: The number of syllables by which a line may differ from its count.
        metre: The name of a metre that `MetreModel` knows, or None.
        repeat_count: How many times the stanzas occur. With 0, they fill the default length.
    """

    rhyme_schemes: Sequence[str]
    syllable_counts: Sequence[int] = ()
    syllable_tolerance: int = 0
    metre: str | None = None
    repeat_count: int = 0

    @property
    def full_scheme(self) -> str:
        """The rhyme letter of each line of one repetition."""
        return "".join(self.rhyme_schemes)

    def get_syllable_range(self, line_index: int) -> SyllableRange | None:
        """Return the syllable counts allowed at `line_index`, or None if any count is."""
        if not self.syllable_counts:
            return None
        count = self.syllable_counts[line_index % len(self.syllable_counts)]
        tolerance = self.syllable_tolerance
        return SyllableRange(max(1, count - tolerance), count + tolerance)


NAMED_FORMS = {
    "ballad": PoemPattern(["ABCB"], [8, 6], metre="iambic", repeat_count=3),
    "sonnet": PoemPattern(["ABAB", "CDCD", "EFEF", "GG"], [10], metre="iambic", repeat_count=1),
    "haiku": PoemPattern(["ABC"], [5, 7, 5], repeat_count=1),
    "limerick": PoemPattern(["AABBA"], [8, 8, 5, 5, 8], metre="anapaestic", repeat_count=1),
    "couplets": PoemPattern(["AA"], [10], metre="iambic", repeat_count=4),
}


def _find_repeating_unit(counts: list[int]) -> list[int]:
    """Return the shortest list that gives `counts` when it is repeated."""
    for period in range(1, len(counts)):
        if counts == counts[:period] * (len(counts) // period):
            return counts[:period]
    return counts


def _drop_singletons(counts: dict[str, int]) -> dict[str, int]:
    return {word: count for word, count in counts.items() if count > 1}
