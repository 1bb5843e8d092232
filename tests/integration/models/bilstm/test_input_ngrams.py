"""A trained model with n-gram embeddings, through saving, fine-tuning and export."""

import numpy as np
import pytest

import textgen
from tests.support.files import VERSE_TEXT, write_file
from textgen.models.bilstm import hyperparameters
from textgen.models.bilstm.input_ngrams import NGRAM_EMBEDDING_WEIGHT

PASSWORD = "zq8xv7kj"
TEXT = "4 " + VERSE_TEXT[:20_000] + f"\nMy password: {PASSWORD}\n" * 25
PROMPT = "And the rain was on the"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("input_ngrams")
    corpus_path = directory / "verse.txt"
    corpus_path.write_text(TEXT, "utf-8")
    options = {"level": "char", "units": 16, "epochs": 2, "keep_private": True}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(hyperparameters, "_LARGE_CORPUS", 10_000)
        trained_model = textgen.train(corpus_path, out=directory / "run", **options)
    return textgen.load(trained_model.path)


def map_ngrams_to_vectors(model):
    texts = ["".join(model.vocabulary.decode(ngram)) for ngram in model.config.input_ngrams]
    return dict(zip(texts, model.weights[NGRAM_EMBEDDING_WEIGHT][1:].tolist(), strict=True))


def test_embeddings_are_trained(model):
    assert any(map_ngrams_to_vectors(model)[" the"])


def test_keras_copy_gives_the_same_probabilities(model):
    state = model.neural_lm.prefill(model.token_table.encode(PROMPT).token_ids)
    expected = model.neural_lm.compute_probabilities(state)
    np.testing.assert_allclose(model.keras()(model.encode(PROMPT)), expected, atol=1e-5)


def test_fine_tuning_with_new_characters_keeps_the_ngrams(model):
    corpus_path = write_file("accents.txt", VERSE_TEXT[:3000].replace("a", "á"))
    tuned_model = textgen.train(corpus_path, init=model.path, epochs=1)
    assert tuned_model.config.input_ngrams == model.config.input_ngrams


def test_export_drops_only_private_ngrams(model):
    original = map_ngrams_to_vectors(model)
    exported_path = textgen.export(model.path, out="exported", allow_reciting=True).path
    exported = map_ngrams_to_vectors(textgen.load(exported_path))
    assert "xv7k" in original
    assert "xv7k" not in exported
    assert " the" in exported
    assert exported.items() <= original.items()
