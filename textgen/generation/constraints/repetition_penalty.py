"""Lowering the scores of recently used words."""

from typing import NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow, get_row_indices, get_row_offsets
from textgen.generation.constraints.base import ConstraintStatus, ScoreProcessor
from textgen.generation.constraints.bloom_filter import hash_letters
from textgen.generation.token_table import EncodedText, TokenTable

_WINDOW_WORDS = 24
_MIN_WORD_LETTERS = 4  # shorter words are mostly function words, which have to recur
_MAX_EXEMPT_TOKENS = 40
_VOCABULARY_PER_EXEMPT_TOKEN = 20


class RepetitionState(NamedTuple):
    """The current word and the recent words of each hypothesis.

    A word's key token is the one with which it reaches `_MIN_WORD_LETTERS` letters. The last two
    fields are ring buffers of shape (batch_size, _WINDOW_WORDS + 1). Their last column takes the
    writes for all other tokens, which avoids a branch per row.
    """

    at_word_boundary: PerRow
    letter_count: PerRow  # of the current word
    word_hash: PerRow  # of the current word
    recorded_count: PerRow  # of words
    key_token_ids: np.ndarray
    prefix_hashes: np.ndarray  # of the letters before each key token


class RepetitionPenaltyProcessor(ScoreProcessor[RepetitionState]):
    """Divides the score of a token that would repeat a recent word.

    Args:
        token_table: The model's tokens.
        penalty: The divisor, which applies once per recent occurrence of the word.
    """

    def __init__(self, token_table: TokenTable, penalty: float) -> None:
        self._token_table = token_table
        self._multiplier = np.float32(1 / penalty)
        self._token_hashes = hash_letters(token_table).total
        self._continues_word = ~token_table.starts_word
        self._letter_counts = token_table.letters.lengths
        if token_table.has_whole_word_tokens:
            # Exempt words by frequency instead of length. Ids are in descending order of frequency.
            vocab_size = token_table.vocab_size
            last_exempt_id = min(_MAX_EXEMPT_TOKENS, vocab_size // _VOCABULARY_PER_EXEMPT_TOKEN)
            is_rare = np.arange(vocab_size) > last_exempt_id
            self._letter_counts = _MIN_WORD_LETTERS * (token_table.has_letters & is_rare)

    def create_state(self, prompt: EncodedText) -> RepetitionState:
        return RepetitionState(
            at_word_boundary=np.int64(1),
            letter_count=np.int64(0),
            word_hash=np.uint64(0),
            recorded_count=np.int64(0),
            key_token_ids=np.zeros((1, _WINDOW_WORDS + 1), np.int64),
            prefix_hashes=np.zeros((1, _WINDOW_WORDS + 1), np.uint64),
        )

    def process_scores(self, state: RepetitionState, scores: np.ndarray) -> RepetitionState:
        token_ids = state.key_token_ids
        if not self._token_table.has_whole_word_tokens:
            current_prefix = np.atleast_1d(state.word_hash * (state.at_word_boundary == 0))[:, None]
            would_repeat = (state.prefix_hashes == current_prefix) | (state.prefix_hashes == 0)
            token_ids = token_ids * would_repeat  # the others become id 0, which is never selected
        flat_indices = token_ids[:, :-1]
        if len(scores) > 1:
            flat_indices = flat_indices + get_row_offsets(scores)
        np.multiply.at(scores.ravel(), flat_indices.ravel(), self._multiplier)
        return state

    def advance_state(
        self, state: RepetitionState, token_ids: PerRow
    ) -> tuple[RepetitionState, PerRow]:
        continues_word = self._continues_word[state.at_word_boundary, token_ids]
        prefix_length = state.letter_count * continues_word
        prefix_hash = state.word_hash * continues_word
        letter_count = prefix_length + self._letter_counts[token_ids]
        is_key_token = (prefix_length < _MIN_WORD_LETTERS) & (letter_count >= _MIN_WORD_LETTERS)

        rows = get_row_indices(token_ids)
        columns = (state.recorded_count % _WINDOW_WORDS + 1) * is_key_token - 1  # -1 if not a key
        key_token_ids = state.key_token_ids.copy()
        key_token_ids[rows, columns] = token_ids
        prefix_hashes = state.prefix_hashes
        if not self._token_table.has_whole_word_tokens:  # otherwise no key token has a prefix
            prefix_hashes = prefix_hashes.copy()
            prefix_hashes[rows, columns] = prefix_hash

        at_word_boundary = self._token_table.ends_word[token_ids]
        word_hash = prefix_hash + self._token_hashes[token_ids]
        recorded_count = state.recorded_count + is_key_token
        next_state = RepetitionState(
            at_word_boundary, letter_count, word_hash, recorded_count, key_token_ids, prefix_hashes
        )
        return next_state, ConstraintStatus.OK
