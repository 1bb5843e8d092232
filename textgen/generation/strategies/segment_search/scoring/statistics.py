"""The terms of the score that depend only on a word or a token, cached for a whole request."""

import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from functools import cache, partial
from random import Random

from textgen.generation.batch_ops import RecordCache
from textgen.generation.constraints.fsm import find_partial_word
from textgen.generation.context import GenerationContext
from textgen.generation.strategies.segment_search.history import Words
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.lexicon import Lexicon
from textgen.generation.verse.metre import MetreModel
from textgen.generation.verse.pronunciation import split_words

NO_WORD = 0  # the id of the empty string
OPENING_WORD_COUNT = 2
POOR_RHYME_PENALTY = 4  # its pronunciation is uncertain, or another rhyme group has its sound

# Replaces `FluencySettings.noise_scale`. A search would otherwise find the same few names.
_SHORT_ITEM_NOISE_SCALE = 8

# Diction.
_EXTRA_WORD_PENALTY = 2.5  # a word of the pretrained model only
_UNKNOWN_WORD_PENALTY = 8
# The bonus for a word that is more frequent in the training text than in the language.
_MIN_KEYNESS = 2
_MAX_EXCESS_KEYNESS = 3
_HEADING_PENALTY = 15
_HEADING_CHARACTERS = re.compile(r"\d|[^\W\d_]{2}")

# Repetition.
_MIN_COMMON_FREQUENCY = 1 / 300  # a word that is this frequent may be repeated
# In samples. Remembering all of them would exhaust the plausible openings and force others.
_OPENING_WINDOW = 3


def find_rhyme_words(lexicon: Lexicon, rhyme_words: Sequence[str]) -> list[str]:
    """Return the words of `lexicon` that rhyme with `rhyme_words`, if possible unambiguously."""
    words = lexicon.rhyme_index.find_rhymes(rhyme_words)
    return [word for word in words if lexicon.pronunciations[word].is_unambiguous] or words


def split_segment_words(text: str, token_table: TokenTable) -> Words:
    """Return the words of `text`, or its characters if `token_table`'s script has no spaces."""
    if token_table.profile.has_word_spaces:
        return tuple(split_words(text))
    return tuple(filter(str.isalnum, text))


class StringIds(dict[str, int]):
    """Assigns consecutive ids to strings, so that arrays can hold them. The empty string has id 0.

    Attributes:
        strings: The string of each id.
    """

    def __init__(self) -> None:
        super().__init__({"": NO_WORD})
        self.strings = [""]

    def __missing__(self, string: str) -> int:
        string_id = self[string] = len(self.strings)
        self.strings.append(string)
        return string_id


