"""A limit on copying that is measured in words, whatever the token level."""

from typing import NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow
from textgen.generation.constraints.base import Constraint, ConstraintStatus
from textgen.generation.constraints.bloom_filter import (
    COPY_WORD_COUNT,
    HASH_MULTIPLIER,
    LINE_SHIFT,
    WORD_NGRAM_SHIFT,
    WORD_NGRAM_SIZE,
    NGramBloomFilter,
    get_bits,
    hash_letters,
    is_in_sorted,
)
from textgen.generation.token_table import EncodedText, TokenTable
from textgen.text.vocabulary import NEWLINE_ID

_MAX_PROMPT_WORDS = COPY_WORD_COUNT + 1
# `np.int64 * np.bool` takes 70 ns for scalars, where `np.bool * int` takes 2,200 ns.
_COPY_STATUS = np.int64(ConstraintStatus.REJECTED_AS_COPY)


class WordOverlapState(NamedTuple):
    """The word hashes of each hypothesis. Flags are 1 or 0, so that they can be multiplied."""

    at_word_boundary: PerRow
    word_hash: PerRow  # of the current word
    ngram_hash: PerRow  # of the previous three words
    line_hash: PerRow  # of the previous words of the current line
    line_has_word: PerRow
    known_ngram_count: PerRow  # consecutive word n-grams that are in the Bloom filter


class WordOverlapConstraint(Constraint[WordOverlapState]):
    """Forbids long spans of the training text, and its lines of five words or more.

    It rejects the first token of the word that would complete the copy.

    Args:
        token_table: The model's tokens.
        bloom_filter: The word n-grams and short lines of the training text.
        word_count: The length of a forbidden span, in words.
    """

    def __init__(
        self,
        token_table: TokenTable,
        bloom_filter: NGramBloomFilter,
        word_count: int = COPY_WORD_COUNT,
    ) -> None:
        self._max_known_ngrams = word_count - WORD_NGRAM_SIZE
        self._token_table = token_table
        self._word_bits = bloom_filter.word_bits
        self._line_hashes = bloom_filter.short_line_hashes
        self._letter_hashes = hash_letters(token_table)
        self._continues_line = (np.arange(token_table.vocab_size) != NEWLINE_ID).astype(np.uint64)
        self._starts_word = token_table.starts_word.astype(np.uint64)

    def create_state(self, prompt: EncodedText) -> WordOverlapState:
        zero = np.uint64(0)
        state = WordOverlapState(
            at_word_boundary=np.int64(1),
            word_hash=zero,
            ngram_hash=zero,
            line_hash=zero,
            line_has_word=zero,
            known_ngram_count=zero,
        )
        word_starts = np.flatnonzero(self._token_table.mark_word_starts(prompt.token_ids))
        recent_starts = word_starts[-_MAX_PROMPT_WORDS:]
        start = recent_starts[0] if len(recent_starts) else 0
        for token_id in prompt.token_ids[start:]:
            state, _ = self.advance_state(state, token_id)
        return state

    def advance_state(
        self, state: WordOverlapState, token_ids: PerRow
    ) -> tuple[WordOverlapState, PerRow]:
        starts_word = self._starts_word[state.at_word_boundary, token_ids]
        continues_line = self._continues_line[token_ids]
        initial_hash = self._letter_hashes.initial[token_ids]
        completed_word_hash = state.word_hash * starts_word

        line_hash = state.line_hash << (LINE_SHIFT * starts_word)
        line_hash = (line_hash + completed_word_hash * state.line_has_word) * continues_line
        is_copy = np.False_
        if len(self._line_hashes):
            is_copy = is_in_sorted(self._line_hashes, line_hash + initial_hash)

        ngram_hash = state.ngram_hash
        known_count = state.known_ngram_count
        if len(self._word_bits):
            ngram_hash = (ngram_hash << (WORD_NGRAM_SHIFT * starts_word)) + completed_word_hash
            is_known = get_bits(self._word_bits, (ngram_hash + initial_hash) * HASH_MULTIPLIER)
            # A token that starts a word increments or resets the count. Others leave it unchanged.
            known_count = (known_count + starts_word) * (is_known | (starts_word ^ 1))
            is_copy = is_copy | (known_count > self._max_known_ngrams)

        at_word_boundary = self._token_table.ends_word[token_ids]
        word_hash = state.word_hash - completed_word_hash + self._letter_hashes.total[token_ids]
        line_has_word = (state.line_has_word | starts_word) * continues_line
        next_state = WordOverlapState(
            at_word_boundary, word_hash, ngram_hash, line_hash, line_has_word, known_count
        )
        return next_state, _COPY_STATUS * (is_copy & (starts_word > 0))
