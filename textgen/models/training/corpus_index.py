"""What a model keeps of its training text besides its weights: n-grams and a Bloom filter."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from textgen.data.splits import subsample_sequence
from textgen.data.token_sequence import TokenSequence
from textgen.generation.constraints.bloom_filter import NGramBloomFilter, hash_item
from textgen.generation.token_table import TokenTable
from textgen.models.ngram.counting import train_kneser_ney
from textgen.models.ngram.kneser_ney import KneserNeyLM
from textgen.models.ngram.pruning import prune_singletons
from textgen.models.training.preprocessing import TrainingData
from textgen.text.tokenizers import NEWLINE

_CHARACTER_NGRAM_ORDER = 7
_WORD_NGRAM_ORDER = 4
# Each is about 10 MB of text, whose n-grams add 60 MB to the model's file.
_MAX_NGRAM_CHARACTERS = 10_000_000
_MAX_NGRAM_WORDS = 2_200_000
_MAX_UNCOUNTED_RATIO = 50  # a held-out split under 1/50 of the training one is not worth recounting
_ITEMS_PER_CHUNK = 10_000


@dataclass(frozen=True, kw_only=True)
class NGramIndex:
    """The n-gram models of a run.

    Attributes:
        final_lm: The model to save. It can include the held-out text.
        train_lm: The model of the training split alone, for validation.
        pruned_probabilities: The probability of each validation token under `train_lm` without its
            singletons, as it would be exported.
    """

    final_lm: KneserNeyLM
    train_lm: KneserNeyLM
    pruned_probabilities: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class CorpusIndex:
    """The parts of a model that are counted from the text. A variant can omit either.

    Attributes:
        ngrams: The n-gram models.
        bloom_filter: The n-grams and items of the training and validation text, for the copy guard.
        is_duplicate: For each validation token, whether its passage also occurs in training. It is
            None if that is unknown.
    """

    ngrams: NGramIndex | None = None
    bloom_filter: NGramBloomFilter | None = None
    is_duplicate: np.ndarray | None = None


def get_ngram_order(is_alphabetic: bool) -> int:
    """Return the n-gram order. `is_alphabetic` is whether the tokens are letters."""
    return _CHARACTER_NGRAM_ORDER if is_alphabetic else _WORD_NGRAM_ORDER


def build_ngram_index(data: TrainingData) -> NGramIndex:
    """Count the n-grams of `data`."""
    train = data.split.train
    validation = data.split.validation
    train_lm = _train_ngram_lm(train, data)
    if validation is None:
        return NGramIndex(final_lm=train_lm, train_lm=train_lm)
    probabilities = prune_singletons(train_lm).score_sequence(validation, data.profile.is_list)
    final_lm = train_lm
    if data.split.is_held_out and len(validation) > len(train) / _MAX_UNCOUNTED_RATIO:
        final_lm = _train_ngram_lm(TokenSequence.concatenate([train, validation]), data)
    return NGramIndex(final_lm=final_lm, train_lm=train_lm, pruned_probabilities=probabilities)


def build_corpus_index(
    data: TrainingData, ngrams: NGramIndex | None, inherited_filter: NGramBloomFilter | None
) -> CorpusIndex:
    """Build a Bloom filter, and find the validation passages that also occur in training.

    Args:
        data: The preprocessed text.
        ngrams: The n-gram models to include in the result.
        inherited_filter: The filter of the model that is continued, whose text stays guarded.
    """
    profile = data.profile
    train = data.split.train
    validation = data.split.validation
    token_table = TokenTable(data.tokenizer, data.vocabulary, profile)
    bloom_filter = NGramBloomFilter.allocate(token_table, train.count_tokens(len(data.vocabulary)))
    bloom_filter.add_tokens(train.token_ids, token_table)
    bloom_filter.item_hashes = np.unique(_hash_items(train, data))

    is_duplicate = None
    if validation is not None:
        is_duplicate = bloom_filter.mark_copied_tokens(
            validation.token_ids, token_table, profile.default_copy_length
        )
        bloom_filter.add_tokens(validation.token_ids, token_table)
        item_hashes = _hash_items(validation, data)
        if len(item_hashes):
            is_duplicate_item = np.isin(item_hashes, bloom_filter.item_hashes)
            is_duplicate |= is_duplicate_item.repeat(np.diff(validation.line_offsets))
            bloom_filter.item_hashes = np.union1d(bloom_filter.item_hashes, item_hashes)
    if data.split.boundary_contexts is not None:
        bloom_filter.add_tokens(data.split.boundary_contexts.token_ids, token_table)
    if inherited_filter is not None and inherited_filter.ngram_size == profile.bloom_ngram_size:
        bloom_filter.merge_from(inherited_filter)
    return CorpusIndex(ngrams=ngrams, bloom_filter=bloom_filter, is_duplicate=is_duplicate)


def _train_ngram_lm(sequence: TokenSequence, data: TrainingData) -> KneserNeyLM:
    is_list = data.profile.is_list
    max_tokens = _MAX_NGRAM_CHARACTERS if data.is_alphabetic else _MAX_NGRAM_WORDS
    sample = subsample_sequence(sequence, max_tokens, is_list)
    order = get_ngram_order(data.is_alphabetic)
    return train_kneser_ney(sample.token_ids, len(data.vocabulary), order, is_list)


def _hash_items(sequence: TokenSequence, data: TrainingData) -> np.ndarray:
    """Return the hash of each line of `sequence`. A text that is not a list has no items."""
    if not data.profile.is_list:
        return np.zeros(0, np.uint64)
    hashes: list[int] = []
    chunk_offsets = [*sequence.line_offsets[:-1:_ITEMS_PER_CHUNK], len(sequence)]
    for start, end in pairwise(chunk_offsets):
        tokens = data.vocabulary.decode(sequence.token_ids[start:end].tolist())
        items = data.tokenizer.detokenize(tokens).split(NEWLINE)[:-1]
        hashes += map(hash_item, items)
    return np.array(hashes, np.uint64)
