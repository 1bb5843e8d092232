"""The kernels, compiled and interpreted, against a direct implementation of the n-gram hashes."""

import zlib
from collections import Counter
from unittest import mock

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from textgen.classify.linear.features import CHAR_KIND, PHRASE_KIND, WORD_KIND, FeatureConfig
from textgen.classify.linear.jit import Kernel
from textgen.classify.linear.token_codes import map_encoded_batches
from textgen.classify.linear.vocabulary import NGramVocabulary
from textgen.classify.preprocessing import TextPreprocessor
from textgen.text.standardiser import Standardiser
from textgen.text.tokenizers import BasicTokenizer, CharacterTokenizer, is_word_token

EDGE_CASE_CHARACTERS = "aB1 '’_.<&\t\n\x1c\0\xa0\u2003é\u0301İ猫กำ്👩\u200d🔬🇮🇪\u0600ᄀ"
TEXTS = st.lists(
    st.text(EDGE_CASE_CHARACTERS, max_size=12) | st.text(max_size=6), min_size=1, max_size=4
)
TOKENIZERS = st.sampled_from([BasicTokenizer(), BasicTokenizer(), CharacterTokenizer()])
CONFIGS = st.sampled_from(
    [
        FeatureConfig(max_token_order=3, min_char_order=4, max_char_order=5),
        FeatureConfig(max_token_order=1, binary=False),
    ]
)
apostrophe_example = example(
    texts=["it's 'a''b' c'", "", " ", "a a a a"],
    tokenizer=BasicTokenizer(),
    config=FeatureConfig(max_token_order=2, max_char_order=5),
)


def iter_ngram_hashes(codes, orders, kind):
    for order in orders:
        for start in range(len(codes) - order + 1):
            state = 0
            for code in codes[start : start + order]:
                state = (state ^ state >> 29 ^ code) * 0x9E3779B97F4A7C15 % 2**64
            is_word = kind == PHRASE_KIND and order == 1 and code % 2
            yield state >> 22 << 20 | int(WORD_KIND if is_word else kind)


def count_segments(tokens, config):
    """Return the counts of token n-grams and of character n-grams, as model files define them."""
    padded_tokens = ["", *tokens, ""] if tokens and config.max_token_order > 1 else tokens
    token_codes = [
        2 * zlib.crc32(token.encode()) + 2 + is_word_token(token.lstrip())
        for token in padded_tokens
    ]
    char_codes = [ord(character) + 1 for character in f" {' '.join(tokens)} "] if tokens else []
    token_orders = range(1, config.max_token_order + 1)
    char_orders = range(config.min_char_order, config.max_char_order + 1)
    return [
        Counter(iter_ngram_hashes(token_codes, token_orders, PHRASE_KIND)),
        Counter(iter_ngram_hashes(char_codes, char_orders, CHAR_KIND)),
    ]


def build_case(texts, tokenizer, config):
    """Return a preprocessor, each segment's counts, and a vocabulary of half of the n-grams."""
    preprocessor = TextPreprocessor(Standardiser(strip_html=True), tokenizer)
    segments = [
        segment for text in texts for segment in count_segments(preprocessor.tokenize(text), config)
    ]
    known_hashes = sorted({1 << 20}.union(*segments))[::2]  # never empty
    return preprocessor, segments, NGramVocabulary(config, np.array(known_hashes, np.uint64))


def count_with_kernels(texts, preprocessor, vocabulary):
    (matrix,) = map_encoded_batches(vocabulary.count_ngrams, texts, preprocessor, True)
    return matrix


@given(texts=TEXTS, tokenizer=TOKENIZERS, config=CONFIGS)
@apostrophe_example
def test_the_kernels_count_the_ngrams_of_the_tokenizer(texts, tokenizer, config):
    preprocessor, segments, vocabulary = build_case(texts, tokenizer, config)
    matrix = count_with_kernels(texts, preprocessor, vocabulary)
    for expected, start, end in zip(segments, matrix.offsets[:-1], matrix.offsets[1:], strict=True):
        hashes = vocabulary.hashes[matrix.columns[start:end]].tolist()
        assert sorted(hashes) == sorted(expected.keys() & vocabulary.hashes.tolist())
        if not config.binary:
            assert matrix.counts[start:end].tolist() == [expected[key] for key in hashes]


@given(texts=TEXTS, tokenizer=TOKENIZERS, config=CONFIGS)
@apostrophe_example
def test_interpreted_and_compiled_scores_are_bit_identical(texts, tokenizer, config):
    preprocessor, _, vocabulary = build_case(texts, tokenizer, config)
    rng = np.random.default_rng(0)
    idf_squared = 1 + rng.random(len(vocabulary), np.float32)
    weights = rng.standard_normal((3, len(vocabulary)), np.float32)

    def compute_scores():
        matrix = count_with_kernels(texts, preprocessor, vocabulary)
        return matrix.compute_scores(np.arange(len(texts)), idf_squared, weights)

    with mock.patch.object(Kernel, "is_interpreted", True):
        interpreted_scores = compute_scores()
    np.testing.assert_array_equal(interpreted_scores, compute_scores(), strict=True)
