import hashlib
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.fake_hub import COMMIT_HASH, install_fake_hub
from tests.support.tiny_base import (
    TINY_BASE_CONFIG,
    TINY_TOKENIZER_PATH,
    split_into_shards,
    write_tiny_base,
)
from textgen.errors import TextgenError
from textgen.models.adapter.tokenizer import PretrainedTokenizer
from textgen.pretrained.cache import get_cache_directory, get_conversion_directory
from textgen.pretrained.hub import DownloadError, UnsupportedModelError
from textgen.pretrained.loading import load_pinned_lm, load_pretrained_lm


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = install_fake_hub(tmp_path, monkeypatch)
    write_tiny_base(hub.snapshot_directory)
    return hub


@pytest.fixture
def hub_revision(hub):
    return load_pretrained_lm("someone/Tiny").revision


@pytest.fixture
def local_revision():
    return load_pretrained_lm(write_tiny_base("base")).revision


def compute_logits(model):
    hidden_states, _ = model.prefill(np.arange(20))
    return model.compute_logits(hidden_states[:, -1])


def overwrite_with_zeros(path):
    """Zero the second half of the file, which keeps its size."""
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def test_repository_is_pinned_to_the_commit_of_its_first_file(hub, hub_revision):
    assert hub_revision.name == "someone/Tiny"
    assert hub_revision.commit_hash == COMMIT_HASH
    assert {revision for _, revision in hub.requests[1:]} == {COMMIT_HASH}


def test_download_and_conversion_report_progress(hub):
    reports = []
    load_pretrained_lm("someone/Tiny", lambda *report: reports.append(report))
    assert ("Downloading Tiny (269 MB)", 1) in reports
    assert ("Preparing Tiny", 0) in reports


def test_cached_conversion_loads_without_the_hub(hub, hub_revision):
    hub.requests.clear()
    assert load_pinned_lm(hub_revision).revision == hub_revision
    assert hub.requests == []


def test_uncached_model_cannot_load_offline(hub, hub_revision):
    shutil.rmtree(get_cache_directory())
    hub.downloaded_filenames.clear()
    hub.is_online = False
    with pytest.raises(DownloadError, match="Check the connection"):
        load_pinned_lm(hub_revision)


@pytest.mark.parametrize(
    ("sha256", "message"),
    [("0" * 64, r"has changed since it was pinned\. A new"), ("../elsewhere", "corrupt")],
)
def test_revision_with_another_hash_is_rejected(hub_revision, sha256, message):
    with pytest.raises(TextgenError, match=message):
        load_pinned_lm(replace(hub_revision, sha256=sha256))


@pytest.mark.parametrize(
    "overrides",
    [
        {"model_type": "gpt2"},
        {"hidden_act": "gelu"},
        {"model_type": "qwen2", "architectures": None, "use_sliding_window": True},
        {"model_type": "qwen3", "architectures": ["Qwen3ForSequenceClassification"]},
        {"rope_scaling": {"type": "linear", "factor": 2}},
        {"rope_parameters": {"rope_type": "yarn"}},
        {"auto_map": {"AutoModel": "modelling.Model"}},
        {"quantization_config": {"bits": 4}},
    ],
)
def test_unsupported_config_is_rejected_before_other_downloads(hub, overrides):
    (hub.snapshot_directory / "config.json").write_text(json.dumps(TINY_BASE_CONFIG | overrides))
    with pytest.raises(UnsupportedModelError, match=r"base model: .* is not supported") as caught:
        load_pretrained_lm("someone/Other")
    assert caught.value.parameter == "base"
    assert hub.requests == [("config.json", None)]


def test_directory_is_pinned_by_absolute_path(local_revision):
    assert Path(local_revision.name).is_absolute()
    assert load_pinned_lm(local_revision).revision.commit_hash is None


def test_modified_directory_is_rejected(local_revision):
    write_tiny_base("base", seed=1)
    with pytest.raises(TextgenError, match="has changed"):
        load_pinned_lm(local_revision)


def test_deleted_directory_is_reported(local_revision):
    shutil.rmtree("base")
    with pytest.raises(TextgenError, match="is missing"):
        load_pinned_lm(local_revision)


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        ("config.json", "[]"),
        ("config.json", json.dumps(TINY_BASE_CONFIG | {"num_hidden_layers": 4})),
        ("config.json", json.dumps(TINY_BASE_CONFIG | {"num_key_value_heads": 4})),
        ("config.json", json.dumps(TINY_BASE_CONFIG | {"vocab_size": 2000})),
        ("model.safetensors", "truncated"),
        ("tokenizer.json", "{}"),
    ],
    ids=["config_type", "layers", "kv_heads", "vocab_size", "weights", "tokenizer"],
)
def test_failed_conversion_leaves_nothing_in_the_cache(hub, filename, content):
    (hub.snapshot_directory / filename).write_text(content)
    with pytest.raises(UnsupportedModelError, match="as the base model"):
        load_pretrained_lm(hub.snapshot_directory)
    assert not list(get_cache_directory().rglob("*.onnx"))


