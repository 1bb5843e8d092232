import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support.files import FORMAT_1_DIRECTORY, FORMAT_2_DIRECTORY
from textgen.classify import Classifier, load
from textgen.classify.options import ARCHITECTURES
from textgen.storage.checkpoint import Checkpoint, CorruptCheckpointError

EXPLAINED_TEXT = "Not good,  not <b>bad</b>"


@pytest.fixture(scope="module", params=ARCHITECTURES)
def model(request):
    return load(FORMAT_1_DIRECTORY / f"{request.param}.safetensors")


def compute_log_odds(model, text, label):
    probability = model.predict(text).probabilities[label]
    return np.log(probability / (1 - probability))


def test_the_pieces_of_an_explanation_concatenate_to_the_text(model):
    assert "".join(piece for piece, _ in model.explain(EXPLAINED_TEXT)) == EXPLAINED_TEXT


def test_an_attribution_is_the_change_in_log_odds_when_the_word_is_masked(model):
    label = model.predict(EXPLAINED_TEXT).label
    log_odds = compute_log_odds(model, EXPLAINED_TEXT, label)
    masked_log_odds = compute_log_odds(model, "\x1a good,  \x1a <b>bad</b>", label)
    attributions = dict(model.explain(EXPLAINED_TEXT))
    total_attribution = attributions["Not"] + attributions["not"]
    assert total_attribution == pytest.approx(log_odds - masked_log_odds, abs=1e-3)


def test_markup_and_whitespace_have_no_attribution(model):
    attributions = dict(model.explain(EXPLAINED_TEXT))
    assert attributions["<b>"] == 0
    assert attributions["  "] == 0


def test_a_missing_value_is_an_empty_text(model):
    _, prediction = model.predict_all(pd.Series(["good", None]))
    assert prediction.warning == "empty text"


def test_a_pickled_model_predicts_the_same(model):
    assert pickle.loads(pickle.dumps(model)).predict("good") == model.predict("good")


def test_a_pickle_from_an_earlier_release_loads():
    unpickled_model = pickle.loads((FORMAT_2_DIRECTORY / "nb.pickle").read_bytes())
    saved_model = load(FORMAT_2_DIRECTORY / "nb.safetensors")
    assert unpickled_model.predict("good") == saved_model.predict("good")


@pytest.mark.parametrize(
    ("arch", "tensor_name"),
    [
        ("linear", "linear/hashes"),
        ("linear", "linear/idf"),
        ("encoder", "linear/idf"),
        ("pool", "network/embedding"),
    ],
)
def test_a_tensor_of_the_wrong_shape_is_reported_as_corruption(arch, tensor_name):
    path = FORMAT_2_DIRECTORY / f"{arch}.safetensors"
    checkpoint = Checkpoint.read(path)
    checkpoint.tensors[tensor_name] = checkpoint.tensors[tensor_name][:-1]
    with pytest.raises(CorruptCheckpointError):
        Classifier.from_checkpoint(checkpoint, path)
