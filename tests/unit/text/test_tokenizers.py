import pytest
from hypothesis import given
from hypothesis import strategies as st

from textgen.text.tokenizers import (
    BasicTokenizer,
    CharacterTokenizer,
    LowercaseWordTokenizer,
    WhitespaceTokenizer,
    WordTokenizer,
    deserialize_tokenizer,
)

PUNCTUATED_SENTENCE = "\"Don't,\" said Dr. O'Neil (aged 3.5)."


@pytest.mark.parametrize("tokenizer_class", [WordTokenizer, CharacterTokenizer])
@given(text=st.text("ab1 .,'’-\"()\n\té\u0301猫🚀ᐧ", max_size=40) | st.text(max_size=20))
def test_tokenization_is_lossless(tokenizer_class, text):
    tokenizer = tokenizer_class()
    assert tokenizer.detokenize(tokenizer.tokenize(text)) == text


def test_word_tokenizer_keeps_contractions_and_decimals_whole():
    assert {"Don't", "O'Neil", "3.5"} <= set(WordTokenizer().tokenize(PUNCTUATED_SENTENCE))


def test_word_tokenizer_preserves_case_and_punctuation():
    tokenizer = WordTokenizer()
    assert tokenizer.detokenize(tokenizer.tokenize(PUNCTUATED_SENTENCE)) == PUNCTUATED_SENTENCE


@pytest.mark.parametrize(
    ("tokenizer_class", "text", "expected_tokens"),
    [
        (WordTokenizer, "नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        (CharacterTokenizer, "👩‍🔬e\u0301", ["👩‍🔬", "e\u0301"]),
        (BasicTokenizer, "猫睡 don’t 👩‍🔬!", ["猫", "睡", "don't", "👩‍🔬", "!"]),
    ],
)
def test_grapheme_clusters_are_not_split(tokenizer_class, text, expected_tokens):
    assert tokenizer_class().tokenize(text) == expected_tokens


def test_subword_tokenizer_is_lossless_on_unseen_characters(subword_tokenizer):
    text = "The  harbour’s Zürich\n\nquay 猫"
    assert subword_tokenizer.detokenize(subword_tokenizer.tokenize(text)) == text


def test_subword_tokenizer_merges_frequent_sequences(subword_tokenizer):
    assert len(subword_tokenizer.tokenize("the morning")) < 5


@pytest.mark.parametrize(
    ("name", "tokenizer_class"),
    [
        ("char", CharacterTokenizer),
        ("word", WordTokenizer),
        ("pretokenized", WhitespaceTokenizer),
        ("plain", LowercaseWordTokenizer),
        ("bare", BasicTokenizer),
    ],
)
def test_saved_name_selects_tokenizer_class(name, tokenizer_class):
    assert type(deserialize_tokenizer({"name": name})) is tokenizer_class


def test_subword_tokenizer_round_trips_through_serialization(subword_tokenizer):
    restored = deserialize_tokenizer(subword_tokenizer.serialize())
    assert restored.tokenize("the morning") == subword_tokenizer.tokenize("the morning")
