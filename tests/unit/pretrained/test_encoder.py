import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tests.support.fake_hub import install_fake_hub
from tests.support.record_pretrained import (
    ENCODER_OUTPUTS_PATH,
    ENCODER_TEXTS,
    TINY_ENCODER_OPTIONS,
    measure_embedding_error,
)
from tests.support.tiny_encoder import write_tiny_encoder
from textgen.pretrained.encoder import SentenceEncoder
from textgen.pretrained.hub import DownloadError, UnsupportedModelError

RECORDED_OUTPUTS = np.load(ENCODER_OUTPUTS_PATH)
# Texts of three lengths, interleaved, so that batching by length reorders them.
MIXED_LENGTH_TEXTS = [
    f"{first}{second} {'so ' * word_count}"
    for first in "abcdef"
    for word_count in (9, 0, 40)
    for second in "ghijkl"
]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return SentenceEncoder.from_pretrained(write_tiny_encoder(tmp_path_factory.mktemp("tiny")))


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("textgen.pretrained.encoder._TOKENIZATION_CHUNK_SIZE", 70)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    return install_fake_hub(tmp_path, monkeypatch)


@pytest.mark.parametrize("name", TINY_ENCODER_OPTIONS)
def test_embeddings_match_sentence_transformers(name):
    directory = write_tiny_encoder("tiny", **TINY_ENCODER_OPTIONS[name])
    encoder = SentenceEncoder.from_pretrained(directory)
    float_encoder = SentenceEncoder(replace(encoder.config, use_int8=False), encoder.weights)
    expected = RECORDED_OUTPUTS[name]
    assert measure_embedding_error(float_encoder.encode(ENCODER_TEXTS), expected) < 0.005
    assert measure_embedding_error(encoder.encode(ENCODER_TEXTS), expected) < 0.15


def test_quantization_is_used_when_accurate(encoder):
    assert encoder.config.use_int8


def test_quantization_is_not_used_with_outlier_activations():
    path = Path(write_tiny_encoder("tiny"), "model.safetensors")
    assert SentenceEncoder.from_pretrained("tiny").config.use_int8  # cached until the file changes
    weights = safetensors.numpy.load_file(path)
    weights["encoder.layer.0.intermediate.dense.bias"][0] = 1000  # dominates each token's scale
    weights["encoder.layer.0.output.dense.weight"][:, 0] = 0
    safetensors.numpy.save_file(weights, path)
    assert not SentenceEncoder.from_pretrained("tiny").config.use_int8


def test_second_load_does_not_run_the_model(monkeypatch):
    expected = SentenceEncoder.from_pretrained(write_tiny_encoder("tiny"))
    monkeypatch.delattr("textgen.pretrained.encoder.create_session")
    assert SentenceEncoder.from_pretrained("tiny").config == expected.config


def test_embedding_is_independent_of_the_batch(encoder, small_chunks):
    texts = [*MIXED_LENGTH_TEXTS, "lone surrogate \ud83d", "a " * 1_000_000]
    expected = np.vstack([encoder.encode([text]) for text in texts])
    assert encoder.encode(texts) == pytest.approx(expected, abs=1e-5)


