"""A bigram model that stands in for a trained one in tests of generation."""

import re
from typing import Any, NamedTuple

import numpy as np

from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.bloom_filter import NGramBloomFilter, hash_item
from textgen.generation.context import GenerationContext
from textgen.generation.profile import CorpusProfile
from textgen.generation.resources import DecodingSettings, GenerationResources
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.forms import Form
from textgen.generation.verse.lexicon import Lexicon
from textgen.text.tokenizers import CharacterTokenizer, Tokenizer, WordTokenizer
from textgen.text.vocabulary import NEWLINE_ID, Vocabulary

LEVELS = ("word", "subword", "char")
SMALL_TEXT = (
    "the cat sat on the mat,\n"
    "and the dog ran to the sea.\n"
    "a bird sang in the tree\n"
    "and the rat sat in a hat.\n"
)


class FixedLengthTokenizer(Tokenizer):
    """Subwords of up to two letters, each with the space before it."""

    name = "fixed_length"
    level = "subword"

    def tokenize(self, text):
        return re.findall(r" ?\w{1,2}|[\s\S]", text)


TOKENIZERS = {"word": WordTokenizer, "subword": FixedLengthTokenizer, "char": CharacterTokenizer}


class BigramPredictor:
    """A `Predictor` whose state is each row's last token id."""

    def __init__(self, token_ids, vocab_size, smoothing):
        counts = np.full((vocab_size, vocab_size), smoothing, np.float32)
        np.add.at(counts, (np.append(NEWLINE_ID, token_ids[:-1]), token_ids), 1)
        self.probabilities = counts / np.maximum(counts.sum(1, keepdims=True), 1e-30)
        self.prefilled_labels = []

    def prefill(self, token_ids, label_index=None):
        self.prefilled_labels.append(label_index)
        return np.append(NEWLINE_ID, token_ids)[-1:]

    def decode_step(self, state, token_ids):
        return token_ids.copy()

    def reorder_state(self, state, row_indices):
        return state[row_indices]

    def predict(self, state, familiarity=0):
        return self.probabilities[state], self.probabilities[state]


def build_token_table(text=SMALL_TEXT, level="word", **profile_fields):
    tokenizer = TOKENIZERS[level]()
    vocabulary = Vocabulary(dict.fromkeys(["\n", *tokenizer.tokenize(text)]))
    return TokenTable(tokenizer, vocabulary, CorpusProfile(level=level, **profile_fields))


def build_bloom_filter(text, token_table):
    token_ids = token_table.encode(text).token_ids
    token_counts = np.bincount(token_ids, minlength=token_table.vocab_size)
    bloom_filter = NGramBloomFilter.allocate(token_table, token_counts)
    bloom_filter.add_tokens(token_ids, token_table)
    if token_table.profile.is_list:
        bloom_filter.item_hashes = np.unique(np.array([*map(hash_item, text.split())], np.uint64))
    return bloom_filter


def build_resources(
    text=SMALL_TEXT,
    level="word",
    *,
    smoothing=0.01,
    form=None,
    with_bloom_filter=False,
    settings=None,
    **profile_fields,
):
    """Return a bigram model of `text`. With `smoothing=0`, it generates only bigrams of `text`."""
    token_table = build_token_table(text, level, **profile_fields)
    token_ids = token_table.encode(text).token_ids
    lexicon = Lexicon(form or Form(kind="prose"))
    return GenerationResources(
        predictor=BigramPredictor(token_ids, token_table.vocab_size, smoothing),
        token_table=token_table,
        bloom_filter=build_bloom_filter(text, token_table) if with_bloom_filter else None,
        settings=settings or DecodingSettings(),
        has_learned_form=form is not None,
        get_lexicon=lambda: lexicon,
    )


def build_context(resources, prompt="", **options):
    return GenerationContext(resources, prompt, GenerationConfig(**{"random_seed": 0} | options))


class FeedResult(NamedTuple):
    state: Any
    status: int
    consumed_text: str  # including the token that has `status`


@np.errstate(over="ignore")
def feed_text(constraint, token_table, text, prompt=""):
    """Advance `constraint` through `text`, and stop at the first status that is not OK."""
    encoded_prompt = token_table.encode(prompt)
    encoded = token_table.encode(prompt + text)
    assert not encoded.unknown_tokens
    token_ids = encoded.token_ids[len(encoded_prompt.token_ids) :].astype(np.int64)
    state = constraint.create_state(encoded_prompt)
    for count, token_id in enumerate(token_ids, 1):
        state, status = constraint.advance_state(state, token_id)
        if status != ConstraintStatus.OK:
            return FeedResult(state, status, token_table.decode(token_ids[:count], encoded_prompt))
    return FeedResult(state, ConstraintStatus.OK, text)
