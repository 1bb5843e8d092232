"""`RecurrentLayer`: its embedding lookup path, and its selection of cuDNN."""

import importlib
import inspect
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.gpu_check import expects_fused_kernel
from tests.support.files import PROJECT_ROOT
from tests.support.weights import randomize_weights
from textgen.models.bilstm.config import BiLSTMConfig, initialize_weights
from textgen.nn.cells import CELL_STEP_FUNCTIONS, STATE_COUNTS, CellWeights, project_inputs
from textgen.nn.initializers import initialize_recurrent
from textgen.training.backends import initialize_device
from textgen.training.device import DetectedDevices

BATCH_SIZE = 2
CONFIG = BiLSTMConfig(
    vocab_size=9, embedding_dim=6, hidden_size=5, backward_hidden_size=4, window_size=1
)
LAYER_INPUTS = np.ones((3, BATCH_SIZE, CONFIG.embedding_dim), np.float32)


@pytest.fixture
def keras_rnn_module(cpu_device, monkeypatch):
    """Keras's TensorFlow implementation of recurrent layers, patched to detect a GPU."""
    module = importlib.import_module("keras.src.backend.tensorflow.rnn")
    monkeypatch.setattr(module, "_is_gpu_available", lambda: True)
    return module


def build_bilstm(config, device):
    from textgen.models.bilstm.network import BiLSTMNetwork

    weights = randomize_weights(initialize_weights(config, np.ones(config.vocab_size), seed=0))
    return BiLSTMNetwork(config, weights, device)


def build_layer(cell_type, device):
    from textgen.training.network import Network, RecurrentLayer

    rng = np.random.default_rng(0)
    weights = initialize_recurrent(
        rng, "layer", cell_type, CONFIG.embedding_dim, CONFIG.hidden_size
    )
    return RecurrentLayer(Network(weights, device), "layer", cell_type)


def create_zero_state(cell_type):
    return [np.zeros((BATCH_SIZE, CONFIG.hidden_size), np.float32)] * STATE_COUNTS[cell_type]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.01)])
def test_embedding_lookup_gives_the_same_loss_and_gradients(cpu_device, precision, tolerance):
    import tensorflow as tf

    network = build_bilstm(CONFIG, replace(cpu_device, precision=precision))
    weights = [variable.value for variable in network.variables.values()]

    @tf.function(autograph=False)
    def compute_loss_and_gradients(inputs):
        loss, _, _ = network.compute_loss(inputs, {}, create_zero_state("lstm"))
        return loss, *map(tf.convert_to_tensor, tf.gradients(loss, weights))

    token_ids = np.random.default_rng(0).integers(2, 9, (BATCH_SIZE, 12)).astype(np.int32)
    inputs = {"input_ids": token_ids[:, :-1], "target_ids": token_ids[:, 1:]}
    identity_mask = np.ones((BATCH_SIZE, CONFIG.embedding_dim), np.float32)
    with_lookup = compute_loss_and_gradients(inputs)
    # Any input dropout mask disables the lookup.
    without_lookup = compute_loss_and_gradients(inputs | {"input_dropout_mask": identity_mask})
    for actual, expected in zip(with_lookup, without_lookup, strict=True):
        np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.parametrize("cell_type", ["lstm", "gru"])
def test_gpu_layer_is_dispatched_to_cudnn(cpu_device, keras_rnn_module, monkeypatch, cell_type):
    function_name = f"_cudnn_{cell_type}"
    signature = inspect.signature(getattr(keras_rnn_module, function_name))
    masks = []

    def record_mask(*args, **kwargs):
        masks.append(signature.bind(*args, **kwargs).arguments["mask"])
        raise NotImplementedError  # Keras falls back to its generic loop

    monkeypatch.setattr(keras_rnn_module, function_name, record_mask)
    network = build_bilstm(replace(CONFIG, cell_type=cell_type), replace(cpu_device, is_gpu=True))
    (layer,) = network.forward_layers
    layer(LAYER_INPUTS)
    assert masks == [None]
    assert not layer.keras_layer.recurrent_dropout
    assert not layer.keras_layer.go_backwards


@pytest.mark.parametrize("cell_type", ["lstm", "gru"])
def test_gpu_layer_matches_the_cell_equations(cpu_device, cell_type):
    network = build_bilstm(replace(CONFIG, cell_type=cell_type), replace(cpu_device, is_gpu=True))
    outputs, _ = network.forward_layers[0](LAYER_INPUTS)

    weights = CellWeights.from_layer("forward0", network.initial_weights.__getitem__)
    projected_inputs = project_inputs(weights, LAYER_INPUTS[0])
    step_function = CELL_STEP_FUNCTIONS[cell_type]
    expected_state = step_function(np, projected_inputs, weights, create_zero_state(cell_type))
    np.testing.assert_allclose(outputs[0], expected_state[0], atol=1e-5)


@pytest.mark.parametrize("cell_type", ["gru", "rnn"])
def test_cpu_layer_avoids_cudnn_on_a_machine_with_a_gpu(keras_rnn_module, monkeypatch, cell_type):
    monkeypatch.setattr(keras_rnn_module, "_cudnn_gru", lambda *_, **__: pytest.fail("used cuDNN"))
    monkeypatch.setattr(
        "textgen.training.backends.tensorflow.find_devices",
        lambda allow_gpu: DetectedDevices(has_gpu=True),
    )
    outputs, _ = build_layer(cell_type, initialize_device("cpu", "float32"))(LAYER_INPUTS)
    assert outputs.shape == (len(LAYER_INPUTS), BATCH_SIZE, CONFIG.hidden_size)


def check_jax_cudnn_dispatch():
    """Run in a subprocess on the JAX backend, with a simulated GPU."""
    import jax
    from jax.experimental import rnn

    dtypes_by_call = []

    def record_dtypes(*args, **kwargs):
        dtypes_by_call.append({str(array.dtype) for array in args[:4]})
        return rnn.lstm_ref(*args, **kwargs)

    rnn.lstm = record_dtypes
    jax.default_backend = lambda: "gpu"
    inputs = jax.numpy.asarray(LAYER_INPUTS, "float16")

    build_layer("lstm", initialize_device("cpu"))(inputs)
    assert not dtypes_by_call

    gpu_device = initialize_device("gpu")
    assert gpu_device.precision == "float16"
    for cell_type in ("gru", "lstm"):
        outputs, _ = build_layer(cell_type, gpu_device)(inputs)
        assert outputs.dtype == "float16"
        assert bool(dtypes_by_call) == expects_fused_kernel(cell_type, gpu_device)
    assert dtypes_by_call == [{"float32"}]


def test_jax_uses_cudnn_only_on_a_gpu_and_in_float32():
    code = f"from {__name__} import check_jax_cudnn_dispatch; check_jax_cudnn_dispatch()"
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    command = [sys.executable, "-c", code]
    subprocess.run(command, cwd=PROJECT_ROOT, env=environment, check=True, timeout=100)
