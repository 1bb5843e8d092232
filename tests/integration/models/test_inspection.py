"""The commands that inspect a trained generator."""

import struct
from pathlib import Path

import numpy as np
import pytest

import textgen
from tests.support.files import parse_json_lines

PNG_SIZE_BYTES = slice(16, 24)
SPREADSHEET_SPECIAL_CHARACTERS = '=+-@"'


def test_next_prints_the_models_probabilities_as_json(invoke_cli, word_model):
    expected = dict(word_model.next_tokens("He went", 5))
    result = invoke_cli("next", "He went", "--top", 5, "--model", word_model.path, "--json")
    printed = dict(row.values() for row in parse_json_lines(result.stdout))
    assert list(printed) == list(expected)
    assert printed == pytest.approx(expected, rel=1e-5)


def test_next_prints_the_top_token_first(invoke_cli, word_model):
    text, probability = word_model.next_tokens("He went", 5)[0]
    result = invoke_cli("next", "He went", "--top", 5, "--model", word_model.path)
    assert result.stdout.split()[:2] == [text.strip(), f"{probability:.1%}"]


def test_plot_writes_a_png(invoke_cli, word_model):
    invoke_cli("plot", word_model.path.parent, "--out", "a.png")
    assert struct.unpack(">II", Path("a.png").read_bytes()[PNG_SIZE_BYTES]) == (1200, 480)


def test_plot_rejects_an_output_that_is_not_an_image(invoke_cli, word_model):
    invoke_cli("plot", word_model.path.parent, "--out", word_model.path, error=".png")


def test_tensorboard_log_has_the_validation_loss(word_model):
    (log_path,) = (word_model.path.parent / "tensorboard").iterdir()
    assert b"valid_loss" in log_path.read_bytes()


def test_nearest_embeddings_are_other_similar_words(word_model):
    neighbours = dict(textgen.embeddings.near(word_model, "he", 20))
    assert {"she", "I", "they"} & neighbours.keys()
    assert "he" not in neighbours


def test_nearest_embeddings_reject_an_unknown_word(invoke_cli, word_model):
    invoke_cli("embeddings", "near", "xylophone", "--model", word_model.path, error="no token")


@pytest.fixture(scope="module")
def embeddings_directory(invoke_cli_in, tmp_path_factory, word_model):
    directory = tmp_path_factory.mktemp("embeddings")
    invoke_cli_in(directory, "embeddings", "export", "--model", word_model.path, "--out", "out")
    return directory / "out"


def test_exported_embeddings_match_their_names(embeddings_directory, word_model):
    names = (embeddings_directory / "metadata.tsv").read_text("utf-8").splitlines()
    vectors = np.loadtxt(embeddings_directory / "vectors.tsv")
    assert len(names) == len(vectors)
    expected = word_model.embedding[word_model.vocabulary.token_to_id["he"]]
    np.testing.assert_allclose(vectors[names.index("he")], expected, atol=1e-5)


def test_exported_embedding_names_are_safe_in_a_spreadsheet(embeddings_directory):
    for name in (embeddings_directory / "metadata.tsv").read_text("utf-8").splitlines():
        assert name.strip()
        assert name[0] not in SPREADSHEET_SPECIAL_CHARACTERS
