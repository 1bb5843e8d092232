"""The words that a model can use in verse, with their frequencies and pronunciations."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate, islice

from textgen.generation.verse.forms import Form
from textgen.generation.verse.pronunciation import PronunciationDictionary
from textgen.generation.verse.rhymes import RhymeIndex

_MAX_EXTRA_WORDS = 10_000
# An extra word's frequency follows Zipf's law: this scale, over its rank plus this offset.
_ZIPF_SCALE = 0.06
_ZIPF_OFFSET = 100
_MAX_KEYWORD_FREQUENCY = 3e-5
_MIN_KEYWORD_LENGTH = 3
_LAST_CODE_POINT = "\U0010ffff"


class Lexicon:
    """A model's form, words and pronunciations. It is slow to build, so a model should cache it.

    Args:
        form: The form and the word counts of the training text.
        extra_words: Other words that the model knows and can rhyme with, most frequent first.
        prompt_prefix: Text that the model reads before every prompt, and therefore tends to repeat.

    Attributes:
        subject_words: The words that best indicate a request's subject, if it has one.
        frequencies: The relative frequency of each word of `form` and of each usable extra word.
    """

    def __init__(
        self, form: Form, extra_words: Sequence[str] = (), prompt_prefix: str = ""
    ) -> None:
        self.form = form
        self.prompt_prefix = prompt_prefix
        self.subject_words: frozenset[str] = frozenset()
        self.pronunciations = PronunciationDictionary((), form.is_english)
        total_count = sum(form.word_counts.values()) + 1
        self.frequencies = {word: count / total_count for word, count in form.word_counts.items()}
        self._general_frequencies: dict[str, float] = {}
        capitalized_words = {word.lower() for word in extra_words if word.istitle()}
        self._proper_nouns = capitalized_words.difference(extra_words)
        if extra_words and form.is_english:
            self.pronunciations.load_all_words()
            known_words = filter(self.pronunciations.has_entry, extra_words)
            ranked_words = enumerate(islice(known_words, _MAX_EXTRA_WORDS), _ZIPF_OFFSET)
            self._general_frequencies = {word: _ZIPF_SCALE / rank for rank, word in ranked_words}
            self.frequencies = self._general_frequencies | self.frequencies

    @cached_property
    def rhyme_index(self) -> RhymeIndex:
        """An index of all its words."""
        return RhymeIndex(self.frequencies, self.pronunciations)

    def with_words(self, words: Sequence[str]) -> Lexicon:
        """Return a copy in which each of `words` that this lexicon lacks is a rare extra word."""
        lexicon = copy(self)
        rare_words = dict.fromkeys(words, _ZIPF_SCALE / _MAX_EXTRA_WORDS)
        lexicon.frequencies = rare_words | self.frequencies
        lexicon.rhyme_index = self.rhyme_index  # slow to build
        vars(lexicon).pop("_prefix_index", None)
        return lexicon

    def with_subject_words(self, words: Sequence[str]) -> Lexicon:
        """Return a copy whose `subject_words` are `words`."""
        lexicon = self.with_words(words)
        lexicon.subject_words = frozenset(words)
        return lexicon

    def sum_prefix_frequencies(self, prefix: str) -> float:
        """Return the total frequency of the words that start with `prefix`."""
        words, cumulative_frequencies = self._prefix_index
        start = bisect_left(words, prefix)
        end = bisect_left(words, prefix + _LAST_CODE_POINT)
        return cumulative_frequencies[end] - cumulative_frequencies[start]

    def compute_keyness(self, word: str) -> float:
        """Return the log ratio of the frequency of `word` in the training text to its general one.

        It is 0 where either is unreliable: for common or short words, singletons and proper nouns.
        """
        general_frequency = self._general_frequencies.get(word, _ZIPF_SCALE / _MAX_EXTRA_WORDS)
        is_reliable = (
            self._general_frequencies
            and general_frequency < _MAX_KEYWORD_FREQUENCY
            and self.form.word_counts.get(word, 0) > 1
            and len(word) >= _MIN_KEYWORD_LENGTH
            and word.isalpha()
            and word not in self._proper_nouns
        )
        return math.log(self.frequencies[word] / general_frequency) if is_reliable else 0

    @cached_property
    def _prefix_index(self) -> tuple[list[str], list[float]]:
        words = sorted(self.frequencies)
        return words, list(accumulate(map(self.frequencies.__getitem__, words), initial=0.0))
