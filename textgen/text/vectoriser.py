"""Converting texts to id sequences and bag-of-words matrices, like Keras's legacy Tokenizer."""

from collections.abc import Iterable, Sequence

import numpy as np

from textgen.errors import ParameterError, TextgenError, validate_choice, validate_range
from textgen.messages import Message
from textgen.text.sequences import INT32_MAX, build_ngrams, hash_tokens, validate_array_size
from textgen.text.standardiser import Standardiser
from textgen.text.tokenizers import TOKEN_LEVELS, build_tokenizer
from textgen.text.vocabulary import Vocabulary

MATRIX_MODES = ("binary", "count", "freq", "tfidf")
_MAX_NGRAM_ORDER = 10
_OOV_ID = 1


class Vectoriser:
    """A vocabulary fitted to `texts`, in descending order of frequency. Id 0 is for padding.

    With the default arguments, the results equal those of Keras's legacy `Tokenizer`.

    Args:
        texts: The texts to fit the vocabulary to.
        level: The unit of tokenization: "word", "char" or "subword".
        max_words: If given, only ids below this value are used.
        oov_token: The token, with id 1, that replaces out-of-vocabulary tokens. If it is None,
            they are dropped.
        ngrams: The maximum n-gram order to include as tokens.
        hash_size: If given, a token's id is its hash, below this value.
        standardiser: Applied before tokenization. The default converts to lower case and, at word
            level, strips punctuation.

    Attributes:
        vocabulary: The id of each token in `texts`, including ids of `max_words` and above.
        size: One more than the largest id that can be used.
        word_counts: The number of occurrences of each token.
        document_counts: The number of texts that contain each token.
    """

    def __init__(
        self,
        texts: Sequence[str],
        *,
        level: str = "word",
        max_words: int | None = None,
        oov_token: str | None = None,
        ngrams: int = 1,
        hash_size: int | None = None,
        standardiser: Standardiser | None = None,
    ) -> None:
        validate_choice("level", level, TOKEN_LEVELS)
        validate_range("max_words", max_words, 2, INT32_MAX)
        validate_range("ngrams", ngrams, 1, _MAX_NGRAM_ORDER)
        if hash_size is not None and (max_words or oov_token):
            message = Message(
                "`hash_size` gives every token an id, so it cannot be combined with `max_words` "
                "or `oov_token`."
            )
            raise ParameterError(message, "hash_size", hash_size)
        _validate_texts(texts)
        self._level = level
        self._max_ngram_order = ngrams
        self._hash_size = hash_size
        self._oov_id = None if oov_token is None else _OOV_ID
        self._standardiser = standardiser or Standardiser(strip_punctuation=level == "word")

        texts = [self._standardiser(text) for text in texts]
        self._tokenizer = build_tokenizer(level, texts)
        vocabulary, encoded_texts = Vocabulary.fit_encode(
            map(self._tokenize, texts), reserved_tokens=[] if oov_token is None else [oov_token]
        )
        self.vocabulary = vocabulary.token_to_id
        if hash_size is not None:
            hashed_ids = hash_tokens(self.vocabulary, hash_size)
            self.vocabulary = dict(zip(self.vocabulary, hashed_ids, strict=True))
        self.size = hash_size or max_words or len(vocabulary)
        self.word_counts = _count_tokens(encoded_texts, vocabulary)
        self.document_counts = _count_tokens(map(np.unique, encoded_texts), vocabulary)
        self._document_count = len(texts)

    def sequences(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token ids of each of `texts`, like Keras's `texts_to_sequences`."""
        _validate_texts(texts)
        return [self._encode_text(text) for text in texts]

    def texts(self, sequences: Iterable[Iterable[int]]) -> list[str]:
        """Decode each of `sequences`. Padding is omitted, and any unused id becomes `oov_token`."""
        if self._hash_size:
            raise TextgenError(Message("Hashed ids cannot be decoded. Omit `hash_size`."))
        used_tokens = list(self.vocabulary)[: self.size - 1]
        token_by_id = dict(enumerate(used_tokens, 1))
        oov_token = token_by_id[_OOV_ID] if self._oov_id else ""
        try:
            token_lists = [
                [token_by_id.get(token_id, oov_token) for token_id in token_ids if token_id > 0]
                for token_ids in sequences
            ]
        except TypeError:
            raise TextgenError("Expected a list of id sequences, such as [[2, 3, 4]].") from None
        separator = " " if self._level == "word" else ""
        return [separator.join(filter(None, tokens)) for tokens in token_lists]

    def matrix(self, texts: Sequence[str], mode: str = "binary") -> np.ndarray:
        """Return a bag-of-words matrix of shape (len(texts), size).

        Args:
            texts: The text for each row.
            mode: The weighting: "binary", "count", "freq" or "tfidf".
        """
        validate_choice("mode", mode, MATRIX_MODES)
        validate_array_size(len(texts) * self.size, "hash_size" if self._hash_size else "max_words")
        matrix = np.zeros((len(texts), self.size))
        for row, token_ids in zip(matrix, self.sequences(texts), strict=True):
            np.add.at(row, token_ids, 1)
        if mode == "freq":
            matrix /= np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        elif mode == "binary":
            np.minimum(matrix, 1, out=matrix)
        elif mode == "tfidf":
            nonzero_indices = matrix.nonzero()
            matrix[nonzero_indices] = 1 + np.log(matrix[nonzero_indices])
            matrix *= self._compute_idf()
        return matrix

    def _compute_idf(self) -> np.ndarray:
        document_frequencies = np.zeros(self.size)
        for token, document_count in self.document_counts.items():
            token_id = self.vocabulary[token]
            if token_id < self.size:
                document_frequencies[token_id] += document_count
        return np.log(1 + self._document_count / (1 + document_frequencies))

    def _tokenize(self, text: str) -> list[str]:
        if self._level == "word":  # split only at spaces and line feeds, as Keras does
            words = [word for word in text.replace("\n", " ").split(" ") if word]
            return build_ngrams(words, self._max_ngram_order)
        return build_ngrams(self._tokenizer.tokenize(text), self._max_ngram_order, separator="")

    def _encode_text(self, text: str) -> list[int]:
        tokens = self._tokenize(self._standardiser(text))
        if self._hash_size:
            return hash_tokens(tokens, self._hash_size)
        token_ids = []
        for token in tokens:
            token_id = self.vocabulary.get(token)
            if token_id is not None and token_id < self.size:
                token_ids.append(token_id)
            elif self._oov_id is not None:
                token_ids.append(self._oov_id)
        return token_ids


def _count_tokens(encoded_texts: Iterable[np.ndarray], vocabulary: Vocabulary) -> dict[str, int]:
    token_ids = np.concatenate([np.zeros(0, int), *encoded_texts])  # valid for zero texts too
    counts = np.bincount(token_ids, minlength=len(vocabulary)).tolist()
    return {token: count for token, count in zip(vocabulary.tokens, counts, strict=True) if count}


def _validate_texts(texts: Sequence[str]) -> None:
    if isinstance(texts, str):
        message = Message("`texts` must be a list of strings, not a single string.")
        raise ParameterError(message, "texts", texts)
