"""Training the neural classifiers, and their Keras and NumPy implementations."""

import numpy as np
import pytest

import textgen
from tests.fixtures.format2.write_fixtures import resume_run
from tests.integration.classify.datasets import REVIEWS, write_theme_csv
from tests.support.files import FORMAT_1_DIRECTORY, FORMAT_2_DIRECTORY, write_file
from tests.support.weights import randomize_weights
from textgen.classify import train
from textgen.classify.metrics import compute_cross_entropy
from textgen.classify.neural.architectures import (
    NetworkConfig,
    build_padded_inputs,
    initialize_weights,
)
from textgen.classify.neural.scorer import NeuralScorer
from textgen.classify.options import NEURAL_ARCHITECTURES
from textgen.errors import TextgenError
from textgen.training.backends import initialize_device

MAX_LENGTH = 12
TOKEN_IDS = np.random.default_rng(0).integers(2, 9, (2, MAX_LENGTH)).astype(np.int32)
SEQUENCES = [TOKEN_IDS[0, :7], TOKEN_IDS[1, :2], TOKEN_IDS[0, :0]]
WORD_VECTORS = "4 3\nwave 1 0 0\ncow 0 1 0\ntram 0 0 1\nocean 0.9 0 0\n"


@pytest.fixture(params=NEURAL_ARCHITECTURES)
def random_scorer(request):
    config = NetworkConfig(
        arch=request.param,
        vocab_size=9,
        class_count=3,
        embedding_dim=6,
        hidden_size=5,
        layer_count=2,
        max_length=MAX_LENGTH,
        kernel_size=3,
    )
    weights = randomize_weights(initialize_weights(config, seed=0, is_char_level=False))
    return NeuralScorer(config, vocabulary=None, weights=weights)


def compute_unpadded_logits(scorer):
    return np.concatenate([scorer.compute_logits([token_ids]) for token_ids in SEQUENCES])


def test_padding_does_not_change_the_logits(random_scorer):
    logits = random_scorer.compute_batch_logits(build_padded_inputs(SEQUENCES, MAX_LENGTH))
    np.testing.assert_allclose(logits, compute_unpadded_logits(random_scorer), atol=1e-5)


def test_the_keras_loss_matches_numpy_inference(random_scorer):
    device = initialize_device("cpu", "float32")
    import keras

    from textgen.classify.neural.network import ClassifierNetwork

    inputs = build_padded_inputs(SEQUENCES, MAX_LENGTH) | {
        "targets": np.array([2, 0, 1], np.int32),
        "embedding_dropout_mask": np.float32(1),
        "feature_dropout_mask": np.float32(1),
    }
    network = ClassifierNetwork(
        random_scorer.config, random_scorer.weights, device, freeze_embeddings=False
    )
    tensors = keras.tree.map_structure(keras.ops.convert_to_tensor, inputs)
    loss, _, _ = network.compute_loss(tensors, {}, [])
    expected_loss = compute_cross_entropy(compute_unpadded_logits(random_scorer), inputs["targets"])
    assert float(loss) == pytest.approx(expected_loss, abs=1e-4)


@pytest.mark.parametrize("arch", ["dense", "pool", "gru", "bilstm", "conv"])
def test_the_exported_keras_model_gives_the_same_probabilities(arch):
    model = textgen.load(FORMAT_1_DIRECTORY / f"{arch}.safetensors")
    texts = [*REVIEWS["text"][:3], "", "zzq good"]
    expected = [list(prediction.probabilities.values()) for prediction in model.predict_all(texts)]
    assert np.allclose(model.keras()(model.encode(texts)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("arch", "level"),
    [
        ("dense", "word"),
        ("pool", "char"),
        ("rnn", "subword"),
        ("lstm", "word"),
        ("gru", "subword"),
        ("bilstm", "char"),
        ("conv", "char"),
    ],
)
def test_each_architecture_learns(arch, level):
    model = train(write_theme_csv(), arch=arch, level=level)
    assert model.evaluate(write_theme_csv("test.csv", seed=1)).accuracy > 0.9


def train_with_word_vectors(invoke_cli, vectors, *flags, error=None):
    arguments = ["--arch", "pool", "--embeddings", write_file("vectors.txt", vectors), *flags]
    return invoke_cli("classify", "train", write_theme_csv(), *arguments, error=error)


def get_embedding(model, word):
    return model.scorer.weights["embedding"][model.scorer.vocabulary.token_to_id[word]].tolist()


def test_word_vectors_are_frozen_and_cover_unseen_words(invoke_cli):
    result = train_with_word_vectors(invoke_cli, WORD_VECTORS)
    assert "cover 3 of 17 words" in result.stderr
    model = textgen.load()
    assert get_embedding(model, "wave") == [1, 0, 0]
    assert model.predict("the ocean").label == "sea"


def test_train_embeddings_updates_the_word_vectors(invoke_cli):
    result = train_with_word_vectors(invoke_cli, WORD_VECTORS, "--train-embeddings")
    assert "cover 3 of 17 words" in result.stderr
    assert get_embedding(textgen.load(), "wave") != [1, 0, 0]


@pytest.mark.parametrize("flags", [[], ["--train-embeddings"]])
def test_an_invalid_word_vector_is_reported_with_its_line(invoke_cli, flags):
    train_with_word_vectors(invoke_cli, "wave 1 0\ncow 1 x\n", *flags, error="line 2")


def test_an_older_run_does_not_resume_with_another_number_of_classes(tmp_path):
    checkpoint_path = FORMAT_2_DIRECTORY / "runs" / "conv.last.safetensors"
    with pytest.raises(TextgenError, match="The run has 2 classes, but the data now has 3"):
        resume_run("classifier", write_theme_csv(), checkpoint_path, tmp_path / "run")
