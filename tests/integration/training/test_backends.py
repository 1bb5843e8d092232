"""Other backends, several devices and several workers all match one TensorFlow process."""

import json
import os
import signal
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

import textgen
from benchmarks.fault_injection import FORKSERVER_CONTEXT
from tests.support.files import VERSE_TEXT, write_file
from tests.support.processes import run_cli_process
from tests.support.weights import read_history
from textgen.training.backends import create_train_step, initialize_device
from textgen.training.device import BACKEND_DISPLAY_NAMES
from textgen.training.events import EvaluationEvent
from textgen.training.schedule import Schedule
from textgen.training.task import Batch

TRAIN_OPTIONS = {"units": 16, "epochs": 3, "batch_size": 16, "precision": "float32"}
PROCESS_TIMEOUT_SECONDS = 100


@pytest.fixture(scope="module")
def corpus_path(tmp_path_factory):
    return write_file(tmp_path_factory.mktemp("data") / "a.txt", VERSE_TEXT[:12_000])


@pytest.fixture(scope="module")
def single_process_run(corpus_path, tmp_path_factory):
    run_directory = tmp_path_factory.mktemp("single_process")
    textgen.train(corpus_path, out=run_directory, **TRAIN_OPTIONS)
    return run_directory


@pytest.fixture(scope="module")
def expected_losses(single_process_run):
    return pytest.approx(read_losses(single_process_run), abs=2e-3)


def read_losses(run_directory):
    return [record[key] for record in read_history(run_directory) for key in ("loss", "valid_loss")]


def run_processes(*processes):
    """Run `processes` concurrently, and return their exit codes."""
    try:
        for process in processes:
            process.start()
        for process in processes:
            process.join(PROCESS_TIMEOUT_SECONDS)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_backend_matches_tensorflow(corpus_path, expected_losses, backend):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in TRAIN_OPTIONS.items()]
    environment = {"KERAS_BACKEND": backend}
    result = run_cli_process("train", corpus_path, "--out", "run", *flags, env=environment)
    assert BACKEND_DISPLAY_NAMES[backend].encode() in result.stderr, result.stderr
    assert read_losses("run") == expected_losses


def initialize_two_cpu_replicas(precision):
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    device = initialize_device("cpu", precision)
    assert device.replica_count == 2
    return device


def train_on_two_replicas(corpus_path, run_directory):
    initialize_two_cpu_replicas("float32")
    textgen.train(corpus_path, out=run_directory, device="cpu", **TRAIN_OPTIONS)


def test_two_replicas_match_one(corpus_path, expected_losses, tmp_path):
    process = FORKSERVER_CONTEXT.Process(target=train_on_two_replicas, args=(corpus_path, tmp_path))
    assert run_processes(process) == [0]
    assert read_losses(tmp_path) == expected_losses


def check_overflow_skips_the_update():
    device = initialize_two_cpu_replicas("float16")
    from keras import ops

    from textgen.training.network import Network

    class LinearNetwork(Network):
        def __init__(self, device):
            super().__init__({"slope": np.ones(1, np.float32)}, device)
            self.add_variables("slope")

        def compute_loss(self, inputs, shared_inputs, carry):
            outputs = self.get_weight("slope") * self.cast(inputs["x"])
            loss = ops.mean(ops.cast(outputs, "float32"))
            return loss, loss, []

    schedule = Schedule(
        total_steps=1,
        steps_per_epoch=1,
        evaluation_count=1,
        early_stopping_patience=None,
        optimizer="sgd",
        learning_rate=1.0,
    )
    task = SimpleNamespace(build_network=LinearNetwork, schedule=schedule, get_initial_carry=list)
    train_step = create_train_step(task, device)

    def update_slope(*gradient_by_replica):
        train_step(Batch({"x": np.float32(gradient_by_replica)}, {}, 2), learning_rate=1.0)
        return train_step.network.get_numpy_weights()["slope"]

    # With loss scaling, a gradient of 1000 overflows float16.
    assert update_slope(0.25, 1000) == 1
    assert update_slope(1000, 0.25) == 1
    assert update_slope(0.25, 0.5) == 1 - 0.375


def test_overflow_on_one_replica_skips_the_update_on_all():
    assert run_processes(FORKSERVER_CONTEXT.Process(target=check_overflow_skips_the_update)) == [0]


def train_as_worker(tf_config, corpus_path, run_directory, resume, is_killed):
    def kill_in_second_epoch(event):
        if is_killed and isinstance(event, EvaluationEvent) and event.record["epoch"] > 1.5:
            os.kill(os.getpid(), signal.SIGKILL)

    os.environ["TF_CONFIG"] = json.dumps(tf_config)
    textgen.train(
        corpus_path,
        out=run_directory,
        resume=resume,
        overwrite=not resume,
        on_event=kill_in_second_epoch,
        **TRAIN_OPTIONS,
    )


def find_free_loopback_addresses(address_count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            for _ in range(address_count)
        ]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


def run_two_workers(corpus_path, run_directory, resume, killed_index=None):
    cluster = {"worker": find_free_loopback_addresses(2)}
    workers = []
    for task_index in ("0", 1):  # TensorFlow accepts both a string and an integer
        tf_config = {"cluster": cluster, "task": {"type": "worker", "index": task_index}}
        arguments = (tf_config, corpus_path, run_directory, resume, task_index == killed_index)
        workers.append(FORKSERVER_CONTEXT.Process(target=train_as_worker, args=arguments))
    return run_processes(*workers)


def test_two_workers_resume_a_replacement_after_one_is_killed(
    corpus_path, single_process_run, expected_losses, tmp_path
):
    previous_model = (single_process_run / "best.safetensors").read_bytes()
    best_path = write_file(tmp_path / "best.safetensors", previous_model)

    chief_exit_code, _ = run_two_workers(corpus_path, tmp_path, resume=False, killed_index=1)
    assert chief_exit_code not in (0, None)
    assert best_path.read_bytes() == previous_model

    assert run_two_workers(corpus_path, tmp_path, resume=True) == [0, 0]
    assert best_path.read_bytes() != previous_model
    assert read_losses(tmp_path) == expected_losses
    filenames = {path.name for path in tmp_path.glob("[!.]*")}
    assert filenames == {"best.safetensors", "last.safetensors", "history.jsonl"}
