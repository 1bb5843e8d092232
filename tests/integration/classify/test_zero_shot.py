"""Classifying by label names, on a tiny encoder with random weights."""

import csv
import io
import json
import pickle

import numpy as np
import pytest

import textgen
from tests.support.fake_hub import install_fake_hub
from tests.support.files import build_csv, write_file
from tests.support.tiny_encoder import write_tiny_encoder
from textgen.classify import TextClassifier, from_labels
from textgen.errors import ParameterError

LABELS = ["sea", "farm", "town life"]
TEXTS = ["a gull on the tide", "hay in the barn", "the last tram", "a much longer text than these"]


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def classifier(encoder_directory):
    return from_labels(LABELS, encoder=encoder_directory)


def test_probabilities_do_not_depend_on_the_batch(classifier):
    separate_rows = [classifier.probabilities([text])[0] for text in TEXTS]
    batch_rows = classifier.probabilities(TEXTS + [TEXTS[0]] * 30)[: len(TEXTS)]
    np.testing.assert_allclose(batch_rows, separate_rows, atol=1e-4)


def test_probabilities_do_not_depend_on_the_order_of_the_labels(classifier, encoder_directory):
    actual = from_labels(LABELS[::-1], encoder=encoder_directory).probabilities(TEXTS)
    np.testing.assert_allclose(actual[:, ::-1], classifier.probabilities(TEXTS), atol=1e-4)


def test_the_classifier_can_be_saved_and_pickled(classifier):
    expected = classifier.probabilities(TEXTS)
    for restored in (
        textgen.load(classifier.save("a.safetensors")),
        pickle.loads(pickle.dumps(classifier)),
    ):
        assert restored.info()["arch"] == "zero-shot"
        np.testing.assert_array_equal(restored.probabilities(TEXTS), expected)


def test_the_command_labels_and_explains_a_table(invoke_cli, classifier, encoder_directory):
    path = write_file("a.csv", build_csv(enumerate(TEXTS), ("id", "text")))
    flags = "--labels", "sea, farm,town life", "--encoder", encoder_directory
    result = invoke_cli("classify", "predict", *flags, "--file", path, "--csv", "--explain")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    actual = [[float(row[f"p({label})"]) for label in LABELS] for row in rows]
    np.testing.assert_allclose(actual, classifier.probabilities(TEXTS), atol=1e-4)
    assert "tram" in rows[2]["explanation"]


def test_the_download_is_announced_on_stderr(invoke_cli, tmp_path, monkeypatch):
    write_tiny_encoder(install_fake_hub(tmp_path, monkeypatch).snapshot_directory)
    result = invoke_cli("classify", "predict", "--labels", "sea,farm", "--json", TEXTS[0])
    assert "Downloading e5-small-v2" in result.stderr
    assert json.loads(result.stdout)["label"] in LABELS


@pytest.mark.parametrize(
    ("flags", "expected_error"),
    [
        (["--labels", "sea"], "--labels must list between 2 and 1,000 labels, not 1"),
        (["--labels", "sea,,farm"], "empty label"),
        (["--labels", "sea,Sea"], "'sea' and 'Sea'"),
        (["--labels", "0,1"], "only numbers"),
        (["--labels", "sea,farm", "--model", "a"], "cannot be combined"),
        (["--encoder", "a"], "--encoder requires --labels"),
    ],
)
def test_invalid_flags_are_refused_before_any_download(
    invoke_cli, tmp_path, monkeypatch, flags, expected_error
):
    hub = install_fake_hub(tmp_path, monkeypatch)
    invoke_cli("classify", "predict", *flags, "a text", error=expected_error)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("labels", "expected_error"),
    [
        ("sea,farm", "list of strings"),
        (None, "list of strings"),
        (["sea", 1], "list of strings"),
        (["👍", "👎", "sea"], "cannot distinguish"),
    ],
)
def test_from_labels_rejects_unusable_labels(encoder_directory, labels, expected_error):
    with pytest.raises(ParameterError, match=expected_error):
        from_labels(labels, encoder=encoder_directory)


def test_training_on_few_consistent_rows_keeps_the_zero_shot_labels(classifier, encoder_directory):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz  "), 12)) + "x" for _ in range(80)]
    expected = [prediction.label for prediction in classifier.predict_all(texts)]
    assert set(expected[:30]) == set(LABELS)
    model = textgen.classify.train(
        texts=texts[:30], labels=expected[:30], arch="encoder", encoder=encoder_directory
    )
    assert [prediction.label for prediction in model.predict_all(texts)] == expected
    estimator = TextClassifier("encoder", encoder=encoder_directory).fit(texts[:30], expected[:30])
    assert estimator.predict(texts).tolist() == expected
