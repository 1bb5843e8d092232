"""A corpus as one array of token ids."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textgen.text.cached_tokenizer import CachedTokenizer
from textgen.text.chunks import iter_chunks
from textgen.text.tokenizers import NEWLINE, Tokenizer
from textgen.text.vocabulary import NEWLINE_ID, IndexedTokens, Vocabulary

_CHUNK_CHARACTERS = 8_000_000
_LINES_PER_GATHER = 20_000  # limits the index array, which takes 8 bytes per token


@dataclass(frozen=True, eq=False)
class TokenSequence:
    """The token ids of a corpus, in which each line ends with `NEWLINE_ID`.

    Attributes:
        token_ids: Shape (token_count,), or the shape of the index array that selected them.
        label_ids: The label of each token, with the same shape, or None for an unlabelled corpus.
    """

    token_ids: np.ndarray
    label_ids: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.token_ids)

    def __getitem__(self, index: np.ndarray | slice) -> TokenSequence:
        label_ids = None if self.label_ids is None else self.label_ids[index]
        return TokenSequence(self.token_ids[index], label_ids)

    @staticmethod
    def concatenate(sequences: Sequence[TokenSequence]) -> TokenSequence:
        """Join `sequences` into one."""
        token_ids = np.concatenate([sequence.token_ids for sequence in sequences])
        label_arrays = [
            sequence.label_ids for sequence in sequences if sequence.label_ids is not None
        ]
        return TokenSequence(token_ids, np.concatenate(label_arrays) if label_arrays else None)

    @cached_property
    def line_offsets(self) -> np.ndarray:
        """Shape (line_count + 1,). Line i, with its newline, spans offsets i to i + 1."""
        return np.concatenate([[0], np.flatnonzero(self.token_ids == NEWLINE_ID) + 1])

    @property
    def line_count(self) -> int:
        """The number of complete lines."""
        return len(self.line_offsets) - 1

    def select_lines(self, line_indices: np.ndarray) -> TokenSequence:
        """Return the lines at `line_indices`, concatenated in that order."""
        starts = self.line_offsets[line_indices]
        lengths = np.diff(self.line_offsets)[line_indices]
        parts = []
        for first_line in range(0, max(1, len(line_indices)), _LINES_PER_GATHER):
            lines = slice(first_line, first_line + _LINES_PER_GATHER)
            parts.append(self[concatenate_ranges(starts[lines], lengths[lines])])
        return TokenSequence.concatenate(parts)

    def count_tokens(self, vocab_size: int) -> np.ndarray:
        """Return the number of occurrences of each token id, with shape (vocab_size,)."""
        return np.pad(self._token_counts, (0, vocab_size - len(self._token_counts)))

    @cached_property
    def _token_counts(self) -> np.ndarray:
        counts = np.zeros(int(self.token_ids.max()) + 1, np.int64)
        np.add.at(counts, self.token_ids, 1)
        return counts


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + length)` for each pair of `starts` and `lengths`."""
    output_ends = lengths.cumsum()
    shifts = starts - output_ends + lengths  # from an output index to its value
    total_length = output_ends[-1] if len(output_ends) else 0
    return shifts.repeat(lengths) + np.arange(total_length)


def encode_corpus(
    texts: Sequence[str],
    tokenizer: Tokenizer,
    vocabulary: Vocabulary | int,
    label_ids: Sequence[int] | None = None,
    reserved_tokens: Sequence[str] = (NEWLINE,),
    on_progress: Callable[[float], None] = lambda fraction: None,
) -> tuple[Vocabulary, TokenSequence]:
    """Tokenize and encode `texts` as one sequence, and return it with its vocabulary.

    Args:
        texts: The documents. A newline is appended to each one that does not end with one.
        tokenizer: Splits the documents into tokens.
        vocabulary: An existing vocabulary, or the maximum size of one to fit to `texts`.
        label_ids: The label of each document.
        reserved_tokens: The first tokens of a fitted vocabulary.
        on_progress: Called with the fraction of characters that have been tokenized.
    """
    text_index_by_chunk: list[int] = []

    def tokenize_chunks() -> Iterator[IndexedTokens]:
        cached_tokenizer = CachedTokenizer(tokenizer)
        total_characters = sum(map(len, texts))
        processed_characters = 0
        for text_index, text in enumerate(texts):
            for chunk in iter_chunks(text, _CHUNK_CHARACTERS):
                text_index_by_chunk.append(text_index)
                yield cached_tokenizer.tokenize(chunk)
                processed_characters += len(chunk)
                on_progress(min(1, processed_characters / total_characters))

    if isinstance(vocabulary, int):
        vocabulary, encoded_chunks = Vocabulary.fit_encode(
            tokenize_chunks(), vocabulary, reserved_tokens, exclude_redacted=True
        )
    else:
        token_dtype = np.min_scalar_type(len(vocabulary))
        encoded_chunks = [
            vocabulary.encode(chunk.tokens).astype(token_dtype)[chunk.indices]
            for chunk in tokenize_chunks()
        ]

    token_label_ids = None
    if label_ids is not None:
        label_dtype = np.min_scalar_type(max(label_ids))
        chunk_label_ids = np.array(label_ids, label_dtype)[text_index_by_chunk]
        token_label_ids = chunk_label_ids.repeat([len(chunk) for chunk in encoded_chunks])
    return vocabulary, TokenSequence(np.concatenate(encoded_chunks), token_label_ids)
