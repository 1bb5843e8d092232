"""The dimensions and initial weights of the BiLSTM."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from textgen.models.bilstm.input_ngrams import MAX_NGRAM_LENGTH, NGRAM_EMBEDDING_WEIGHT, NGram
from textgen.models.config import ModelConfig
from textgen.nn.initializers import initialize_dense, sample_uniform
from textgen.storage.schema.generator import INPUT_NGRAMS_KEY
from textgen.storage.tensors import Tensors

WORD_EMBEDDING_LIMIT = 0.2
_CHARACTER_EMBEDDING_LIMIT = 1.0
_UNIGRAM_PSEUDOCOUNT = 0.5


@dataclass(frozen=True, kw_only=True)
class BiLSTMConfig(ModelConfig):
    """A BiLSTM with tied input and output embeddings. For a prefix of the text:

    forward   = the forward layers' output after the whole prefix
    backward  = the backward layer's output after the last `window_size` tokens, newest first
    features  = concatenate(forward, backward) @ projection + label_embedding
    logits    = features @ embedding.T + output_bias

    The label embedding is also added to the input of the first forward layer.

    Attributes:
        input_ngrams: The n-grams whose embeddings are added to that input too.
    """

    input_ngrams: tuple[NGram, ...] = field(default=(), repr=False)

    @property
    def context_length(self) -> int:
        """The number of tokens before the newest that the backward layer or an n-gram reads."""
        return max(self.window_size, MAX_NGRAM_LENGTH if self.input_ngrams else 0) - 1

    @property
    def approximate_parameter_count(self) -> int:
        embedding_and_projection = (self.vocab_size + self.hidden_size) * self.embedding_dim
        return self.recurrent_parameter_count + embedding_and_projection

    def initialize_feature_weights(
        self, rng: np.random.Generator, embedding_limit: float
    ) -> Tensors:
        """Draw all weights but the output bias from `rng`. Embeddings are in ±`embedding_limit`."""
        weights = self.initialize_recurrent_weights(rng, embedding_limit, forget_bias=0.0)
        state_dim = self.hidden_size + self.backward_hidden_size
        weights |= initialize_dense(rng, "projection", state_dim, self.embedding_dim)
        if self.label_count:
            weights["label_embedding"] = sample_uniform(
                rng, embedding_limit, self.label_count, self.embedding_dim
            )
        if self.input_ngrams:
            weights[NGRAM_EMBEDDING_WEIGHT] = np.zeros(self._ngram_embedding_shape, np.float32)
        return weights

    def validate_weights(self, weights: Tensors) -> None:
        super().validate_weights(weights)
        if not self.input_ngrams:
            return
        if weights[NGRAM_EMBEDDING_WEIGHT].shape != self._ngram_embedding_shape:
            raise ValueError("the shape of its n-gram embeddings does not match its configuration")
        if not set().union(*self.input_ngrams).issubset(range(self.vocab_size)):
            raise ValueError("its input n-grams have token ids outside its vocabulary")

    def to_record(self) -> dict[str, Any]:
        optional_entries = {INPUT_NGRAMS_KEY: self.input_ngrams} if self.input_ngrams else {}
        return super().to_record() | optional_entries

    @classmethod
    def from_record(cls, record: Mapping[str, Any], **extra: Any) -> Self:
        shared_entries = dict(record)
        input_ngrams = tuple(map(tuple, shared_entries.pop(INPUT_NGRAMS_KEY, ())))
        return super().from_record(shared_entries, input_ngrams=input_ngrams, **extra)

    @property
    def _ngram_embedding_shape(self) -> tuple[int, int]:
        return len(self.input_ngrams) + 1, self.embedding_dim


def initialize_weights(
    config: BiLSTMConfig, token_counts: np.ndarray, seed: int, is_alphabetic: bool = False
) -> Tensors:
    """Return the initial weights of a BiLSTM.

    Args:
        config: Its dimensions.
        token_counts: The count of each token id in the training text.
        seed: The random seed.
        is_alphabetic: Whether the tokens are letters.
    """
    embedding_limit = _CHARACTER_EMBEDDING_LIMIT if is_alphabetic else WORD_EMBEDDING_LIMIT
    weights = config.initialize_feature_weights(np.random.default_rng(seed), embedding_limit)
    # Starting from the unigram distribution saves the steps that learning it would take.
    unigram_probabilities = (token_counts + _UNIGRAM_PSEUDOCOUNT) / token_counts.sum()
    weights["output_bias"] = np.log(unigram_probabilities).astype(np.float32)
    return weights
