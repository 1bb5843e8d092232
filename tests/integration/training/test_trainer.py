"""Runs that are interrupted, are killed or run out of memory."""

import signal
import time
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import pytest

import textgen
from benchmarks.fault_injection import train_with_kills
from tests.support.files import CORPORA_DIRECTORY, VERSE_TEXT, write_file
from tests.support.weights import read_history, read_tensor_bytes
from textgen.training import trainer
from textgen.training.events import StepEvent

INTERRUPT_STEP_INDEX = 6


class TrainingJob(NamedTuple):
    train: Any
    data_path: Any
    options: dict[str, Any]


@pytest.fixture(scope="module", params=["generator", "classifier"])
def job(request, tmp_path_factory):
    if request.param == "generator":
        corpus_path = write_file(tmp_path_factory.mktemp("data") / "a.txt", VERSE_TEXT[:20_000])
        return TrainingJob(textgen.train, corpus_path, {"units": 16, "epochs": 4})
    options = {"arch": "conv", "epochs": 4}
    return TrainingJob(textgen.classify.train, CORPORA_DIRECTORY / "reviews.csv", options)


@pytest.fixture(scope="module")
def uninterrupted_run(job, tmp_path_factory):
    run_directory = tmp_path_factory.mktemp("uninterrupted")
    job.train(job.data_path, out=run_directory, **job.options)
    return run_directory


@pytest.fixture(scope="module")
def resumed_run(job, tmp_path_factory):
    """A run that saved after every step, received SIGINT, and was resumed."""
    run_directory = tmp_path_factory.mktemp("resumed")
    step_indices = count()

    def interrupt(event):
        if isinstance(event, StepEvent) and next(step_indices) == INTERRUPT_STEP_INDEX:
            assert textgen.load(run_directory / "last.safetensors")  # from a periodic save
            signal.raise_signal(signal.SIGINT)

    train = partial(job.train, job.data_path, out=run_directory)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(textgen.Interrupted):
        patch.setattr(trainer, "MAX_SAVE_INTERVAL_SECONDS", 0)
        train(on_event=interrupt, **job.options)
    train(resume=True)
    return run_directory


@pytest.mark.parametrize("stem", ["best", "last"])
def test_sigint_and_periodic_saves_do_not_change_the_weights(uninterrupted_run, resumed_run, stem):
    assert read_tensor_bytes(resumed_run, stem) == read_tensor_bytes(uninterrupted_run, stem)


def test_sigint_and_periodic_saves_do_not_change_the_losses(uninterrupted_run, resumed_run):
    expected_losses = [record["loss"] for record in read_history(uninterrupted_run)]
    assert [record["loss"] for record in read_history(resumed_run)] == expected_losses


def test_sigkill_does_not_change_the_weights(job, tmp_path):
    finished_count, matching_count = train_with_kills(
        job.train, job.data_path, tmp_path, kill_count=2, **job.options
    )
    assert finished_count > 0
    assert matching_count == finished_count


def test_resumed_start_up_does_not_use_the_remaining_time():
    def interrupt(event):
        if isinstance(event, StepEvent):
            signal.raise_signal(signal.SIGINT)

    train = partial(textgen.train, texts=[VERSE_TEXT[:2000]], out="run")
    with pytest.raises(textgen.Interrupted):
        train(units=8, epochs=8, time=1000, on_event=interrupt)
    model = train(resume=True, start_time=time.monotonic() - 1000)
    assert model.history[-1]["epoch"] == 8


def test_out_of_memory_error_names_the_batch_size_flag(cpu_device, invoke_cli, monkeypatch):
    import tensorflow as tf

    from textgen.training.backends.tensorflow import TensorFlowTrainStep

    def raise_out_of_memory(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(TensorFlowTrainStep, "_run_step", raise_out_of_memory)
    invoke_cli("train", write_file("a.txt", VERSE_TEXT[:2000]), error="--batch-size")


def test_queued_steps_give_the_same_weights_and_history(job, uninterrupted_run, monkeypatch):
    monkeypatch.setattr(trainer, "_CPU_STEPS_PER_EXECUTION", trainer._GPU_STEPS_PER_EXECUTION)
    job.train(job.data_path, out="run", **job.options)
    assert read_tensor_bytes("run") == read_tensor_bytes(uninterrupted_run)
    for key in ("step", "loss"):
        expected_values = [record[key] for record in read_history(uninterrupted_run)]
        assert [record[key] for record in read_history("run")] == expected_values
