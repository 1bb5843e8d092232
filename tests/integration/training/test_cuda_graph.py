"""PyTorch's captured training step matches its eager one. A fake replaces the GPU.

Keras has one backend in a process, so the `check_` functions run in a subprocess.
"""

import os
import subprocess
import sys
from functools import partial
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
import pytest

import textgen
from tests.integration.classify.datasets import REVIEWS_PATH
from tests.support.files import PROJECT_ROOT, VERSE_TEXT, write_file


def check_branchless_loss_scaling():
    import keras
    import torch

    from textgen.training.backends.torch import apply_scaled_gradients

    final_states = []
    for apply_gradients in (keras.optimizers.LossScaleOptimizer.apply, apply_scaled_gradients):
        weight = keras.Variable([1.0, 2.0])
        optimizer = keras.optimizers.LossScaleOptimizer(
            keras.optimizers.Adam(0.1), initial_scale=8.0, dynamic_growth_steps=2
        )
        optimizer.build([weight])
        for gradient in (1.0, np.inf, 2.0, 3.0, 4.0, np.nan, 5.0):
            with torch.no_grad():
                apply_gradients(optimizer, [torch.tensor([gradient, 1.0])], [weight])
        final_states.append([variable.numpy() for variable in (weight, *optimizer.variables)])
    np.testing.assert_equal(*final_states)


def train_to_final_state(train, uses_graph):
    """Call `train`, and return the final weights, optimizer variables and carry."""
    from textgen.training.backends import torch as backend

    steps = []

    def create_step(task, device):
        step = backend.TorchTrainStep(task, device)
        if uses_graph:
            step._cuda_graph = backend.CudaGraphFunction(step._update_in_place)
        steps.append(step)
        return step

    with patch.object(backend, "TRAIN_STEP_CLASS", create_step):
        train(out=mkdtemp(dir="."), device="cpu")
    return steps[-1].network.get_numpy_weights() | steps[-1].get_state()


def assert_replay_matches_eager(train):
    from tests.support.cuda_graph import RecordedGraph, patch_cuda_module, patch_tensor_transfers

    expected_state = train_to_final_state(train, uses_graph=False)
    RecordedGraph.total_replay_count = 0
    with patch_cuda_module(), patch_tensor_transfers():
        np.testing.assert_equal(train_to_final_state(train, uses_graph=True), expected_state)
    assert RecordedGraph.total_replay_count > 2


def check_replay():
    corpus_path = write_file("a.txt", VERSE_TEXT[:6000])
    options = {"units": 8, "epochs": 1, "precision": "float16"}
    for optimizer in ("muon", "adam"):
        train = partial(textgen.train, corpus_path, batch_size=4, optimizer=optimizer, **options)
        assert_replay_matches_eager(train)
    train = partial(textgen.classify.train, REVIEWS_PATH, arch="bilstm", **options)
    assert_replay_matches_eager(train)


def check_failed_capture():
    import torch

    from tests.support.cuda_graph import patch_cuda_module, patch_tensor_transfers
    from textgen.training.backends.cuda_graph import CudaGraphFunction

    with (
        patch_cuda_module(),
        patch_tensor_transfers(),
        patch.object(torch.cuda, "graph", side_effect=RuntimeError("not permitted")) as capture,
        pytest.warns(RuntimeWarning, match="capture failed.*not permitted"),
    ):
        compute_sum = CudaGraphFunction(lambda inputs: inputs["values"].sum())
        sums = [float(compute_sum({"values": np.full(2, value)})) for value in range(4)]
    assert sums == [0, 2, 4, 6]
    assert capture.call_count == 1


def test_captured_step_matches_eager_step():
    checks = (check_branchless_loss_scaling, check_replay, check_failed_capture)
    calls = [f"tests.{check.__name__}()" for check in checks]
    script = "; ".join([f"import {__name__} as tests", *calls])
    environment = os.environ | {"KERAS_BACKEND": "torch", "PYTHONPATH": str(PROJECT_ROOT)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