def test_progress_increases_to_one(encoder, small_chunks):
    fractions = []
    encoder.encode(MIXED_LENGTH_TEXTS, fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_encode_accepts_no_texts(encoder):
    assert encoder.encode([]).shape == (0, encoder.embedding_dim)


def test_saved_mean_and_scale_standardize_the_embeddings(encoder):
    weights = encoder.weights | {"centre": np.float32(0.5), "spread": np.float32(4)}
    actual = SentenceEncoder(encoder.config, weights).encode(ENCODER_TEXTS)
    assert actual == pytest.approx((encoder.encode(ENCODER_TEXTS) - 0.5) / 4)


def test_encoder_can_be_pickled(encoder):
    expected = encoder.encode(ENCODER_TEXTS)
    restored = pickle.loads(pickle.dumps(encoder))
    assert restored.encode(ENCODER_TEXTS) == pytest.approx(expected, abs=1e-5)


def test_from_record_ignores_unknown_keys(encoder):
    record = encoder.to_record() | {"first_token": False}
    assert SentenceEncoder.from_record(record, encoder.weights).config == encoder.config


@pytest.mark.parametrize(
    ("name", "prompt_config", "expected_prompt"),
    [
        ("intfloat/multilingual-e5-base", None, "query: "),
        ("someone/type5-small", {"prompts": {"query": "ask: "}}, ""),
        ("someone/e5-small", {"prompts": {"classification": "sort: "}}, "sort: "),
    ],
)
def test_prompt_comes_from_the_config_or_the_name(hub, name, prompt_config, expected_prompt):
    write_tiny_encoder(
        hub.snapshot_directory, pooling_config={"pooling_mode": "mean"}, prompt_config=prompt_config
    )
    assert SentenceEncoder.from_pretrained(name).config.prompt == expected_prompt


@pytest.mark.parametrize(
    ("filename", "addition"),
    [
        ("config.json", {"model_type": "t5"}),
        ("config.json", {"hidden_act": "relu"}),
        ("config.json", {"position_embedding_type": "relative_key"}),
        ("config.json", {"auto_map": {"AutoModel": "modelling.Model"}}),
        ("1_Pooling/config.json", {"pooling_mode_attention": True}),
        ("1_Pooling/config.json", {"pooling_mode": "attention"}),
        ("1_Pooling/config.json", {"include_prompt": False}),
        ("2_Dense/config.json", {"activation_function": "torch.nn.ReLU"}),
        ("modules.json", [{"type": "sentence_transformers.models.LSTM", "path": "4_LSTM"}]),
        ("modules.json", [{"type": "sentence_transformers.models.Dense", "path": "../.."}]),
    ],
)
def test_unsupported_config_is_rejected_before_the_weights_download(hub, filename, addition):
    write_tiny_encoder(hub.snapshot_directory, **TINY_ENCODER_OPTIONS["dense"])
    path = hub.snapshot_directory / filename
    content = json.loads(path.read_text())
    content = content + addition if isinstance(content, list) else content | addition
    path.write_text(json.dumps(content))
    message = r"as the encoder model: .* is not (supported|a subdirectory)"
    with pytest.raises(UnsupportedModelError, match=message):
        SentenceEncoder.from_pretrained("someone/e5-small")
    assert not any(name.endswith(".safetensors") for name, _ in hub.requests)


def test_optional_file_is_not_assumed_absent_offline(hub):
    write_tiny_encoder(hub.snapshot_directory)
    hub.downloaded_filenames = {path.name for path in hub.snapshot_directory.iterdir()}
    hub.is_online = False
    with pytest.raises(DownloadError, match="Cannot download the encoder model"):
        SentenceEncoder.from_pretrained("someone/Tiny")


def test_absent_optional_files_are_remembered_for_offline_use(hub):
    write_tiny_encoder(hub.snapshot_directory)
    expected = SentenceEncoder.from_pretrained("someone/Tiny").config
    hub.is_online = False
    assert SentenceEncoder.from_pretrained("someone/Tiny").config == expected


@pytest.mark.parametrize("filename", ["config.json", "model.safetensors"])
def test_missing_file_is_reported(filename):
    Path(write_tiny_encoder("tiny"), filename).unlink()
    with pytest.raises(UnsupportedModelError, match=f"as the encoder model: it has no {filename}"):
        SentenceEncoder.from_pretrained("tiny")


@pytest.mark.parametrize(
    ("filename", "content"),
    [("config.json", "[]"), ("tokenizer.json", "{}"), ("model.safetensors", "truncated")],
)
def test_corrupt_file_is_reported(filename, content):
    Path(write_tiny_encoder("tiny"), filename).write_text(content)
    with pytest.raises(UnsupportedModelError, match="as the encoder model"):
        SentenceEncoder.from_pretrained("tiny")
