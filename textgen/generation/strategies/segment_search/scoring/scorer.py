"""Scoring all the prefixes of a search step at once, as arrays with one row per prefix."""

import math
from collections.abc import Container, Iterable
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from textgen.generation.constraints.fsm import find_partial_word
from textgen.generation.strategies.segment_search.history import SegmentHistory, Words
from textgen.generation.strategies.segment_search.scoring.statistics import (
    NO_WORD,
    OPENING_WORD_COUNT,
    POOR_RHYME_PENALTY,
    WordStatistics,
    split_segment_words,
)
from textgen.generation.strategies.segment_search.segments import SegmentSpec
from textgen.generation.verse.metre import LINE_END
from textgen.text.vocabulary import NEWLINE_ID

# A finished segment's fluency is scaled to this many words, so that lengths are comparable.
_REFERENCE_WORD_COUNT = 8

_PUNCTUATION_FREQUENCY = 0.05

_METRE_WEIGHT = 2.0

_SUBJECT_BONUS = 5  # once, for a new word of the subject, if the previous segment has none

# Repetition.
_REPEATED_WORD_PENALTY = 3
_REPEATED_WORD_WINDOW = 20  # words of the earlier segments
_REPEATED_COMMON_WORD_PENALTY = 1  # within one line of verse
_REPEATED_BIGRAM_PENALTY = 2.5
_PROMPT_PREFIX_TRIGRAM_PENALTY = 4
_REPEATED_FIRST_WORD_PENALTY = 4
_REPEATED_LAST_WORD_PENALTY = 6
_FIRST_WORD_WINDOW = 4  # segments
_REUSED_OPENING_PENALTY = 12  # times the logarithm of one more than the earlier samples' uses

_ENDING_WEIGHT = 2.5
_LENGTH_WEIGHT = 12  # of the squared log ratio

# The padding of `WordScores.word_ids`. Indices -1 and -2 must give `NO_WORD` after a word is added.
_PADDING_COLUMNS = 3


class WordScores(NamedTuple):
    """The complete words of each prefix, and the sums of their terms."""

    word_ids: np.ndarray  # (prefix_count, capacity), padded with `NO_WORD`
    word_count: np.ndarray
    stresses_id: np.ndarray
    fluency: np.ndarray
    other_terms: np.ndarray


class PrefixScores(NamedTuple):
    """The scores of some prefixes of a segment. Each array has one row per prefix.

    Attributes:
        complete: The words before the partial word.
        priority: The score by which prefixes of equal length are compared.
        partial_word_id: The letters of a word that a later token can extend.
        word_log_probability: The log-probability of the tokens of the partial word.
        ending_log_probability: The log-probability of the token after the last word, or else 0.
    """

    complete: WordScores
    priority: np.ndarray
    partial_word_id: np.ndarray
    word_log_probability: np.ndarray
    ending_log_probability: np.ndarray

    def select_rows(self, rows: np.ndarray) -> PrefixScores:
        """Return a copy of `rows`. An index may be repeated."""
        complete = WordScores._make([array.take(rows, 0) for array in self.complete])
        return PrefixScores(complete, *[array.take(rows) for array in self[1:]])