def test_concurrent_loads_convert_once(hub):
    fractions = []

    def load_revision(directory):
        return load_pretrained_lm(directory, lambda _, value: fractions.append(value)).revision

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(load_revision, [hub.snapshot_directory] * 2)
    assert first == second
    assert fractions.count(0) == 1


@pytest.mark.parametrize(
    ("filename", "corrupt_file"),
    [
        ("layers-blockwise.data", overwrite_with_zeros),
        ("layers-blockwise.onnx", overwrite_with_zeros),
        ("embeddings.npy", overwrite_with_zeros),
        ("checksum", overwrite_with_zeros),
        ("kernels.json", overwrite_with_zeros),
        ("head-blockwise.data", Path.unlink),
        ("checksum", Path.unlink),
    ],
)
def test_corrupt_conversion_is_rebuilt(hub_revision, filename, corrupt_file):
    expected = compute_logits(load_pinned_lm(hub_revision))
    path = get_conversion_directory(hub_revision.sha256) / filename
    original_content = path.read_bytes()
    corrupt_file(path)
    descriptions = set()
    model = load_pinned_lm(hub_revision, lambda description, _: descriptions.add(description))
    np.testing.assert_array_equal(compute_logits(model), expected)
    assert path.read_bytes() == original_content
    assert "Rebuilding the corrupt cached copy of Tiny" in descriptions


def test_unchanged_conversion_is_not_hashed_again(hub_revision, monkeypatch):
    load_pinned_lm(hub_revision)
    monkeypatch.delattr(hashlib, "file_digest")
    assert load_pinned_lm(hub_revision).revision == hub_revision


def test_conversion_loads_if_its_hash_cannot_be_cached(hub_revision):
    shutil.rmtree(get_cache_directory() / "hashes")
    (get_cache_directory() / "hashes").touch()
    assert load_pinned_lm(hub_revision).revision == hub_revision


@pytest.mark.parametrize("filename", ["model.safetensors", "config.json"])
def test_corrupt_download_is_repeated(hub, hub_revision, filename):
    shutil.rmtree(get_cache_directory())
    overwrite_with_zeros(hub.snapshot_directory / filename)
    assert load_pinned_lm(hub_revision).revision == hub_revision
    assert (hub.snapshot_directory / filename).read_bytes() == hub.original_contents[filename]


def test_sharded_repository_is_converted_again_offline(hub):
    expected = compute_logits(load_pretrained_lm(write_tiny_base("unsharded")))
    split_into_shards(hub.snapshot_directory, 2)
    revision = load_pretrained_lm("someone/Tiny").revision
    shutil.rmtree(get_conversion_directory(revision.sha256))
    hub.is_online = False
    np.testing.assert_array_equal(compute_logits(load_pinned_lm(revision)), expected)


def test_pin_covers_every_shard():
    revision = load_pretrained_lm(write_tiny_base("base", shard_count=2)).revision
    overwrite_with_zeros(Path("base/model-00002-of-00002.safetensors"))
    with pytest.raises(TextgenError, match="has changed"):
        load_pinned_lm(revision)


@pytest.mark.parametrize(
    ("filename", "message"),
    [
        ("absent.safetensors", "it has no absent.safetensors"),
        ("../other/model.safetensors", "invalid shard name"),
    ],
)
def test_invalid_shard_index_is_rejected(filename, message):
    index_path = write_tiny_base("base", shard_count=2) / "model.safetensors.index.json"
    index_path.write_text(json.dumps({"weight_map": {"model.norm.weight": filename}}))
    with pytest.raises(UnsupportedModelError, match=message):
        load_pretrained_lm("base")


def test_missing_tokenizers_package_suggests_the_base_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(TextgenError, match=r"\.\[base\]"):
        PretrainedTokenizer(TINY_TOKENIZER_PATH.read_text("utf-8")).tokenize("a")


def test_unwritable_cache_is_reported(local_revision, monkeypatch):
    monkeypatch.setenv("TEXTGEN_CACHE", "base/config.json")
    with pytest.raises(TextgenError, match="set TEXTGEN_CACHE"):
        load_pinned_lm(local_revision)
