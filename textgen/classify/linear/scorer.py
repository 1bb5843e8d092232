"""Inference, saving and loading for the linear classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from textgen.classify.linear.features import PHRASE_KIND, FeatureConfig
from textgen.classify.linear.jit import defer_compilation
from textgen.classify.linear.token_codes import EncodedBatch, map_encoded_batches
from textgen.classify.linear.vocabulary import MAX_NGRAMS, NGramVocabulary
from textgen.classify.preprocessing import TextPreprocessor
from textgen.pretrained.encoder import SentenceEncoder
from textgen.storage.schema.classifier import FEATURE_CONFIG_SCHEMA
from textgen.storage.tensors import Tensors, add_prefix, extract_prefixed
from textgen.text.chunks import ITEM_OVERHEAD_CHARACTERS
from textgen.text.files import PathLike
from textgen.training.events import Callback, StageEvent

# A scorer interprets the kernels until its calls total this many characters, and then loads numba.
# CPU time in milliseconds, for news headlines and a two-class model with character n-grams:
#
#     texts   characters   interpreted   compiled
#         1          104             3          1
#       200       15,991           200          2.5
#
# Loading numba takes about 600 ms, so the time spent in the interpreter stays below that cost.
# The limit is below the smallest full batch of `Classifier.predict_all` (40,000), so a long stream
# is compiled from its first batch.
MAX_INTERPRETED_CHARACTERS = 30_000


@dataclass(eq=False)
class LinearScorer:
    """Computes logits from TF-IDF n-grams, for the architectures `linear` and `nb`.

    Args:
        vocabulary: The known n-grams.
        idf: Of shape (n-grams,).
        weights: Of shape (outputs, features). Two classes have one output, which is for class 1.
        bias: Of shape (classes,).
    """

    max_passage_tokens: ClassVar[int] = 300  # see `explain_by_occlusion`

    vocabulary: NGramVocabulary
    idf: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    _scored_character_count: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        # The arrays may come from a file, and the kernels do not check array bounds.
        hashes = self.vocabulary.hashes
        if hashes.dtype != np.uint64 or hashes.ndim != 1 or not 1 <= len(hashes) <= MAX_NGRAMS:
            raise ValueError(f"hashes must be a vector of 1 to {MAX_NGRAMS:,} uint64 values")
        if self.idf.dtype != np.float32 or self.idf.shape != hashes.shape:
            raise ValueError(f"idf must be a float32 vector of length {len(hashes):,}")
        if self.weights.dtype != np.float32 or self.weights.shape[1:] != (self.feature_count,):
            raise ValueError(f"weights must be a float32 matrix of {self.feature_count:,} columns")

    @property
    def feature_count(self) -> int:
        """The number of columns of `weights`."""
        return len(self.vocabulary)

    def score_texts(
        self, texts: Sequence[str], preprocessor: TextPreprocessor
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return logits of shape (texts, classes), and whether each of `texts` has a known word."""
        scores, has_known_word = self._score_ngrams(texts, preprocessor)
        return expand_binary_scores(scores) + self.bias, has_known_word

    def _score_ngrams(
        self, texts: Sequence[str], preprocessor: TextPreprocessor
    ) -> tuple[np.ndarray, np.ndarray]:
        self._scored_character_count += sum(map(len, texts)) + ITEM_OVERHEAD_CHARACTERS * len(texts)
        with_char_codes = self.vocabulary.config.has_char_ngrams
        with defer_compilation(self._scored_character_count < MAX_INTERPRETED_CHARACTERS):
            results = map_encoded_batches(self._score_batch, texts, preprocessor, with_char_codes)
            scores, has_known_word = map(np.concatenate, zip(*results, strict=True))
        return scores, has_known_word

    def _score_batch(self, batch: EncodedBatch) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.vocabulary.count_ngrams(batch)
        rows = np.arange(matrix.row_count)
        scores = matrix.compute_scores(rows, self._idf_squared, self._count_weights)
        return scores, matrix.has_column_below(self.vocabulary.find_first_column(PHRASE_KIND))

    @cached_property
    def _idf_squared(self) -> np.ndarray:
        return self.idf * self.idf

    @cached_property
    def _count_weights(self) -> np.ndarray:
        return self.weights[:, : len(self.vocabulary)] * self.idf

    def get_info(self) -> dict[str, Any]:
        """Return this scorer's entries in `Classifier.info()`."""
        return {"ngrams": len(self.vocabulary), "parameters": self.weights.size}

    def serialize(self) -> tuple[dict[str, Any], Tensors]:
        """Return this scorer's entries in a checkpoint's header, and its tensors."""
        header = {"features": FEATURE_CONFIG_SCHEMA.serialize(self.vocabulary.config)}
        tensors = {
            "linear/hashes": self.vocabulary.hashes,
            "linear/idf": self.idf,
            "linear/weights": self.weights,
            "linear/bias": self.bias,
        }
        return header, tensors

    @classmethod
    def deserialize(cls, header: dict[str, Any], tensors: Tensors, **extra_fields: Any) -> Self:
        """Load from a checkpoint's `header` and `tensors`. A subclass passes `extra_fields`."""
        config = FEATURE_CONFIG_SCHEMA.deserialize(FeatureConfig, header["features"])
        return cls(
            vocabulary=NGramVocabulary(config, tensors["linear/hashes"]),
            idf=tensors["linear/idf"],
            weights=tensors["linear/weights"],
            bias=tensors["linear/bias"],
            **extra_fields,
        )