class WordStatistics:
    """The parts of the score that all segments of one request share.

    Args:
        context: The request.
        lexicon: The model's words.

    Attributes:
        ids: Of words, partial words and stress patterns.
        invents_words: Whether each sample is a new word, such as a name.
        opening_counts: How many of the most recent samples start with each short sequence of words.
        word_features: The terms of each word id.
        partial_word_features: Their estimates for each id of an unfinished word.
        word_stresses: The id of the stress pattern of each word id.
        noise: The random bonus of each word id.
        token_splits: The effect of a token on a partial word, by the ids of both.
        word_lists: The first word and the remainder, by the id of words joined with spaces.
    """

    def __init__(self, context: GenerationContext, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.token_table = context.token_table
        settings = context.resources.settings
        is_poem = context.config.requests_form or lexicon.form.is_poetry
        self.fluency = settings.poem_fluency if is_poem else settings.fluency
        self.ids = StringIds()
        self.invents_words = context.is_list_item and context.profile.has_short_items
        self.opening_counts: Counter[Words] = Counter()
        self._recent_openings = deque[Words](maxlen=_OPENING_WINDOW)
        prefix_ids = self.encode_words(split_segment_words(lexicon.prompt_prefix, self.token_table))
        self.prompt_prefix_trigrams = set(
            zip(prefix_ids, prefix_ids[1:], prefix_ids[2:], strict=False)
        )
        self.word_features = RecordCache(
            self._compute_word_features,
            unigram_bonus=float,
            diction_penalty=float,
            is_repeatable=bool,
        )
        self.partial_word_features = RecordCache(
            self._compute_partial_word_features,
            unigram_bonus=float,
            diction_penalty=float,
            normalized_id=int,  # in lower case
            is_likely_complete=bool,
        )
        self.word_stresses = RecordCache(self._find_word_stresses, stresses_id=int)
        self.noise = RecordCache(self._draw_noise, bonus=float)
        self.token_splits = RecordCache(
            self._split_token,
            complete_words_id=int,  # a key of `word_lists`
            partial_word_id=int,
            continues_word=bool,  # whether its probability counts towards the first complete word
            is_punctuation=bool,
            heading_penalty=float,
        )
        self.word_lists = RecordCache(self._split_first_word, word_id=int, remainder_id=int)
        self.get_metre_model = cache(self._build_metre_model)
        self.get_metre_scores = cache(self._build_metre_scores)
        self.get_rhyme_score = cache(self._compute_rhyme_score)
        self._rng = Random(int(context.rng.integers(2**63)))
        noise_scale = _SHORT_ITEM_NOISE_SCALE if self.invents_words else self.fluency.noise_scale
        self._noise_scale = noise_scale * context.config.temperature

    def encode_words(self, words: Iterable[str]) -> list[int]:
        """Return the id of each of `words`."""
        return list(map(self.ids.__getitem__, words))

    def decode_words(self, word_ids: Iterable[int]) -> Words:
        """Return the word of each of `word_ids`."""
        return tuple(map(self.ids.strings.__getitem__, word_ids))

    def reset_noise(self) -> None:
        """Draw a new random bonus for each word. It keeps the same segment from always winning."""
        self.noise.clear()

    def record_opening(self, words: Words) -> None:
        """Record that the generated part of a sample starts with `words`."""
        self._recent_openings.append(words[:OPENING_WORD_COUNT])
        self.opening_counts = Counter(
            opening[:length]
            for opening in self._recent_openings
            for length in range(1, len(opening) + 1)
        )

    def _draw_noise(self, word_id: int) -> tuple[float]:
        return (0 if word_id == NO_WORD else self._rng.gauss(sigma=self._noise_scale),)

    def _compute_word_features(self, word_id: int) -> tuple[float, float, bool]:
        word = self.ids.strings[word_id]
        lexicon = self.lexicon
        frequency = lexicon.frequencies.get(word, 0)
        is_extra = frequency > 0 and word not in lexicon.form.word_counts
        is_extra &= word not in lexicon.subject_words
        keyness = min(max(lexicon.compute_keyness(word) - _MIN_KEYNESS, 0), _MAX_EXCESS_KEYNESS)
        penalty = _EXTRA_WORD_PENALTY * is_extra - self.fluency.keyness_weight * keyness
        return *self._score_frequency(frequency, penalty), frequency >= _MIN_COMMON_FREQUENCY

    def _compute_partial_word_features(self, word_id: int) -> tuple[float, float, int, bool]:
        word = self.ids.strings[word_id].lower().replace("’", "'")
        frequency = self.lexicon.sum_prefix_frequencies(word)
        is_char_level = self.token_table.profile.level == "char"
        is_likely_complete = not is_char_level and word in self.lexicon.frequencies
        return *self._score_frequency(frequency, 0), self.ids[word], is_likely_complete

    def _score_frequency(self, frequency: float, penalty: float) -> tuple[float, float]:
        """Return the unigram bonus for `frequency`, and `penalty` unless the word is unknown."""
        log_frequency = math.log(max(frequency, self.fluency.min_frequency))
        diction_penalty = penalty if frequency or self.invents_words else _UNKNOWN_WORD_PENALTY
        return -self.fluency.unigram_weight * log_frequency, diction_penalty

    def _find_word_stresses(self, word_id: int) -> tuple[int]:
        word = self.ids.strings[word_id]
        return (self.ids[word and self.lexicon.pronunciations.get_line_stresses(word)],)

    def _build_metre_model(self, metre: str | None, syllable_count: int) -> MetreModel:
        form = self.lexicon.form
        counts_by_length = form.stress_ngram_counts if metre == form.metre else {}
        return MetreModel(metre, counts_by_length.get(str(syllable_count), {}))

    def _build_metre_scores(self, model: MetreModel) -> RecordCache[tuple[int, int]]:
        """Return a cache of `model`, by the ids of a line's stresses and of the added ones."""
        return RecordCache(partial(self._append_stresses, model), score=float, stresses_id=int)

    def _append_stresses(self, model: MetreModel, key: tuple[int, int]) -> tuple[float, int]:
        previous, added = self.decode_words(key)
        return model.score_stresses(previous, added), self.ids[previous + added]

    def _split_token(self, key: tuple[int, int]) -> tuple[int, int, bool, bool, float]:
        partial_word_id, token_id = key
        table = self.token_table
        piece = table.token_texts[token_id]
        text = self.ids.strings[partial_word_id] + piece
        next_partial = "" if table.has_whole_word_tokens else find_partial_word(text)
        letters = next_partial or piece
        is_heading = _HEADING_CHARACTERS.search(letters) and letters == letters.upper()
        is_cased = letters != letters.lower() or letters.strip().isdigit()
        complete_words = split_segment_words(text.removesuffix(next_partial), table)
        is_punctuation = not table.has_letters[token_id] and piece != " " and not next_partial
        continues_word = next_partial == text or not (is_punctuation or next_partial)
        return (
            self.ids[" ".join(complete_words)],
            self.ids[next_partial],
            continues_word,
            is_punctuation,
            _HEADING_PENALTY if is_heading and is_cased else 0,
        )

    def _split_first_word(self, words_id: int) -> tuple[int, int]:
        word, _, remainder = self.ids.strings[words_id].partition(" ")
        return self.ids[word], self.ids[remainder]

    def _compute_rhyme_score(self, word: str, later_rhyme_count: int) -> float:
        """Score whether `later_rhyme_count` lines can rhyme with `word`."""
        lexicon = self.lexicon
        rhyme_words = find_rhyme_words(lexicon, [word])
        distinct_rhymes = {lexicon.pronunciations[word].rhymes[0] for word in rhyme_words}
        if len(distinct_rhymes) < later_rhyme_count:
            return -math.inf
        return -POOR_RHYME_PENALTY * (not lexicon.pronunciations[word].is_unambiguous)
