from itertools import cycle

import numpy as np
import pytest

from tests.support.record_pretrained import (
    BASE_OUTPUTS_PATH,
    INPUT_IDS,
    LOGIT_STRIDE,
    RECORDED_POSITIONS,
    TINY_BASE_OVERRIDES,
)
from tests.support.tiny_base import write_tiny_base
from textgen.errors import TextgenError
from textgen.pretrained.kernels.selection import KERNEL_BY_NAME, KernelPlan
from textgen.pretrained.loading import load_pretrained_lm

RECORDED_OUTPUTS = np.load(BASE_OUTPUTS_PATH)
QUANTIZATION_TOLERANCE = 0.1  # against float32: 8-bit rounding causes an error of up to 0.07
CACHE_TOLERANCE = 0.04  # between two quantized computations of the same state
NO_IDS = np.zeros(0, int)


@pytest.fixture(scope="module", params=KERNEL_BY_NAME)
def model(request, tmp_path_factory):
    plan = KernelPlan(request.param, request.param, threshold=0)
    return load_with_plan(tmp_path_factory.mktemp("tiny"), plan)


def load_with_plan(directory, plan, **config_overrides):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTGEN_CACHE", str(directory / "cache"))
        patch.setattr("textgen.pretrained.causal_lm._choose_kernels", lambda *_: plan)
        return load_pretrained_lm(write_tiny_base(directory / "base", **config_overrides))