@dataclass(eq=False)
class EncoderScorer(LinearScorer):
    """The architecture `encoder`: its features are the n-grams, then a sentence embedding.

    Args:
        encoder: The pretrained sentence encoder.
    """

    max_passage_tokens: ClassVar[int] = 60  # the encoder is much slower than n-grams

    encoder: SentenceEncoder

    @property
    def feature_count(self) -> int:
        return len(self.vocabulary) + self.encoder.embedding_dim

    def score_texts(
        self, texts: Sequence[str], preprocessor: TextPreprocessor
    ) -> tuple[np.ndarray, np.ndarray]:
        scores, has_known_word = self._score_ngrams(texts, preprocessor)
        embedding_weights = self.weights[:, len(self.vocabulary) :]
        scores = scores + self.encoder.encode(texts) @ embedding_weights.T
        return expand_binary_scores(scores) + self.bias, has_known_word | _has_any_word(texts)

    def get_info(self) -> dict[str, Any]:
        return super().get_info() | {"encoder": self.encoder.config.name}

    def serialize(self) -> tuple[dict[str, Any], Tensors]:
        header, tensors = super().serialize()
        return _add_encoder(header, tensors, self.encoder)

    @classmethod
    def deserialize(cls, header: dict[str, Any], tensors: Tensors, **extra_fields: Any) -> Self:
        encoder = _deserialize_encoder(header, tensors)
        return super().deserialize(header, tensors, encoder=encoder, **extra_fields)


@dataclass(frozen=True, eq=False)
class ZeroShotScorer:
    """Computes logits from a sentence embedding alone. Its methods are those of `LinearScorer`.

    Args:
        encoder: The pretrained sentence encoder.
        weights: Of shape (outputs, dimensions). Two classes have one output, which is for class 1.
        bias: Of shape (outputs,).
    """

    max_passage_tokens: ClassVar[int] = EncoderScorer.max_passage_tokens

    encoder: SentenceEncoder
    weights: np.ndarray
    bias: np.ndarray

    def score_texts(
        self, texts: Sequence[str], preprocessor: TextPreprocessor
    ) -> tuple[np.ndarray, np.ndarray]:
        scores = self.encoder.encode(texts) @ self.weights.T + self.bias
        return expand_binary_scores(scores), _has_any_word(texts)

    def get_info(self) -> dict[str, Any]:
        return {"encoder": self.encoder.config.name}

    def serialize(self) -> tuple[dict[str, Any], Tensors]:
        tensors = {"linear/weights": self.weights, "linear/bias": self.bias}
        return _add_encoder({}, tensors, self.encoder)

    @classmethod
    def deserialize(cls, header: dict[str, Any], tensors: Tensors) -> Self:
        encoder = _deserialize_encoder(header, tensors)
        return cls(encoder, tensors["linear/weights"], tensors["linear/bias"])


def load_encoder(name_or_path: PathLike, callback: Callback) -> SentenceEncoder:
    """Load the sentence encoder `name_or_path`, and report any download to `callback`."""
    callback(StageEvent("Fetching the encoder"))
    return SentenceEncoder.from_pretrained(
        name_or_path, lambda name, fraction: callback(StageEvent(name, fraction))
    )


def _add_encoder(
    header: dict[str, Any], tensors: Tensors, encoder: SentenceEncoder
) -> tuple[dict[str, Any], Tensors]:
    encoder_tensors = add_prefix("encoder", encoder.weights)
    return header | {"encoder": encoder.to_record()}, tensors | encoder_tensors


def _deserialize_encoder(header: dict[str, Any], tensors: Tensors) -> SentenceEncoder:
    return SentenceEncoder.from_record(header["encoder"], extract_prefixed("encoder", tensors))


def _has_any_word(texts: Sequence[str]) -> np.ndarray:
    """Return whether each of `texts` has a letter. An encoder has no unknown words."""
    return np.array([any(map(str.isalpha, text)) for text in texts], bool)


def expand_binary_scores(scores: np.ndarray) -> np.ndarray:
    """Convert `scores` from (texts, outputs) to (texts, classes). A missing class 0 scores zero."""
    if scores.shape[1] == 1:
        return np.hstack([np.zeros_like(scores), scores])
    return scores
