import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import log_softmax

from tests.support.fake_hub import install_fake_hub
from tests.support.record_pretrained import BASE_OUTPUTS_PATH, SENTENCE
from tests.support.tiny_base import write_tiny_base
from textgen.pretrained.hub import DownloadError
from textgen.pretrained.loading import REVISION_BY_ALIAS, load_pretrained_lm
from textgen.pretrained.tokenizer import load_tokenizer

RECORDED_OUTPUTS = np.load(BASE_OUTPUTS_PATH)
LOAD_SCRIPT = """
import os
import sys

from textgen.pretrained.causal_lm import ModelRevision
from textgen.pretrained.loading import load_pinned_lm

load_pinned_lm({revision!r})
print(os.environ["ORT_DISABLE_TELEMETRY"], *sys.modules)
"""


@pytest.fixture(scope="module")
def small_model():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TEXTGEN_CACHE")  # keep the conversion between test runs
        try:
            return load_pretrained_lm("small")
        except DownloadError:
            pytest.skip("The base model cannot be downloaded here.")


def test_small_model_has_the_pinned_revision_and_config(small_model):
    assert small_model.revision == REVISION_BY_ALIAS["small"]
    assert small_model.config.hidden_size == 576
    assert small_model.config.max_position_embeddings == 8192
    assert small_model.output_layer_count == 5


def test_small_model_tokenizes_like_transformers(small_model):
    max_length = small_model.config.max_position_embeddings
    tokenizer = load_tokenizer(small_model.tokenizer_json, max_length, "base")
    (encoding,) = tokenizer.encode_batch([SENTENCE])
    assert list(encoding.ids) == RECORDED_OUTPUTS["small.ids"].tolist()


def test_small_model_scores_like_transformers(small_model):
    input_ids = RECORDED_OUTPUTS["small.ids"]
    hidden_states, _ = small_model.prefill(input_ids[:-1])
    log_probabilities = log_softmax(small_model.compute_logits(hidden_states[:, -1]), axis=1)
    scores = log_probabilities[range(len(log_probabilities)), input_ids[1:]]
    errors = abs(scores - RECORDED_OUTPUTS["small.scores"])
    assert errors[1:].mean() < 0.15  # position 0 is inaccurate: see `PretrainedLM.prefill`


def test_cached_model_loads_without_heavy_imports_or_telemetry(tmp_path, monkeypatch):
    write_tiny_base(install_fake_hub(tmp_path, monkeypatch).snapshot_directory)
    script = LOAD_SCRIPT.format(revision=load_pretrained_lm("someone/Tiny").revision)
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}  # the subprocess has no fake hub
    del environment["ORT_DISABLE_TELEMETRY"]
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    disable_telemetry, *module_names = output.split()
    assert disable_telemetry == "1"
    assert not {"onnx", "huggingface_hub", "torch", "keras"} & set(module_names)