class SegmentScorer:
    """Scores the prefixes of one segment.

    Args:
        statistics: What the request's segments share.
        spec: The plan for the segment.
        history: The earlier segments.
        start_text: The part of the segment that is in the prompt.
        is_opening: Whether it is the first generated segment of its sample.
    """

    def __init__(
        self,
        statistics: WordStatistics,
        spec: SegmentSpec,
        history: SegmentHistory,
        start_text: str,
        is_opening: bool,
    ) -> None:
        self._statistics = statistics
        self._fluency = statistics.fluency
        self._spec = spec
        self._history = history
        self._lexicon = statistics.lexicon
        self._is_line = spec.kind == "line"
        self._opening_counts = statistics.opening_counts if is_opening else None
        earlier_ids = statistics.encode_words(chain.from_iterable(history.segment_words))
        self._recent_ids = set(earlier_ids[-_REPEATED_WORD_WINDOW:])
        self._earlier_bigrams = set(pairwise(earlier_ids))
        subject_words = self._lexicon.subject_words
        is_off_subject = subject_words.isdisjoint(chain(*history.segment_words[-1:]))
        subject_ids = statistics.encode_words(subject_words if is_off_subject else ())
        self._rewarded_ids = list(set(subject_ids).difference(earlier_ids))
        self._first_words = [words[0] for words in history.segment_words[-_FIRST_WORD_WINDOW:]]
        self._last_words = {words[-1] for words in history.segment_words}
        self._starts_rhyme = history.starts_rhyme(spec)
        rhyme_groups = history.rhyme_words.values()
        self._used_endings = {self._get_rhyme_ending(words[0]) for words in rhyme_groups}
        self._metre = None
        if spec.syllable_range and self._lexicon.form.is_english:
            syllable_count = round(spec.syllable_range.midpoint)
            self._metre = statistics.get_metre_model(spec.metre, syllable_count)

        table = statistics.token_table
        partial_word = "" if table.has_whole_word_tokens else find_partial_word(start_text)
        words = split_segment_words(start_text.removesuffix(partial_word), table)
        stresses = "".join(map(self._lexicon.pronunciations.get_line_stresses, words))
        self._prompt_word_count = len(words) + bool(partial_word)
        zeros = np.zeros(1)
        complete = WordScores(
            word_ids=np.array([statistics.encode_words(words)], np.int64),
            word_count=np.array([len(words)]),
            stresses_id=np.array([statistics.ids[stresses]]),
            fluency=zeros,
            other_terms=zeros,
        )
        partial_word_id = np.array([statistics.ids[partial_word]])
        self.initial_scores = PrefixScores(complete, zeros, partial_word_id, zeros, zeros)

    def add_tokens(
        self, scores: PrefixScores, token_ids: np.ndarray, log_probabilities: np.ndarray
    ) -> PrefixScores:
        """Return `scores` after each row's token of `token_ids`, which have `log_probabilities`."""
        statistics = self._statistics
        splits = statistics.token_splits.look_up(_zip_columns(scores.partial_word_id, token_ids))
        continues_word = splits["continues_word"]
        is_punctuation = splits["is_punctuation"]
        word_log_probability = scores.word_log_probability + log_probabilities * continues_word
        complete = scores.complete
        remainder_ids = splits["complete_words_id"]
        while np.count_nonzero(remainder_ids):  # few tokens complete more than one word
            word_lists = statistics.word_lists.look_up(remainder_ids.tolist())
            complete = self._add_words(complete, word_lists["word_id"], word_log_probability)
            word_log_probability *= remainder_ids == NO_WORD
            remainder_ids = word_lists["remainder_id"]
        word_log_probability += log_probabilities * ~(continues_word | is_punctuation)

        earlier_ending = scores.ending_log_probability
        ending = np.where(earlier_ending, earlier_ending, log_probabilities) * is_punctuation
        unigram_bonus = -self._fluency.unigram_weight * math.log(_PUNCTUATION_FREQUENCY)
        gain = self._fluency.shape_gain(log_probabilities + unigram_bonus)
        # Only a loss counts, since a gain would reward lines full of commas.
        loss = np.minimum(gain, 0) * (is_punctuation & (token_ids != NEWLINE_ID))
        complete = complete._replace(
            fluency=complete.fluency + loss,
            other_terms=complete.other_terms - splits["heading_penalty"] * self._is_line,
        )

        partial_word_id = splits["partial_word_id"]
        priority = self._estimate_priority(complete, partial_word_id, word_log_probability)
        return PrefixScores(complete, priority, partial_word_id, word_log_probability, ending)

    def get_words(self, scores: PrefixScores, row: int) -> Words:
        """Return the complete words of `row` of `scores`."""
        return self._decode_row(scores.complete, row)

    def identify_openings(self, scores: PrefixScores) -> np.ndarray:
        """Return a number for each row of `scores`, which identifies its first generated word."""
        column = self._prompt_word_count
        first_ids = scores.complete.word_ids[:, column : column + 1].sum(1)  # it may not exist
        return np.where(first_ids, first_ids, -scores.partial_word_id)

    def score_segment(self, scores: PrefixScores, row: int) -> float:
        """Return the final score of the segment at `row` of `scores`. -inf rejects it."""
        complete = scores.complete
        word_count = complete.word_count.item(row)
        if not word_count:
            return -math.inf
        strings = self._statistics.ids.strings
        unit_count = max(0, word_count - self._prompt_word_count) + 1  # with the ending
        total: float = complete.other_terms.item(row)
        total += complete.fluency.item(row) * _REFERENCE_WORD_COUNT / unit_count
        total += _ENDING_WEIGHT * scores.ending_log_probability.item(row)
        if self._metre:
            stresses = strings[complete.stresses_id.item(row)]
            total += _METRE_WEIGHT * self._metre.score_stresses(stresses, LINE_END)
        if self._spec.word_count:
            total -= _LENGTH_WEIGHT * math.log(word_count / self._spec.word_count) ** 2
        last_word = strings[complete.word_ids.item(row, word_count - 1)]
        if last_word in self._last_words:
            total -= _REPEATED_LAST_WORD_PENALTY
        if self._starts_rhyme:
            total += self._score_first_rhyme(last_word)
        return total

    def _estimate_priority(
        self, complete: WordScores, partial_word_ids: np.ndarray, log_probabilities: np.ndarray
    ) -> np.ndarray:
        if not np.count_nonzero(partial_word_ids):
            return complete.fluency + complete.other_terms
        statistics = self._statistics
        features = statistics.partial_word_features.look_up(partial_word_ids.tolist())
        word_ids = features["normalized_id"]
        is_likely_complete = features["is_likely_complete"]
        if np.count_nonzero(is_likely_complete):
            complete = self._add_words(complete, word_ids * is_likely_complete, log_probabilities)
        is_open = (word_ids != NO_WORD) & ~is_likely_complete
        gain = self._fluency.shape_gain(log_probabilities + features["unigram_bonus"])
        if statistics.invents_words:
            gain += statistics.noise.look_up(word_ids.tolist())["bonus"]
        total = complete.fluency + complete.other_terms
        return np.where(is_open, total + gain - features["diction_penalty"], total)

    def _add_words(
        self, scores: WordScores, word_ids: np.ndarray, log_probabilities: np.ndarray
    ) -> WordScores:
        """Return `scores` after each row's word of `word_ids`. `NO_WORD` leaves a row unchanged."""
        statistics = self._statistics
        is_word = word_ids != NO_WORD
        id_list = word_ids.tolist()
        row_count, old_capacity = scores.word_ids.shape
        capacity = max(old_capacity, scores.word_count.max() + _PADDING_COLUMNS)
        all_word_ids = np.zeros((row_count, capacity), np.int64)
        all_word_ids[:, :old_capacity] = scores.word_ids
        scores = scores._replace(word_ids=all_word_ids)

        features = statistics.word_features.look_up(id_list)
        gain = self._fluency.shape_gain(log_probabilities + features["unigram_bonus"])
        fluency = scores.fluency + gain * is_word + statistics.noise.look_up(id_list)["bonus"]
        other_terms = scores.other_terms - features["diction_penalty"] * is_word
        if self._rewarded_ids:
            is_first = ~np.isin(all_word_ids, self._rewarded_ids).any(1)
            other_terms += _SUBJECT_BONUS * (is_first & np.isin(word_ids, self._rewarded_ids))
        penalties = self._compute_repetition_penalties(scores, word_ids, features["is_repeatable"])
        other_terms -= penalties * is_word
        stresses_id = scores.stresses_id
        if self._metre:
            added_ids = statistics.word_stresses.look_up(id_list)["stresses_id"]
            metre_scores = statistics.get_metre_scores(self._metre)
            metre = metre_scores.look_up(_zip_columns(stresses_id, added_ids))
            other_terms += _METRE_WEIGHT * metre["score"]
            stresses_id = metre["stresses_id"]

        all_word_ids[np.arange(row_count), scores.word_count] = word_ids
        word_count = scores.word_count + is_word
        return WordScores(all_word_ids, word_count, stresses_id, fluency, other_terms)

    def _compute_repetition_penalties(
        self, scores: WordScores, word_ids: np.ndarray, is_repeatable: np.ndarray
    ) -> np.ndarray:
        """Return the penalty for each of `word_ids`, after the words of its row of `scores`."""
        rows = np.arange(len(word_ids))
        last_ids = scores.word_ids[rows, scores.word_count - 1]
        is_same_word = scores.word_ids == word_ids[:, None]
        is_in_segment = is_same_word.any(1)
        is_recent = is_in_segment | _mark_members(word_ids.tolist(), self._recent_ids)
        common_penalties = is_in_segment * float(_REPEATED_COMMON_WORD_PENALTY * self._is_line)
        penalties = np.where(is_recent & ~is_repeatable, _REPEATED_WORD_PENALTY, common_penalties)

        opening_length = self._prompt_word_count + OPENING_WORD_COUNT if self._opening_counts else 1
        is_opening = (scores.word_count < opening_length) & (word_ids != NO_WORD)
        for row in is_opening.nonzero()[0].tolist():
            word = self._statistics.ids.strings[word_ids.item(row)]
            penalties[row] += self._compute_opening_penalty(self._decode_row(scores, row), word)

        follows_last_word = scores.word_ids[:, :-1] == last_ids[:, None]
        repeats_bigram = (is_same_word[:, 1:] & follows_last_word).any(1)
        repeats_bigram |= _mark_members(_zip_columns(last_ids, word_ids), self._earlier_bigrams)
        penalties += _REPEATED_BIGRAM_PENALTY * repeats_bigram
        if prefix_trigrams := self._statistics.prompt_prefix_trigrams:
            older_ids = scores.word_ids[rows, scores.word_count - 2]
            trigrams = _zip_columns(older_ids, last_ids, word_ids)
            penalties += _PROMPT_PREFIX_TRIGRAM_PENALTY * _mark_members(trigrams, prefix_trigrams)
        return penalties

    def _compute_opening_penalty(self, words: Words, word: str) -> float:
        """Return the penalty for `word`, after the segment's first few `words`."""
        penalty = 0.0
        if self._opening_counts:
            opening = (*words, word)[self._prompt_word_count :]
            penalty += _REUSED_OPENING_PENALTY * math.log1p(self._opening_counts[opening])
        if not words:
            # A first word is free until it is used more often than in the training text.
            fraction = self._lexicon.form.first_word_fractions.get(word, 0)
            excess_count = self._first_words.count(word) - fraction * len(self._first_words)
            penalty += _REPEATED_FIRST_WORD_PENALTY * max(0, excess_count)
        return penalty

    def _decode_row(self, scores: WordScores, row: int) -> Words:
        word_ids = scores.word_ids[row, : scores.word_count.item(row)]
        return self._statistics.decode_words(word_ids.tolist())

    def _score_first_rhyme(self, word: str) -> float:
        is_reused = self._get_rhyme_ending(word) in self._used_endings
        rhyme_score = self._statistics.get_rhyme_score(word, self._spec.later_rhyme_count)
        return rhyme_score - POOR_RHYME_PENALTY * is_reused

    def _get_rhyme_ending(self, word: str) -> str:
        return self._lexicon.pronunciations[word].rhymes[0].ending


def _zip_columns(*columns: np.ndarray) -> Iterable[Any]:
    """Return a tuple of Python values for each row of `columns`."""
    return zip(*[column.tolist() for column in columns], strict=True)


def _mark_members[Item](items: Iterable[Item], members: Container[Item]) -> np.ndarray:
    """Return whether each of `items` is in `members`. `np.isin` is slower for small arrays."""
    return np.fromiter(map(members.__contains__, items), bool)
