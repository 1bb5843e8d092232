"""Constraints on n-grams of symbols: no copying of the training text, and no repeats."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow, get_row_indices
from textgen.generation.constraints.base import Constraint, ConstraintStatus
from textgen.generation.constraints.bloom_filter import (
    HASH_MULTIPLIER,
    NGramBloomFilter,
    get_bits,
    get_prefix_multiplier,
    hash_ngrams,
    hash_prefixes,
)
from textgen.generation.token_table import EncodedText, RaggedArray, TokenTable

_MAX_PROMPT_TOKENS = 2000
_SPARE_SYMBOLS = 100  # buffer space for symbols that are written and then rejected


class NGramState(NamedTuple):
    """The rolling hash of each hypothesis."""

    prefix_hash: PerRow  # of all symbols so far
    symbol_count: PerRow
    recent_prefix_hashes: np.ndarray  # (batch_size, buffer_size), a ring buffer by symbol count
    history: Any  # what the subclass records about earlier n-grams


class _SymbolColumn(NamedTuple):
    """The symbol at one position of each token. Padding leaves a rolling hash unchanged."""

    symbols: np.ndarray  # (vocab_size,), padded with 0
    multipliers: np.ndarray  # (vocab_size,), padded with 1
    has_symbol: np.ndarray  # (vocab_size,), 1 or 0


@lru_cache(maxsize=4)
def _build_symbol_columns(symbols: RaggedArray) -> list[_SymbolColumn]:
    return [
        _SymbolColumn(
            symbols=column,
            multipliers=np.where(column, HASH_MULTIPLIER, np.uint64(1)),
            has_symbol=(column > 0).astype(int),
        )
        for column in symbols.padded_columns
    ]


class _NGramConstraint(Constraint[NGramState]):
    """Checks the hash of the last `ngram_size` symbols after each new symbol."""

    _violation_status: int

    def __init__(self, token_table: TokenTable, ngram_size: int) -> None:
        self._symbols = token_table.symbols
        self._columns = _build_symbol_columns(token_table.symbols)
        self._ngram_size = ngram_size
        self._prefix_multiplier = get_prefix_multiplier(ngram_size)
        # A search copies the buffer for each candidate, and only backtracking needs a large one.
        spare_count = (
            len(self._columns) + 1 if token_table.has_whole_word_tokens else _SPARE_SYMBOLS
        )
        self._buffer_size = ngram_size + spare_count

    @abstractmethod
    def _create_history(self, ngram_hashes: np.ndarray) -> Any:
        """Return the history after the prompt, whose n-grams have `ngram_hashes`."""

    @abstractmethod
    def _check_ngram(
        self, history: Any, ngram_hash: PerRow, rows: PerRow, end: PerRow, has_symbol: PerRow
    ) -> tuple[Any, PerRow]:
        """Return the new history, and whether the n-gram that ends at symbol `end` is rejected."""

    def create_state(self, prompt: EncodedText) -> NGramState:
        symbols = self._symbols[prompt.token_ids[-_MAX_PROMPT_TOKENS:]]
        prefix_hashes = hash_prefixes(symbols)
        buffer = np.zeros((1, self._buffer_size), np.uint64)
        buffer[0, np.arange(len(prefix_hashes)) % self._buffer_size] = prefix_hashes
        return NGramState(
            prefix_hash=prefix_hashes[-1],
            symbol_count=np.int64(len(symbols)),
            recent_prefix_hashes=buffer,
            history=self._create_history(hash_ngrams(symbols, self._ngram_size)),
        )

    def advance_state(self, state: NGramState, token_ids: PerRow) -> tuple[NGramState, PerRow]:
        prefix_hash = state.prefix_hash
        symbol_count = state.symbol_count
        buffer = state.recent_prefix_hashes  # updated in place: a retry overwrites the same slots
        history = state.history
        rows = get_row_indices(token_ids)
        columns = self._columns
        if len(columns) > 1:  # skip the columns that are padding in every row
            lengths = self._symbols.lengths[token_ids]
            columns = columns[: lengths.max() if lengths.ndim else lengths]

        is_violated = 0
        for column in columns:
            has_symbol = column.has_symbol[token_ids]
            prefix_hash = (prefix_hash + column.symbols[token_ids]) * column.multipliers[token_ids]
            symbol_count = symbol_count + has_symbol
            buffer[rows, symbol_count % self._buffer_size] = prefix_hash
            start_hash = buffer[rows, (symbol_count - self._ngram_size) % self._buffer_size]
            ngram_hash = prefix_hash - start_hash * self._prefix_multiplier
            history, is_rejected = self._check_ngram(
                history, ngram_hash, rows, symbol_count, has_symbol
            )
            is_violated = (has_symbol & is_rejected) | is_violated
        next_state = NGramState(prefix_hash, symbol_count, buffer, history)
        return next_state, is_violated * self._violation_status


class TrainingOverlapConstraint(_NGramConstraint):
    """Rejects a token that would complete a long span of the training text.

    Its history is the number of consecutive n-grams that are in the Bloom filter.

    Args:
        token_table: The model's tokens.
        bloom_filter: The n-grams of the training text.
        copy_length: The length of a forbidden span, in symbols.
    """

    _violation_status = ConstraintStatus.REJECTED_AS_COPY

    def __init__(
        self, token_table: TokenTable, bloom_filter: NGramBloomFilter, copy_length: int
    ) -> None:
        super().__init__(token_table, bloom_filter.ngram_size)
        self._bits = bloom_filter.symbol_bits
        self._max_known_ngrams = copy_length - bloom_filter.ngram_size

    def _create_history(self, ngram_hashes: np.ndarray) -> Any:
        is_known_newest_first = get_bits(self._bits, ngram_hashes)[::-1]
        return np.append(is_known_newest_first, 0).argmin()

    def _check_ngram(
        self, history: Any, ngram_hash: PerRow, rows: PerRow, end: PerRow, has_symbol: PerRow
    ) -> tuple[Any, PerRow]:
        is_known = get_bits(self._bits, ngram_hash) > 0
        known_count = (history + has_symbol) * is_known
        return known_count, known_count > self._max_known_ngrams


class NoRepeatNGramConstraint(_NGramConstraint):
    """Rejects a token that would repeat an n-gram of the prompt or of the generated text.

    Its history is the high 32 bits of each n-gram's hash, by end position, with shape
    (batch_size, capacity).

    Args:
        token_table: The model's tokens.
        ngram_size: The size of the n-grams, in symbols.
    """

    _violation_status = ConstraintStatus.REJECTED

    def _create_history(self, ngram_hashes: np.ndarray) -> Any:
        end = self._ngram_size + len(ngram_hashes)
        history = np.zeros((1, end + _SPARE_SYMBOLS), np.uint32)
        history[0, self._ngram_size : end] = ngram_hashes >> 32
        return history

    def _check_ngram(
        self, history: Any, ngram_hash: PerRow, rows: PerRow, end: PerRow, has_symbol: PerRow
    ) -> tuple[Any, PerRow]:
        used_size = (end.max() if end.ndim else end) + 1
        if used_size > history.shape[1]:
            extension = np.zeros((len(history), _SPARE_SYMBOLS + used_size // 4), np.uint32)
            history = np.hstack([history, extension])
        history[rows, end] = ngram_hash >> 32
        if not end.ndim:  # a single row needs no broadcasting
            return history, (history[0, :used_size] == history.item(end)).argmax() < end
        is_same_ngram = history[:, :used_size] == history[rows, end, None]
        return history, is_same_ngram.argmax(1) < end
