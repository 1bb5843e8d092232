"""The keys of the `--json` output, which scripts depend on."""

import pytest

from tests.support.files import FORMAT_1_DIRECTORY, build_csv, parse_json_lines, write_file
from textgen.classify.cross_validation.comparison import ComparisonResult
from textgen.classify.metrics import Evaluation, Mistake
from textgen.cli.schemas import serialize_comparison
from textgen.messages import Message

GENERATOR_FLAG = f"--model={FORMAT_1_DIRECTORY / 'word.safetensors'}"
CLASSIFIER_FLAG = f"--model={FORMAT_1_DIRECTORY / 'linear.safetensors'}"


@pytest.mark.parametrize(
    ("arguments", "expected_keys"),
    [
        (["read", "a.csv"], "text label"),
        (
            ["generate", GENERATOR_FLAG, "--plain", "--length", 3],
            "text tokens log_probability ended",
        ),
        (["next", GENERATOR_FLAG], "text probability"),
        (
            ["eval", "a.csv", GENERATOR_FLAG],
            "tokens loss perplexity bits_per_char unknown_rate network_loss notes",
        ),
        (
            ["tokenize", "a.csv", "--decode", "--matrix", "count"],
            "vocabulary word_counts document_counts sequences texts matrix",
        ),
        (["classify", "predict", "the food", CLASSIFIER_FLAG], "text label probabilities"),
        (
            ["classify", "predict", "", CLASSIFIER_FLAG, "--explain"],
            "text label probabilities warning explanation",
        ),
    ],
    ids=["read", "generate", "next", "eval", "tokenize", "predict", "predict with warning"],
)
def test_json_keys(invoke_cli, arguments, expected_keys):
    write_file("a.csv", build_csv([("the sea", "a"), ("the shore", "b")] * 5))
    first_record = parse_json_lines(invoke_cli(*arguments, "--json").stdout)[0]
    assert list(first_record) == expected_keys.split()


def test_comparison_record_nests_the_evaluation_and_spells_notes_with_flags():
    scores = {
        "examples": 1,
        "accuracy": 0.1,
        "precision": 0.2,
        "recall": 0.3,
        "f1": 0.4,
        "labels": ["a", "b"],
        "confusion": [[0, 1], [0, 0]],
        "per_class": {},
        "macro_f1": 0.5,
        "auc": None,
    }
    mistake = {"text": "the sea", "label": "a", "predicted": "b", "probability": 0.9}
    evaluation = Evaluation(
        **scores, most_wrong=[Mistake(**mistake)], notes=[Message("Set `text_column`.")]
    )
    result = ComparisonResult("nb", evaluation, train_seconds=2.0, predict_seconds=1.0)
    assert serialize_comparison(result) == {
        "arch": "nb",
        "evaluation": scores | {"most_wrong": [mistake], "notes": ["Set --text-column."]},
        "train_seconds": 2.0,
        "predict_seconds": 1.0,
        "folds": {},
        "spread": {},
    }
