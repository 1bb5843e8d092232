"""`textgen.corpus` and `textgen.from_keras`, with a network that a user builds and fits."""

import math

import numpy as np
import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY
from textgen.corpus import load_corpus
from textgen.errors import ParameterError, TextgenError
from textgen.training.backends import import_keras

LINES = ["the cat sat on a mat", "my dog ran to the sea", "we all went home by train"]
EPOCHS = 25


@pytest.fixture(scope="module")
def keras():
    return import_keras()


@pytest.fixture(scope="module")
def corpus():
    return load_corpus(texts=["\n".join(LINES)])


def build_network(keras, prefix_length, output_size, activation="softmax"):
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [
            keras.Input((prefix_length,), dtype="int32"),
            keras.layers.Embedding(30, 16),
            keras.layers.Flatten(),
            keras.layers.Dense(output_size, activation=activation),
        ]
    )


@pytest.fixture(scope="module")
def network(keras, corpus):
    network = build_network(keras, corpus.prefix_length, corpus.vocab_size)
    network.compile(keras.optimizers.Adam(0.02), "categorical_crossentropy")
    network.fit(corpus.iter_batches(4, shuffle=True), epochs=EPOCHS, verbose=0)
    return network


@pytest.fixture(scope="module")
def model(network, corpus):
    return textgen.from_keras(network, corpus)


def test_batches_concatenate_to_the_examples(corpus):
    batches = list(corpus.iter_batches(4))
    for parts, expected in zip(zip(*batches, strict=True), corpus.build_examples(), strict=True):
        np.testing.assert_array_equal(np.concatenate(parts), expected)


def test_next_advances_through_the_batches(corpus):
    batches = corpus.iter_batches(10)
    assert [len(next(batches)[0]), len(next(batches)[0])] == [10, 5]


def test_each_epoch_is_a_new_permutation(corpus):
    batches = corpus.iter_batches(corpus.example_count, shuffle=True)
    first_inputs = batches[0][0].tolist()
    batches.on_epoch_end()
    second_inputs = batches[0][0].tolist()
    assert first_inputs != second_inputs
    assert sorted(second_inputs) == sorted(corpus.build_examples()[0].tolist())


def test_fit_reads_every_batch_in_every_epoch(network, corpus):
    assert int(network.optimizer.iterations) == EPOCHS * math.ceil(corpus.example_count / 4)


def test_greedy_generation_recalls_a_training_line(model):
    assert model.generate("My dog", length=4, temperature=0) == "My dog ran to the sea"


def test_next_tokens_are_the_networks_probabilities(model, network):
    probabilities = np.asarray(network(model.encode("the cat")))
    assert model.next_tokens("the cat", 1) == [(" sat", pytest.approx(probabilities.max(), 1e-4))]


def test_required_and_banned_words_apply(model):
    words = model.generate("my", length=8, include=["train"], ban=["dog"], random_seed=0).split()
    assert "train" in words
    assert "dog" not in words


def test_evaluate_prefers_the_training_order(model):
    reversed_lines = [" ".join(line.split()[::-1]) for line in LINES]
    assert model.evaluate(texts=LINES).loss < model.evaluate(texts=reversed_lines).loss


def test_save_refers_to_keras(model):
    with pytest.raises(TextgenError, match=r"keras\(\)\.save"):
        model.save("model.safetensors")


@pytest.mark.parametrize(
    ("extra_length", "extra_size", "activation", "expected_message"),
    [
        (1, 0, "softmax", "failed on such an input"),
        (0, 1, "softmax", "has shape"),
        (0, 0, None, "softmax"),
    ],
)
def test_incompatible_network_is_refused(
    keras, corpus, extra_length, extra_size, activation, expected_message
):
    network = build_network(
        keras, corpus.prefix_length + extra_length, corpus.vocab_size + extra_size, activation
    )
    with pytest.raises(ParameterError, match=expected_message):
        textgen.from_keras(network, corpus)


def test_textbook_keras_model_has_the_courses_layers():
    layers = textgen.load(FORMAT_2_DIRECTORY / "textbook.safetensors").keras().layers
    assert [type(layer).__name__ for layer in layers] == ["Embedding", "Bidirectional", "Dense"]