def measure_relative_error(actual, expected):
    """Return the largest error of any vector, relative to its norm."""
    assert actual.shape == expected.shape
    return (np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()


def compute_final_states(model, sequences):
    return np.array([model.prefill(input_ids)[0][-1] for input_ids in sequences])


@pytest.mark.parametrize("kernel_name", KERNEL_BY_NAME)
@pytest.mark.parametrize("name", TINY_BASE_OVERRIDES)
def test_outputs_match_transformers(name, kernel_name, tmp_path):
    plan = KernelPlan(kernel_name, kernel_name, threshold=0)
    model = load_with_plan(tmp_path, plan, **TINY_BASE_OVERRIDES[name])
    hidden_states, cache = model.prefill(INPUT_IDS)
    hidden_states = hidden_states[RECORDED_POSITIONS]
    logits = model.compute_logits(hidden_states[:, -1])[:, ::LOGIT_STRIDE]
    hidden_error = measure_relative_error(hidden_states, RECORDED_OUTPUTS[f"{name}.hidden"])
    logit_error = measure_relative_error(logits, RECORDED_OUTPUTS[f"{name}.logits"])
    assert cache.length == len(INPUT_IDS)
    assert hidden_states.dtype == np.float32
    assert hidden_error < QUANTIZATION_TOLERANCE
    assert logit_error < QUANTIZATION_TOLERANCE


def test_decode_steps_match_prefill(model):
    expected, _ = model.prefill(INPUT_IDS[:120])
    _, cache = model.prefill(INPUT_IDS[:10])
    for position in range(10, 100):
        hidden_states, cache = model.decode_step(cache, INPUT_IDS[position : position + 1])
        assert measure_relative_error(hidden_states[0], expected[position]) < CACHE_TOLERANCE
    hidden_states, _ = model.prefill(INPUT_IDS[100:120], cache)
    assert measure_relative_error(hidden_states, expected[100:]) < CACHE_TOLERANCE


def test_saved_plan_selects_the_kernel_by_token_count(tmp_path, monkeypatch):
    plan = KernelPlan("blockwise", "rotated", threshold=4)
    load_with_plan(tmp_path, plan)
    monkeypatch.setenv("TEXTGEN_CACHE", str(tmp_path / "cache"))
    model = load_pretrained_lm(tmp_path / "base")
    assert model.kernel_plan == plan
    for kernel_name, token_count in ("blockwise", 3), ("rotated", 4):
        reference_plan = KernelPlan(kernel_name, kernel_name, threshold=0)
        reference = load_with_plan(tmp_path / kernel_name, reference_plan)
        expected, _ = reference.prefill(INPUT_IDS[:token_count])
        np.testing.assert_array_equal(model.prefill(INPUT_IDS[:token_count])[0], expected)

    _, cache = model.prefill(INPUT_IDS[:20])  # one kernel continues the other's cache
    actual, _ = model.decode_step(cache, INPUT_IDS[20:21])
    expected = compute_final_states(model, [INPUT_IDS[:21]])
    assert measure_relative_error(actual, expected) < QUANTIZATION_TOLERANCE


def test_conversion_times_the_kernels_and_keeps_only_those_it_chose(tmp_path, monkeypatch):
    def time_workload(workload, token_count):
        workload(token_count)
        return next(seconds)

    seconds = cycle([2, 1])  # for the blockwise kernel, and then the rotated one
    monkeypatch.setenv("TEXTGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("textgen.pretrained.causal_lm._TIMED_SQUARED_HIDDEN_SIZES", 1)
    monkeypatch.setattr("textgen.pretrained.kernels.selection._time_workload", time_workload)
    assert load_pretrained_lm(write_tiny_base("base")).kernel_plan.kernel_names == ["rotated"]
    graph_names = {path.name for path in tmp_path.rglob("*.onnx")}
    assert graph_names == {"layers-rotated.onnx", "head-rotated.onnx"}


def test_reordered_sequences_decode_correctly_and_share_their_prefix(model):
    rng = np.random.default_rng(0)
    _, prompt_cache = model.prefill(INPUT_IDS[:50])
    cache = prompt_cache.reorder(np.zeros(6, int))
    forked_cache = cache
    sequences = np.tile(INPUT_IDS[:50], (6, 1))
    for indices in [5, 0, 3, 3, 1], [4, 2, 3], [2, 0, 0, 1], [3, 1]:
        token_ids = rng.integers(1000, size=len(sequences))
        hidden_states, cache = model.decode_step(cache, token_ids)
        sequences = np.column_stack([sequences, token_ids])
        expected = compute_final_states(model, sequences)
        assert measure_relative_error(hidden_states, expected) < CACHE_TOLERANCE
        cache = cache.reorder(np.array(indices))
        sequences = sequences[indices]
        assert cache.prefix_keys is forked_cache.prefix_keys
        assert cache.prefix_values is forked_cache.prefix_values
        assert cache.length == sequences.shape[1]


def test_identical_sequences_are_computed_and_stored_once(model):
    _, cache = model.prefill(INPUT_IDS[:50])
    cache = cache.reorder(np.zeros(4, int))
    sequences = np.tile(INPUT_IDS[:50], (4, 1))
    for token_ids, distinct_count in ([9, 9, 9, 9], 1), ([7, 3, 7, 3], 2), ([5, 5, 2, 5], 3):
        hidden_states, cache = model.decode_step(cache, np.array(token_ids))
        sequences = np.column_stack([sequences, token_ids])
        expected = compute_final_states(model, sequences)
        assert measure_relative_error(hidden_states, expected) < CACHE_TOLERANCE
        assert cache.suffix_keys[0].shape[1] == distinct_count


def test_one_sequence_of_a_batch_can_be_forked(model):
    _, cache = model.prefill(INPUT_IDS[:50])
    _, cache = model.decode_step(cache.reorder(np.zeros(3, int)), np.array([10, 11, 12]))
    cache = cache.reorder(np.array([1])).reorder(np.zeros(2, int))
    hidden_states, _ = model.decode_step(cache, np.array([3, 7]))
    sequences = [np.append(INPUT_IDS[:50], [11, token_id]) for token_id in (3, 7)]
    expected = compute_final_states(model, sequences)
    assert measure_relative_error(hidden_states, expected) < CACHE_TOLERANCE


def test_decoding_does_not_modify_an_earlier_cache(model):
    _, prompt_cache = model.prefill(INPUT_IDS[:50])
    expected, _ = model.prefill(INPUT_IDS[50:55], prompt_cache)
    _, cache = model.decode_step(prompt_cache.reorder(np.zeros(3, int)), np.array([10, 11, 12]))
    model.decode_step(cache.reorder(np.array([2, 0])), np.array([3, 7]))
    actual, _ = model.prefill(INPUT_IDS[50:55], prompt_cache)
    np.testing.assert_array_equal(actual, expected)


def test_prefill_accepts_an_empty_sequence(model):
    hidden_states, cache = model.prefill(NO_IDS)
    assert hidden_states.shape == (0, 3, 64)
    assert cache.length == 0
    assert model.compute_logits(hidden_states[:, -1]).shape == (0, 1000)


def test_decode_step_accepts_an_empty_batch(model):
    _, cache = model.prefill(NO_IDS)
    hidden_states, _ = model.decode_step(cache.reorder(NO_IDS), NO_IDS)
    assert hidden_states.shape == (0, 3, 64)


def test_prefill_rejects_input_beyond_max_position_embeddings():
    model = load_pretrained_lm(write_tiny_base("short", max_position_embeddings=100))
    with pytest.raises(TextgenError, match="at most 100 tokens"):
        model.prefill(INPUT_IDS)
