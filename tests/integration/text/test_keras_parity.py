"""`textgen.text` gives the same results as Keras's legacy preprocessing utilities."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from textgen import text

TEXT_LISTS = st.lists(st.text("abcAB é'’ ,.!-\t\u00a0", max_size=30), min_size=1, max_size=8)
PADDING_SIDES = st.sampled_from(["pre", "post"])
VECTORISER_ARGUMENTS = st.fixed_dictionaries(
    {
        "texts": TEXT_LISTS,
        "level": st.sampled_from(["word", "char"]),
        "max_words": st.sampled_from([None, 2, 6]),
        "oov_token": st.sampled_from([None, "<OOV>"]),
    }
)


@pytest.fixture(scope="module")
def keras_preprocessing():
    import tensorflow as tf

    return tf.keras.preprocessing


@pytest.fixture(scope="module")
def fit_keras_tokenizer(keras_preprocessing):
    def fit_tokenizer(texts, level, max_words, oov_token):
        tokenizer = keras_preprocessing.text.Tokenizer(
            num_words=max_words, oov_token=oov_token, char_level=level == "char"
        )
        tokenizer.fit_on_texts(texts)
        return tokenizer

    return fit_tokenizer


@given(arguments=VECTORISER_ARGUMENTS)
def test_vocabulary_and_counts_match_keras(fit_keras_tokenizer, arguments):
    vectoriser = text.Vectoriser(**arguments)
    keras_tokenizer = fit_keras_tokenizer(**arguments)
    assert list(vectoriser.vocabulary.items()) == list(keras_tokenizer.word_index.items())
    assert vectoriser.word_counts == dict(keras_tokenizer.word_counts)
    assert vectoriser.document_counts == dict(keras_tokenizer.word_docs)


@given(arguments=VECTORISER_ARGUMENTS, unseen_texts=TEXT_LISTS)
def test_sequences_match_keras(fit_keras_tokenizer, arguments, unseen_texts):
    texts = arguments["texts"] + unseen_texts
    expected = fit_keras_tokenizer(**arguments).texts_to_sequences(texts)
    assert text.Vectoriser(**arguments).sequences(texts) == expected


@given(arguments=VECTORISER_ARGUMENTS, unseen_texts=TEXT_LISTS)
def test_decoded_texts_match_keras(fit_keras_tokenizer, arguments, unseen_texts):
    # Keras joins characters with spaces, which cannot be restored around a multi-character token.
    is_char_level = arguments["level"] == "char"
    assume(not (is_char_level and arguments["oov_token"]))
    vectoriser = text.Vectoriser(**arguments)
    sequences = vectoriser.sequences(arguments["texts"] + unseen_texts)
    decoded_texts = vectoriser.texts(text.pad(sequences))
    if is_char_level:
        decoded_texts = [" ".join(decoded_text) for decoded_text in decoded_texts]
    assert decoded_texts == fit_keras_tokenizer(**arguments).sequences_to_texts(sequences)


@pytest.mark.parametrize("mode", ["binary", "count", "freq", "tfidf"])
@given(arguments=VECTORISER_ARGUMENTS, unseen_texts=TEXT_LISTS)
def test_matrix_matches_keras(fit_keras_tokenizer, mode, arguments, unseen_texts):
    vectoriser = text.Vectoriser(**arguments)
    assume(vectoriser.vocabulary)
    expected = fit_keras_tokenizer(**arguments).texts_to_matrix(unseen_texts, mode)
    np.testing.assert_allclose(vectoriser.matrix(unseen_texts, mode), expected)


@given(texts=TEXT_LISTS)
def test_hashing_matches_keras_with_md5(keras_preprocessing, texts):
    expected = [keras_preprocessing.text.hashing_trick(line, 50, "md5") for line in texts]
    assert text.Vectoriser(texts, hash_size=50).sequences(texts) == expected


@given(
    sequences=st.lists(st.lists(st.integers(1, 9), max_size=6), min_size=1),
    length=st.sampled_from([None, 1, 4]),
    padding=PADDING_SIDES,
    truncating=PADDING_SIDES,
    value=st.sampled_from([0, -1]),
)
def test_padding_matches_keras(keras_preprocessing, sequences, length, padding, truncating, value):
    options = {"padding": padding, "truncating": truncating, "value": value}
    expected = keras_preprocessing.sequence.pad_sequences(sequences, length, **options)
    assert text.pad(sequences, length, **options).tolist() == expected.tolist()
