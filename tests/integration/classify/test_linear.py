"""Training the linear classifiers."""

import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import textgen
from tests.integration.classify.datasets import (
    REVIEWS,
    REVIEWS_PATH,
    build_fraud_data,
    build_topic_data,
    write_theme_csv,
)
from tests.support.files import PROJECT_ROOT, VERSE_TEXT, build_csv, write_file
from tests.support.processes import TIMEOUT_SECONDS
from tests.support.weights import read_tensor_bytes
from textgen.classify import train
from textgen.classify.linear import vocabulary
from textgen.classify.linear.estimators import LinearModel, TfidfTrainer

FRAUD_TEST_DATA = build_fraud_data(2500, seed=1)


def sample_noise_texts(rng, count):
    return [" ".join(map(str, rng.integers(300, size=8))) for _ in range(count)]


@pytest.fixture(scope="module")
def noise_model(tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = [(f"{sample_noise_texts(rng, 1)[0]} x", rng.integers(2)) for _ in range(600)]
    directory = tmp_path_factory.mktemp("noise")
    return train(write_file(directory / "noise.csv", build_csv(rows)), out=directory / "run")


@pytest.fixture(scope="module")
def fraud_model(tmp_path_factory):
    model = train(**build_fraud_data(2000, seed=0), out=tmp_path_factory.mktemp("fraud"))
    return textgen.load(model.path)


def test_the_default_learns_sentiment(review_classifier):
    assert review_classifier.report["valid_accuracy"] > 0.7
    assert review_classifier.predict("Excellent, friendly and wonderful").label == "positive"
    assert review_classifier.predict("Rude, dirty and not worth it").label == "negative"


def test_validation_accuracy_on_random_labels_is_near_chance(noise_model):
    assert noise_model.report["valid_accuracy"] < 0.58


def test_confidence_after_training_on_random_labels_is_near_chance(noise_model):
    probabilities = noise_model.probabilities(sample_noise_texts(np.random.default_rng(1), 100))
    assert probabilities.max(axis=1).mean() < 0.58


@pytest.mark.parametrize("arch", ["linear", "nb"])
@pytest.mark.parametrize("level", ["word", "char", "subword"])
def test_each_architecture_learns_at_each_level(arch, level):
    model = train(write_theme_csv(), arch=arch, level=level)
    assert model.evaluate(write_theme_csv("test.csv", seed=1)).accuracy > 0.9


def test_nb_is_multinomial_naive_bayes_on_tfidf():
    path = write_file("a.csv", "text,label\ngood good film,1\nbad film,0\nbad,0\n")
    prediction = train(path, arch="nb").predict("good bad")

    # The rows are the three training texts and the test text. The columns are good, film and bad.
    counts = np.array([[2, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 1]])
    document_frequencies = np.array([1, 2, 2])
    x = counts * (np.log(4 / (1 + document_frequencies)) + 1)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    class_totals = np.array([x[1] + x[2], x[0]]) + 1
    log_likelihoods = np.log(class_totals / class_totals.sum(axis=1, keepdims=True)) @ x[3]
    joint = np.exp(log_likelihoods) * [2, 1]
    assert prediction.probabilities["1"] == pytest.approx(joint[1] / joint.sum(), abs=1e-5)


def test_the_dialect_and_encoding_of_a_table_do_not_change_the_model(review_classifier):
    _, *rows = csv.reader(io.StringIO(REVIEWS_PATH.read_text("utf-8")))
    rows = [["Reviews"], [], ["TEXT", "Label"], *rows, ["", ""]]
    model = train(write_file("a.csv", build_csv(rows, None, delimiter=";").encode("utf-16")))
    expected = read_tensor_bytes(review_classifier.path.parent, "best")
    assert read_tensor_bytes(model.path.parent, "best") == expected


def test_near_duplicates_do_not_inflate_validation_accuracy():
    rng = np.random.default_rng(0)
    texts = [
        " ".join("".join(rng.choice(list("abcdefgh"), 5)) for _ in range(4)) for _ in range(200)
    ]
    labels = rng.choice(["yes", "no"], 200)
    rows = [
        (variant, label)
        for text, label in zip(texts, labels, strict=True)
        for variant in (text, text.upper(), f"{text}!")
    ]
    assert train(write_file("a.csv", build_csv(rows))).report["valid_accuracy"] < 0.62


def test_standardisation_is_saved_with_the_model():
    train(write_theme_csv(), stem=True)
    prediction = textgen.load().predict("<b>SAILING</b>")
    assert prediction.label == "sea"
    assert prediction.warning is None


def test_a_rare_class_is_predicted(fraud_model):
    evaluation = fraud_model.evaluate(**FRAUD_TEST_DATA)
    assert evaluation.per_class["fraud"]["recall"] > 0.35
    assert evaluation.macro_f1 > 0.62


def test_the_probability_of_a_rare_class_is_calibrated(fraud_model):
    probabilities = fraud_model.probabilities(FRAUD_TEST_DATA["texts"])
    assert probabilities[:, 0].mean() == pytest.approx(0.04, abs=0.01)


def test_the_verdict_describes_the_rule_for_a_rare_class(fraud_model):
    assert "macro F1" in fraud_model.verdict
    assert "The model predicts fraud at a probability of" in fraud_model.verdict


def test_the_strongest_word_is_the_cue(fraud_model):
    assert fraud_model.strongest_words["fraud"][0] == "urgent"


def test_a_threshold_applies_to_the_rare_class_by_default(fraud_model):
    evaluation = fraud_model.evaluate(**FRAUD_TEST_DATA, threshold=0)
    assert evaluation.per_class["fraud"]["recall"] == 1


def test_metrics_match_scikit_learn():
    model = train(**build_fraud_data(500, seed=0))
    test_data = build_fraud_data(500, seed=1)
    test_data["texts"][:99] = ["a tie"] * 99
    evaluation = model.evaluate(**test_data)
    y_true = test_data["labels"]
    y_pred = [prediction.label for prediction in model.predict_all(test_data["texts"])]
    y_score = model.probabilities(test_data["texts"])[:, 1]
    assert evaluation.macro_f1 == pytest.approx(f1_score(y_true, y_pred, average="macro"))
    assert evaluation.auc == pytest.approx(roc_auc_score(y_true, y_score))


def test_many_small_classes_keep_their_words(monkeypatch):
    monkeypatch.setattr(vocabulary, "_MAX_WEIGHTS", 50 * 700)  # as tight as with 1,000 classes
    model = train(**build_topic_data(50, rows_per_class=8, seed=0))
    assert model.scorer.vocabulary.config.binary  # the naive Bayes fallback is not binary
    assert model.evaluate(**build_topic_data(50, rows_per_class=3, seed=1)).accuracy > 0.98


def test_calibrated_naive_bayes_replaces_a_worse_ensemble(monkeypatch):
    def fit_zero_model(self, *_):
        return LinearModel(np.zeros((1, len(self.idf)), np.float32), np.zeros(1, np.float32))

    monkeypatch.setattr(TfidfTrainer, "fit_svm", fit_zero_model)
    monkeypatch.setattr(TfidfTrainer, "fit_balanced_naive_bayes", fit_zero_model)
    events = []
    report = train(REVIEWS, on_event=events.append).report
    baseline_report = train(REVIEWS, arch="nb").report
    assert report["valid_accuracy"] == baseline_report["valid_accuracy"]
    assert report["valid_loss"] < baseline_report["valid_loss"]
    assert "Saving plain naive Bayes" in str(events)


def test_training_does_not_depend_on_earlier_calls(review_classifier):
    texts = VERSE_TEXT.splitlines()[:40]
    labels = ["a" in text[:9] for text in texts]
    first_model = train(texts=texts, labels=labels)
    review_classifier.probabilities(VERSE_TEXT.splitlines())
    second_model = train(texts=texts, labels=labels)
    np.testing.assert_array_equal(first_model.scorer.weights, second_model.scorer.weights)


def test_numba_is_imported_for_repeated_predictions_but_not_for_one(review_classifier):
    script = """
import sys, textgen
model = textgen.load(sys.argv[1])
for call_count in 1, 600:
    for _ in range(call_count):
        model.predict("The soup was cold and the waiter was rude")
    print("numba" in sys.modules)
"""
    command = [sys.executable, "-c", script, review_classifier.path]
    output = subprocess.check_output(command, cwd=PROJECT_ROOT, text=True, timeout=TIMEOUT_SECONDS)
    assert output.split() == ["False", "True"]


def test_the_summary_of_few_rows_gives_an_interval_and_suggests_the_encoder(invoke_cli):
    path = write_file("few.csv", REVIEWS[:20].to_csv(index=False))
    output = invoke_cli("classify", "train", path).stdout
    lower_bound, upper_bound = textgen.load().report["accuracy_interval"]
    assert upper_bound - lower_bound > 0.4
    assert f"95% confidence interval is {lower_bound:.1%} to {upper_bound:.1%}" in output
    assert "--arch encoder" in output
