import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import write_file
from textgen import corpus, text
from textgen.corpus import load_corpus
from textgen.errors import ParameterError, TextgenError

LINES = "I love my dog.\nYou love my cat!\n\nHello\n"


def test_prefix_sequences_have_at_least_two_tokens():
    assert corpus.prefix_sequences([[4, 2, 7], [1]]) == [[4, 2], [4, 2, 7]]


def test_one_hot_encodes_each_label():
    assert corpus.one_hot([2, 0], 3).tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("label", [-1, 3])
def test_one_hot_rejects_out_of_range_label(label):
    with pytest.raises(TextgenError, match="between 0 and 2"):
        corpus.one_hot([label], 3)


def decode_examples(loaded_corpus):
    inputs, labels = loaded_corpus.build_examples()
    return [
        (loaded_corpus.decode(prefix), loaded_corpus.decode(label.argmax()))
        for prefix, label in zip(inputs, labels, strict=True)
    ]


def test_word_examples_are_the_prefixes_of_each_line():
    assert decode_examples(load_corpus(write_file("lines.txt", LINES))) == [
        ("i", "love"),
        ("i love", "my"),
        ("i love my", "dog"),
        ("you", "love"),
        ("you love", "my"),
        ("you love my", "cat"),
    ]


def test_character_examples_keep_case_and_punctuation():
    examples = decode_examples(load_corpus(texts=["Hé!\nOk"], level="char"))
    assert examples == [("H", "é"), ("Hé", "!"), ("O", "k")]


def test_long_prefix_keeps_its_last_tokens():
    examples = decode_examples(load_corpus(texts=["a b c d"], max_prefix_length=2))
    assert examples == [("a", "b"), ("a b", "c"), ("b c", "d")]


@given(st.lists(st.lists(st.sampled_from("abcde"), min_size=2, max_size=8), min_size=1))
def test_examples_equal_padded_prefix_sequences(token_lines):
    lines = [" ".join(tokens) for tokens in token_lines]
    loaded_corpus = load_corpus(texts=["\n".join(lines)])
    padded = text.pad(text.prefix_sequences([loaded_corpus.encode(line) for line in lines]))
    inputs, labels = loaded_corpus.build_examples()
    np.testing.assert_array_equal(inputs, padded[:, :-1])
    np.testing.assert_array_equal(labels, np.eye(loaded_corpus.vocab_size)[padded[:, -1]])


def test_unknown_word_is_encoded_as_zero():
    assert load_corpus(texts=[LINES]).encode("Love zebras") == [2, 0]


@pytest.mark.parametrize("token_ids", [[-1], [99], [[2, 3]], np.float32([0, 1, 0])])
def test_decode_rejects_what_is_not_a_sequence_of_ids(token_ids):
    with pytest.raises(ParameterError, match="argmax"):
        load_corpus(texts=[LINES]).decode(token_ids)


def test_oversized_examples_are_refused_before_allocation():
    distinct_words = " ".join(f"w{index}" for index in range(25_000))
    with pytest.raises(TextgenError, match=r"2\.5 GB.*iter_batches"):
        load_corpus(texts=[distinct_words], keep_private=True).build_examples()


def test_tokens_outside_the_vocabulary_are_counted():
    notes = load_corpus(texts=[LINES], max_vocabulary=3).notes
    assert notes[-1].startswith("5 tokens are masked or outside the vocabulary")


def test_private_strings_stay_out_of_the_vocabulary():
    loaded_corpus = load_corpus(texts=["write to mary.byrne@example.com today"])
    assert "byrne" not in " ".join(loaded_corpus.vocabulary.tokens)


def test_text_without_examples_is_refused():
    with pytest.raises(TextgenError, match="two or more words"):
        load_corpus(texts=["one\nword"])


def test_subword_level_is_refused():
    with pytest.raises(ParameterError, match="one of word, char"):
        load_corpus(texts=[LINES], level="subword")
