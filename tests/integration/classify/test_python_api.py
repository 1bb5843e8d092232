"""The arguments and results of `textgen.classify.train`."""

import numpy as np
import pytest

import textgen
from tests.integration.classify.datasets import REVIEWS, build_topic_data
from tests.support.weights import read_tensor_bytes
from textgen.classify import train
from textgen.errors import TextgenError

TEXTS = REVIEWS["text"].tolist()
LABELS = REVIEWS["label"].tolist()


def test_a_data_frame_gives_the_same_model_as_its_file(review_classifier):
    expected = read_tensor_bytes(review_classifier.path.parent, "best")
    assert read_tensor_bytes(train(REVIEWS).path.parent, "best") == expected


@pytest.mark.parametrize("values", [(-1, 10), (False, True), (0.5, 2.0), ("0", "1")])
def test_labels_keep_their_type(invoke_cli, values):
    negative, positive = values
    labels = np.where(REVIEWS["label"] == "positive", positive, negative)
    model = textgen.load(train(texts=TEXTS, labels=labels, arch="nb").save("models/mine"))
    prediction = model.predict("Excellent, friendly and wonderful")
    assert repr(prediction.label) == repr(positive)
    assert repr(tuple(prediction.probabilities)) == repr(values)
    assert model.evaluate(texts=TEXTS, labels=labels).per_class[negative]["recall"] > 0.8
    assert str(positive) in invoke_cli("classify", "predict", "Excellent", "--csv").stdout


def test_save_keeps_the_history(review_classifier):
    assert review_classifier.history != []
    assert textgen.load(review_classifier.save("mine")).history == review_classifier.history


def test_save_does_not_replace_a_file_by_default(review_classifier):
    review_classifier.save("models/mine")
    with pytest.raises(TextgenError, match="overwrite=True"):
        review_classifier.save("models/mine")


@pytest.fixture(scope="module")
def three_class_model(tmp_path_factory):
    data = build_topic_data(3, rows_per_class=12, seed=0)
    return train(**data, out=tmp_path_factory.mktemp("topics"))


@pytest.mark.parametrize(("threshold", "expected_warning"), [(1 / 3, None), (1, "unsure")])
def test_a_threshold_marks_multiclass_predictions_as_unsure(
    three_class_model, threshold, expected_warning
):
    text = build_topic_data(3, rows_per_class=1, seed=1)["texts"][0]
    assert three_class_model.predict(text, threshold=threshold).warning == expected_warning


def test_a_threshold_applies_to_the_positive_label(three_class_model):
    text = build_topic_data(3, rows_per_class=1, seed=1)["texts"][0]
    assert three_class_model.predict(text, threshold=0, positive=2).label == 2


@pytest.mark.parametrize(
    ("arguments", "keywords", "expected_advice"),
    [
        ([TEXTS], {}, "texts=[...]"),
        ([TEXTS, LABELS], {}, "texts=..., labels=..."),
        ([TEXTS], {"labels": LABELS}, "`labels` requires `texts`"),
        ([], {}, "a data frame or `texts`"),
        ([7], {}, "Expected a path"),
        ([], {"texts": TEXTS}, "`labels"),
        ([], {"texts": TEXTS, "labels": LABELS[1:]}, "400 texts and 399 labels"),
        ([], {"texts": TEXTS, "labels": "label"}, "a list or a column"),
        ([], {"texts": REVIEWS, "labels": LABELS}, "Select one column"),
        ([], {"texts": [1, 0], "labels": ["a b", "c d"]}, "must contain strings"),
        ([], {"texts": ["a", b"b"], "labels": [1, 0]}, "Decode it"),
        ([], {"texts": ["a", "b"], "labels": [[1], [0, 1]]}, "one string, number or boolean"),
        ([REVIEWS], {"label_column": "stars"}, "text, label"),
        ([REVIEWS], {"arch": "conv", "epochs": "3"}, "`epochs` must be an integer"),
        ([REVIEWS], {"epoch": 3}, "Did you mean epochs?"),
    ],
)
def test_the_error_for_an_invalid_argument_gives_the_fix(arguments, keywords, expected_advice):
    with pytest.raises(TextgenError) as error_info:
        train(*arguments, **keywords)
    assert expected_advice in str(error_info.value)


def test_dir_lists_the_public_names_of_the_package():
    assert {"train", "load", "classify", "Classifier"} <= set(dir(textgen))


def test_every_name_in_dir_can_be_imported():
    assert [name for name in dir(textgen) if not hasattr(textgen, name)] == []
