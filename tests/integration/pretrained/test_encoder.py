from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import textgen
from tests.support.files import CORPORA_DIRECTORY
from tests.support.record_pretrained import (
    E5_NAME,
    ENCODER_OUTPUTS_PATH,
    ENCODER_TEXTS,
    TINY_ENCODER_OPTIONS,
    measure_embedding_error,
)
from tests.support.tiny_encoder import write_tiny_encoder
from textgen.classify.zero_shot import build_zero_shot_classifier
from textgen.pretrained.encoder import SentenceEncoder
from textgen.pretrained.hub import DownloadError

E5_EMBEDDINGS = np.load(ENCODER_OUTPUTS_PATH)["e5"]


@pytest.fixture(scope="module")
def e5_encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TEXTGEN_CACHE")  # keep the markers of absent files between test runs
        try:
            return SentenceEncoder.from_pretrained(E5_NAME)
        except DownloadError:
            pytest.skip("The encoder cannot be downloaded here.")


def test_e5_matches_sentence_transformers_in_float32(e5_encoder):
    encoder = SentenceEncoder(replace(e5_encoder.config, use_int8=False), e5_encoder.weights)
    assert measure_embedding_error(encoder.encode(ENCODER_TEXTS), E5_EMBEDDINGS) < 0.01


def test_e5_is_quantized_accurately(e5_encoder):
    assert e5_encoder.config.use_int8
    assert measure_embedding_error(e5_encoder.encode(ENCODER_TEXTS), E5_EMBEDDINGS) < 0.2


@pytest.mark.usefixtures("e5_encoder")
def test_default_encoder_generalizes_to_unseen_words(monkeypatch):
    # Use the files that the fixture downloaded, so that only the fixture depends on the network.
    monkeypatch.delenv("TEXTGEN_CACHE")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    texts = ["I loved it.", "A fine meal.", "Great staff.", "I hated it.", "Bad food.", "So rude."]
    labels = ["good"] * 3 + ["bad"] * 3
    classifier = textgen.classify.train(texts=texts, labels=labels, arch="encoder")
    predictions = classifier.predict_all(["Wonderful, delightful", "Dreadful, disgusting"])
    assert classifier.info()["encoder"] == E5_NAME
    assert [prediction.label for prediction in predictions] == ["good", "bad"]


def test_default_encoder_classifies_by_label_names(e5_encoder):
    classifier = build_zero_shot_classifier(["cooking", "football", "finance"], e5_encoder)
    texts = ["Simmer the sauce for an hour.", "He scored from a corner.", "The bank's shares fell."]
    assert [prediction.label for prediction in classifier.predict_all(texts)] == classifier.labels


def test_saved_classifier_contains_its_encoder(invoke_cli):
    write_tiny_encoder("tiny", **TINY_ENCODER_OPTIONS["dense"])
    table_path = CORPORA_DIRECTORY / "reviews.csv"
    invoke_cli("classify", "train", table_path, "--arch", "encoder", "--encoder", "tiny")
    expected = SentenceEncoder.from_pretrained("tiny").encode(ENCODER_TEXTS)
    Path("tiny").rename("moved")

    actual = textgen.load().scorer.encoder.encode(ENCODER_TEXTS)
    assert actual == pytest.approx(expected, abs=1e-5)
    assert "positive" in invoke_cli("classify", "predict", "A wonderful stay").stdout
