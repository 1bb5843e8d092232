"""Scoring a language model on a text."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from textgen.data.labels import encode_labels
from textgen.data.token_sequence import encode_corpus
from textgen.generation.token_table import TokenTable
from textgen.models.interpolation import InterpolatedLM, compute_losses
from textgen.text.tokenizers import NEWLINE, Tokenizer
from textgen.text.vocabulary import NEWLINE_ID, UNKNOWN_ID, Vocabulary

if TYPE_CHECKING:
    from textgen.data.documents import Documents

UNLIMITED_VOCAB_SIZE = 2**31

_TOKEN_BOUNDARY = "\0"
_CODE_POINT_COUNT = 2**16  # the approximate number of values that an unseen character can have
_UNIGRAM_PSEUDOCOUNT = 10  # the weight of the unigram prior in the character bigram model


@dataclass(frozen=True)
class Evaluation:
    """A generator's scores on a text.

    Attributes:
        tokens: The number of tokens that were scored.
        loss: The cross-entropy in nats per token. All unknown tokens count as one symbol.
        perplexity: `exp(loss)`.
        bits_per_char: The cross-entropy per character, including the spelling of unknown tokens.
        unknown_rate: The fraction of tokens that are not in the vocabulary.
        network_loss: The `loss` of the neural model, without the n-grams and the cache.
        notes: Messages about how the text was loaded.
    """

    tokens: int
    loss: float
    perplexity: float
    bits_per_char: float
    unknown_rate: float
    network_loss: float
    notes: list[str]


def evaluate_documents(
    documents: Documents, predictor: InterpolatedLM, token_table: TokenTable
) -> Evaluation:
    """Encode `documents` with `token_table`, and score them with `predictor`."""
    tokenizer = token_table.tokenizer
    vocabulary = token_table.vocabulary
    profile = token_table.profile
    label_ids = encode_labels(documents.labels, list(profile.label_fractions))
    _, sequence = encode_corpus(documents.texts, tokenizer, vocabulary, label_ids)
    is_scored = (sequence.token_ids != NEWLINE_ID) | predictor.neural_lm.config.predicts_newlines

    loss_sums = np.zeros(2)  # of the interpolated model, and of the neural model
    start = 0
    for probabilities in predictor.score_in_chunks(sequence, profile.is_list):
        end = start + probabilities.shape[1]
        loss_sums += compute_losses(probabilities)[:, is_scored[start:end]].sum(1)
        start = end
    token_count = int(is_scored.sum())
    loss, network_loss = (loss_sums / max(token_count, 1)).tolist()

    total_nats = loss * token_count
    unknown_count = int(np.count_nonzero(sequence.token_ids == UNKNOWN_ID))
    if unknown_count:
        total_nats += compute_spelling_cost(documents.texts, tokenizer, vocabulary)
    # `encode_corpus` appends a newline to each text that lacks one.
    character_count = sum(len(text.removesuffix(NEWLINE)) + 1 for text in documents.texts)
    return Evaluation(
        tokens=token_count,
        loss=loss,
        perplexity=math.exp(loss),
        bits_per_char=total_nats / math.log(2) / character_count,
        unknown_rate=unknown_count / max(token_count, 1),
        network_loss=network_loss,
        notes=documents.messages,
    )


def compute_spelling_cost(
    texts: Sequence[str], tokenizer: Tokenizer, vocabulary: Vocabulary
) -> float:
    """Return the nats needed to spell the tokens of `texts` that are not in `vocabulary`.

    The language model predicts only that a token is unknown. Without this cost, a text in another
    language would score better than the model's own. The spelling model is a character bigram model
    of the vocabulary.

    Args:
        texts: The documents.
        tokenizer: Splits them into tokens.
        vocabulary: The known tokens.
    """
    bigram_counts = Counter(
        bigram for token in vocabulary.tokens[1:] for bigram in _iterate_bigrams(token)
    )
    unigram_counts: Counter[str] = Counter()
    for (first, _), count in bigram_counts.items():
        unigram_counts[first] += count
    total_count = unigram_counts.total()

    def compute_bigram_cost(first: str, second: str) -> float:
        prior = (unigram_counts[second] + 1 / _CODE_POINT_COUNT) / (total_count + 1)
        smoothed_count = bigram_counts[first, second] + _UNIGRAM_PSEUDOCOUNT * prior
        return -math.log(smoothed_count / (unigram_counts[first] + _UNIGRAM_PSEUDOCOUNT))

    def compute_token_cost(token: str) -> float:
        return sum(compute_bigram_cost(first, second) for first, second in _iterate_bigrams(token))

    text_vocabulary, sequence = encode_corpus(texts, tokenizer, UNLIMITED_VOCAB_SIZE)
    token_counts = sequence.count_tokens(len(text_vocabulary)).tolist()
    return sum(
        count * compute_token_cost(token)
        for token, count in zip(text_vocabulary.tokens, token_counts, strict=True)
        if token and token not in vocabulary
    )


def _iterate_bigrams(token: str) -> Iterator[tuple[str, str]]:
    return pairwise(_TOKEN_BOUNDARY + token + _TOKEN_BOUNDARY)
