"""`audit`, and the keywords that it shares with `compare`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.integration.classify.datasets import build_theme_rows
from tests.support.files import build_csv, write_file
from tests.support.tiny_encoder import write_tiny_encoder
from textgen.classify import audit, compare
from textgen.classify.cross_validation.temporary_model import fit_temporary_classifier
from textgen.classify.metrics import HeldOutPredictions
from textgen.errors import ParameterError

ROWS = build_theme_rows()
# Row 1 is the first of its class, which the folds of `train` never hold out.
WRONG_LABEL_BY_ROW = {1: "town", 75: "sea", 180: "farm"}
MISLABELLED_ROWS = [
    (text, WRONG_LABEL_BY_ROW.get(row, label)) for row, (text, label) in enumerate(ROWS, start=1)
]


@pytest.mark.parametrize("arch", ["linear", "nb", "encoder", "pool"])
def test_audit_lists_the_mislabelled_rows_first(arch, monkeypatch):
    def fit_naive_bayes(dataset, options, *arguments):
        return fit_temporary_classifier(dataset, replace(options, arch="nb"), *arguments)

    # Only a network's folds call this function, and five networks are slow to train.
    monkeypatch.setattr(
        "textgen.classify.cross_validation.audit.fit_temporary_classifier", fit_naive_bayes
    )
    options = {"encoder": write_tiny_encoder("tiny")} if arch == "encoder" else {}
    suspects = audit(MISLABELLED_ROWS, arch=arch, top=3, **options)
    assert {suspect.row: suspect.label for suspect in suspects} == WRONG_LABEL_BY_ROW
    assert all((suspect.text, suspect.predicted) == ROWS[suspect.row - 1] for suspect in suspects)
    assert not Path("checkpoints").exists()


def test_audit_ranks_by_the_probability_of_the_given_label(monkeypatch):
    # Of the classes farm, sea and town, for three rows that are labelled sea.
    probabilities = np.array([[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.39, 0.01, 0.6]])
    held_out = HeldOutPredictions(np.arange(3), np.log(probabilities), probabilities.argmax(axis=1))
    monkeypatch.setattr(
        "textgen.classify.cross_validation.audit._predict_out_of_fold", lambda *_: held_out
    )
    actual = [(item.row, item.predicted, round(item.probability, 2)) for item in audit(ROWS)]
    assert actual == [(3, "town", 0.6), (1, "farm", 0.8)]


def test_audit_numbers_rows_as_in_the_table_and_quotes_them_unchanged(invoke_cli):
    text = "the tide and a gull, says ann@example.com"
    rows = [("", "sea"), ("no label", ""), (text, "farm"), *ROWS]
    path = write_file("a.csv", build_csv(rows))
    record = json.loads(invoke_cli("classify", "audit", path, "--top", 1, "--json").stdout)
    assert list(record) == ["row", "text", "label", "predicted", "probability"]
    assert list(record.values())[:4] == [3, text, "farm", "sea"]
    assert text in invoke_cli("classify", "audit", path).stdout


def test_audit_finds_a_label_that_occurs_once():
    (suspect,) = audit([*ROWS, ("hay in the old barn", "fram")], top=1)
    assert (suspect.row, suspect.predicted) == (181, "farm")


@pytest.mark.parametrize(
    ("rows", "arguments", "expected_error"),
    [
        (ROWS[57:63], ["a.csv"], "at least 10 distinct texts, not 6"),
        (ROWS[:20], ["a.csv", "--label-column", "label"], "two or more classes"),
        (ROWS, ["a.csv", "--top", 0], "--top must be between 1"),
        (ROWS, ["."], "TABLE must be one table"),
    ],
)
def test_audit_refuses_invalid_input(invoke_cli, rows, arguments, expected_error):
    write_file("a.csv", build_csv(rows))
    invoke_cli("classify", "audit", *arguments, error=expected_error)


@pytest.mark.parametrize("function", [audit, compare])
@pytest.mark.parametrize(("name", "value"), [("out", "run"), ("resume", True)])
def test_options_of_a_run_directory_are_refused(function, name, value):
    with pytest.raises(ParameterError, match=f"saves no model, so `{name}`"):
        function(ROWS, **{name: value})


def test_compare_accepts_arch_instead_of_architectures():
    assert [result.arch for result in compare(ROWS, arch="nb")] == ["nb"]
    with pytest.raises(ParameterError, match="cannot be combined"):
        compare(ROWS, architectures=["linear"], arch="nb")
