"""The corpus API: n-gram prefixes and one-hot labels for next-token prediction.

    corpus = load_corpus("poems.txt")
    inputs, labels = corpus.build_examples()
    keras_model.fit(inputs, labels, epochs=10)

The line "I love my dog" gives three examples: "i" -> "love", "i love" -> "my" and
"i love my" -> "dog". Each prefix is padded on the left with zeros, so that all have one length.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from textgen.data.batching import build_padded_prefixes
from textgen.data.in_memory import DataArgument, resolve_sources
from textgen.data.layout import detect_layout
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions
from textgen.data.token_sequence import TokenSequence, encode_corpus
from textgen.errors import ParameterError, TextgenError, validate_choice, validate_range
from textgen.messages import Message
from textgen.options import validate_arguments
from textgen.text import one_hot, prefix_sequences
from textgen.text.encoding import sanitize_text
from textgen.text.sequences import MAX_ARRAY_ELEMENTS
from textgen.text.tokenizers import CharacterTokenizer, LowercaseWordTokenizer, Tokenizer
from textgen.text.vocabulary import NEWLINE_ID, UNKNOWN_ID, Vocabulary

if TYPE_CHECKING:
    from textgen.nn.keras_dataset import BatchDataset

__all__ = ["Corpus", "load_corpus", "one_hot", "prefix_sequences"]

DEFAULT_MAX_PREFIX_LENGTH = 100
_PREFIX_LENGTH_LIMIT = 1000
_VOCABULARY_LIMIT = 1_000_000
_TOKENIZER_CLASSES: dict[str, type[Tokenizer]] = {
    "word": LowercaseWordTokenizer,
    "char": CharacterTokenizer,
}


class Corpus:
    """A tokenized text, as examples that predict each token from the earlier ones in its line.

    Id 0 is padding, and also any token outside the vocabulary. Id 1 is the line break, which is
    never a label. The other ids are in order of descending frequency.

    Args:
        tokenizer: Converts between text and tokens.
        vocabulary: Converts between tokens and ids.
        sequence: The ids of the whole text.
        max_prefix_length: A longer prefix loses its first tokens.
        has_word_spaces: Whether the text's script puts spaces between words.
        notes: What was selected, dropped and masked when the text was loaded.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        vocabulary: Vocabulary,
        sequence: TokenSequence,
        *,
        max_prefix_length: int = DEFAULT_MAX_PREFIX_LENGTH,
        has_word_spaces: bool = True,
        notes: Sequence[str] = (),
    ) -> None:
        self.tokenizer = tokenizer
        self.vocabulary = vocabulary
        self.has_word_spaces = has_word_spaces
        self.notes = list(notes)
        self._sequence = sequence
        self._max_prefix_length = max_prefix_length
        if self.example_count == 0:
            unit = "words" if tokenizer.level == "word" else "characters"
            raise TextgenError(f"Prefix examples need lines of two or more {unit}.")

    def __repr__(self) -> str:
        return (
            f"<textgen {self.tokenizer.level}-level corpus: example_count={self.example_count:,}, "
            f"prefix_length={self.prefix_length}, vocab_size={self.vocab_size:,}>"
        )

    @property
    def vocab_size(self) -> int:
        """The number of ids: the input size of an `Embedding`, and the width of a label."""
        return len(self.vocabulary)

    @property
    def example_count(self) -> int:
        """The number of examples. Each token but the first of its line is the label of one."""
        return len(self._label_positions)

    @cached_property
    def prefix_length(self) -> int:
        """The width of the inputs, which is the length of the longest prefix."""
        max_line_length = int(np.diff(self._sequence.line_offsets).max())
        return min(self._max_prefix_length, max_line_length - 2)  # less the label and the newline

    @validate_arguments()
    def encode(self, text: str) -> list[int]:
        """Return the id of each token of `text`. An unknown token is 0."""
        return self.vocabulary.encode(self.tokenizer.tokenize(sanitize_text(text))).tolist()

    def decode(self, token_ids: Iterable[int] | int) -> str:
        """Return the text of `token_ids`, which is one id or a sequence. Zeros are skipped."""
        ids = np.atleast_1d(np.asarray(token_ids))
        is_integer = ids.dtype.kind in "iu" or ids.size == 0
        if ids.ndim > 1 or not is_integer or ((ids < 0) | (ids >= self.vocab_size)).any():
            message = Message(
                "`token_ids` must be one sequence of integers from 0 to {max_id}. To decode a "
                "one-hot label or probabilities, pass their argmax().",
                max_id=self.vocab_size - 1,
            )
            raise ParameterError(message, "token_ids", token_ids)
        return self.tokenizer.detokenize(self.vocabulary.decode(ids[ids != UNKNOWN_ID]))

    def build_examples(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every example, in the order of the text.

        Returns:
            The left-padded prefixes, int32 of shape (example_count, prefix_length), and their
            one-hot labels, float32 of shape (example_count, vocab_size).
        """
        self._validate_size(self.example_count, "Use iter_batches() instead.")
        return self.select_examples(np.arange(self.example_count))

    @validate_arguments()
    def iter_batches(
        self, batch_size: int = 32, *, shuffle: bool = False, random_seed: int = 0
    ) -> BatchDataset:
        """Return the examples as `(inputs, labels)` batches, each built when it is needed.

        The result is a `keras.utils.PyDataset`. Loop over it, or pass it to `keras.Model.fit`.

        Args:
            batch_size: The number of examples in each batch but the last.
            shuffle: Whether to put the examples in a random order, which changes in each epoch.
            random_seed: The seed for that order.
        """
        validate_range("batch_size", batch_size, 1, MAX_ARRAY_ELEMENTS)
        validate_range("random_seed", random_seed, 0, 2**63 - 1)
        self._validate_size(min(batch_size, self.example_count), Message("Decrease `batch_size`."))
        from textgen.training.backends import import_keras

        import_keras()  # selects the backend, so it must precede any other import of Keras
        from textgen.nn.keras_dataset import BatchDataset

        def build_batch(epoch: int, batch_index: int) -> tuple[np.ndarray, np.ndarray]:
            start = batch_index * batch_size
            indices = np.arange(start, min(start + batch_size, self.example_count))
            if shuffle:
                indices = self.shuffle_indices(random_seed, epoch)[indices]
            return self.select_examples(indices)

        return BatchDataset(build_batch, math.ceil(self.example_count / batch_size))

    def select_examples(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows `indices` of what `build_examples` would return."""
        positions = self._label_positions[indices]
        inputs = build_padded_prefixes(self._sequence, positions, self.prefix_length)
        return inputs, one_hot(self._sequence.token_ids[positions], self.vocab_size)

    def shuffle_indices(self, random_seed: int, epoch: int) -> np.ndarray:
        """Return the example indices in the random order for `random_seed` and `epoch`."""
        return _draw_permutation(self.example_count, random_seed, epoch)

    @cached_property
    def _label_positions(self) -> np.ndarray:
        is_in_line = self._sequence.token_ids != NEWLINE_ID
        return np.flatnonzero(is_in_line[1:] & is_in_line[:-1]) + 1

    def _validate_size(self, example_count: int, advice: str) -> None:
        element_count = example_count * (self.prefix_length + self.vocab_size)
        if element_count > MAX_ARRAY_ELEMENTS:
            message = Message(
                "{example_count:,} examples with one-hot labels of size {vocab_size:,} would take "
                "{gigabytes:,.1f} GB, and the limit is {limit:g} GB. {advice}",
                example_count=example_count,
                vocab_size=self.vocab_size,
                gigabytes=element_count * np.float32().itemsize / 1e9,
                limit=MAX_ARRAY_ELEMENTS * np.float32().itemsize / 1e9,
                advice=advice,
            )
            raise TextgenError(message)


@validate_arguments()
def load_corpus(
    paths: DataArgument | None = None,
    level: str = "word",
    *,
    texts: Iterable[str] | None = None,
    max_prefix_length: int = DEFAULT_MAX_PREFIX_LENGTH,
    max_vocabulary: int = 30_000,
    encoding: str | None = None,
    text_column: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    keep_private: bool = False,
) -> Corpus:
    """Load and tokenize a text, as `preset="textbook"` does for training.

    Args:
        paths: Files, directories or a data frame.
        level: "word" gives lower-case words without punctuation, and "char" every character.
        texts: Strings to use instead of `paths`.
        max_prefix_length: The maximum number of tokens in a prefix.
        max_vocabulary: The number of most frequent tokens to keep.
        encoding: The encoding of the files. None detects it.
        text_column: A table's text column. None infers it.
        delimiter: The character between the cells of delimited text. None detects it.
        sheet: A workbook's sheet, by name or 1-based number. None infers it.
        keep_private: Whether to keep e-mail addresses, phone numbers and secrets unmasked.
    """
    validate_choice("level", level, _TOKENIZER_CLASSES)
    validate_range("max_prefix_length", max_prefix_length, 1, _PREFIX_LENGTH_LIMIT)
    validate_range("max_vocabulary", max_vocabulary, 2, _VOCABULARY_LIMIT)
    load_options = LoadOptions(
        encoding=encoding,
        text_column=text_column,
        delimiter=delimiter,
        sheet=sheet,
        keep_private=keep_private,
        no_labels=True,
        raw=True,
    )
    documents = load_documents(resolve_sources(paths, texts), load_options)
    tokenizer = _TOKENIZER_CLASSES[level]()
    vocabulary, sequence = encode_corpus(documents.texts, tokenizer, max_vocabulary)
    notes = list(documents.messages)
    if unknown_count := sequence.count_tokens(len(vocabulary))[UNKNOWN_ID]:
        notes.append(f"{unknown_count:,} tokens are masked or outside the vocabulary, with id 0.")
    return Corpus(
        tokenizer,
        vocabulary,
        sequence,
        max_prefix_length=max_prefix_length,
        has_word_spaces=detect_layout(documents).has_word_spaces,
        notes=notes,
    )


@lru_cache(maxsize=1)  # every batch of an epoch needs the same one
def _draw_permutation(size: int, random_seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([random_seed, epoch]).permutation(size)
