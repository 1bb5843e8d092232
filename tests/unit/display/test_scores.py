"""Explaining a model's score."""

import math

import pytest

from tests.support.files import FORMAT_2_DIRECTORY
from textgen.display.scores import explain_score

DATA_DIRECTORY = FORMAT_2_DIRECTORY / "data"


@pytest.mark.parametrize(
    ("level", "noun"), [("word", "word"), ("subword", "word piece"), ("char", "character")]
)
def test_perplexity_is_a_number_of_equally_likely_tokens(level, noun):
    explanation = explain_score({"kind": "generator", "level": level, "valid_loss": math.log(35.7)})
    assert f"each next {noun} as if it had to pick from about 36 equally" in explanation


def test_accuracy_is_a_count_of_texts():
    explanation = explain_score({"kind": "classifier", "valid_loss": 0.5, "valid_accuracy": 0.744})
    assert "about 74 of every 100" in explanation


def test_model_without_a_score_has_no_explanation():
    assert explain_score({"kind": "generator", "level": "word"}) is None


@pytest.mark.parametrize(
    ("arguments", "model_name", "expected"),
    [
        (["info"], "char", "each next character"),
        (["info"], "nb", "of every 100"),
        (["eval", DATA_DIRECTORY / "test-verse.txt"], "word", "reading this text"),
        (["classify", "eval", DATA_DIRECTORY / "reviews.csv"], "nb", "Precision is"),
    ],
)
def test_command_explains_its_score(invoke_cli, arguments, model_name, expected):
    model_path = FORMAT_2_DIRECTORY / f"{model_name}.safetensors"
    assert expected in invoke_cli(*arguments, "--model", model_path).stdout
