"""What the earlier segments of a sample mean for the next one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from textgen.generation.strategies.segment_search.segments import RhymeGroup, SegmentSpec

_RECENT_SEGMENT_COUNT = 24

type Words = tuple[str, ...]


@dataclass(frozen=True)
class SegmentHistory:
    """The words of one sample's segments so far.

    Attributes:
        segment_words: The words of each recent segment, including those in the prompt.
        rhyme_words: The last words of the lines of each rhyme group.
    """

    segment_words: tuple[Words, ...] = ()
    rhyme_words: Mapping[RhymeGroup, Words] = field(default_factory=dict)

    def add_words(self, words: Words) -> SegmentHistory:
        """Return a copy with one more segment, which consists of `words`, unless it is empty."""
        if not words:
            return self
        return replace(self, segment_words=(*self.segment_words, words)[-_RECENT_SEGMENT_COUNT:])

    def add_rhyme_word(self, spec: SegmentSpec, words: Words) -> SegmentHistory:
        """Return a copy with the last of `words` in the rhyme group of `spec`, if both exist."""
        if not (spec.rhyme_group and words):
            return self
        group_words = (*self.rhyme_words.get(spec.rhyme_group, ()), words[-1])
        return replace(self, rhyme_words={**self.rhyme_words, spec.rhyme_group: group_words})

    def get_rhyme_words(self, spec: SegmentSpec) -> Words:
        """Return the words with which the segment planned as `spec` must rhyme."""
        if not spec.rhyme_group:
            return ()
        return (*spec.rhyme_words, *self.rhyme_words.get(spec.rhyme_group, ()))

    def starts_rhyme(self, spec: SegmentSpec) -> bool:
        """Return whether `spec` is the first line of a rhyme group that has later lines."""
        return bool(spec.rhyme_group and spec.later_rhyme_count and not self.get_rhyme_words(spec))
