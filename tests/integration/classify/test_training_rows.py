"""What a classifier keeps of its training rows: their fingerprints, and no private string."""

import numpy as np
import pytest

import textgen
from tests.integration.classify.datasets import REVIEWS, REVIEWS_PATH, build_theme_rows
from tests.support.files import FORMAT_2_DIRECTORY, build_csv, write_file
from textgen.classify import train
from textgen.errors import ParameterError

USER_NAME_BY_THEME = {"sea": "zorblat", "farm": "quenwick", "town": "vixmund"}
TICKETS = [
    (f"{text}, from {USER_NAME_BY_THEME[label]}@example.com", label)
    for text, label in build_theme_rows()
]
NEW_ROWS = [("The pier was closed for repairs", "negative"), ("A lovely new bakery", "positive")]


@pytest.mark.parametrize("options", [{}, {"level": "subword"}, {"arch": "pool", "epochs": 1}])
def test_a_model_file_contains_no_user_name(options):
    events = []
    model = train(TICKETS, on_event=events.append, **options)
    assert "180 e-mail addresses" in str(events)
    for path in model.path.parent.glob("*.safetensors"):
        assert not any(name.encode() in path.read_bytes() for name in USER_NAME_BY_THEME.values())


def test_a_model_does_not_depend_on_the_private_strings():
    other_tickets = [
        (text.replace("@example", ".jr@mail.example"), label) for text, label in TICKETS
    ]
    model = train(TICKETS)
    np.testing.assert_array_equal(train(other_tickets).scorer.weights, model.scorer.weights)
    assert model.evaluate(TICKETS).accuracy > 0.95


def test_keep_private_learns_the_user_names():
    assert "zorblat" in train(TICKETS, keep_private=True).strongest_words["sea"]


def test_private_labels_require_keep_private():
    rows = [(text, f"{label}@example.com") for text, label in build_theme_rows()]
    with pytest.raises(ParameterError, match="keep_private=True"):
        train(rows)
    assert "sea@example.com" in train(rows, keep_private=True).labels


def test_eval_of_the_training_table_gives_the_held_out_accuracy(invoke_cli, review_classifier):
    result = invoke_cli("classify", "eval", REVIEWS_PATH, "--model", review_classifier.path)
    assert "trained on 400 of the 400 examples" in result.stderr
    assert (
        f"held-out accuracy was {review_classifier.report['valid_accuracy']:.1%}" in result.stderr
    )


def test_evaluate_gives_the_accuracy_of_the_rows_that_are_new(review_classifier):
    variants = [(f"{text.upper()} !", label) for text, label in REVIEWS[:3].to_numpy()]
    new_evaluation = review_classifier.evaluate(NEW_ROWS)
    note = review_classifier.evaluate(variants + NEW_ROWS).notes[-1]
    assert "trained on 3 of the 5 examples" in note
    assert f"the other 2 is {new_evaluation.accuracy:.1%}" in note
    assert "trained on" not in str(new_evaluation.notes)


@pytest.mark.parametrize("keep_private", [False, True])
def test_training_rows_with_private_strings_are_recognized(keep_private):
    model = train(TICKETS, keep_private=keep_private)
    assert "trained on 180 of the 180" in model.evaluate(TICKETS).notes[-1]


def test_a_model_without_fingerprints_makes_no_claim():
    model = textgen.load(FORMAT_2_DIRECTORY / "linear.safetensors")
    path = write_file("a.csv", build_csv([("a text", label) for label in model.labels]))
    assert "trained on" not in str(model.evaluate(path).notes)
