"""Killing a training run repeatedly, and checking that it resumes exactly. Tests use this too."""

import multiprocessing
import os
import signal
import threading
from dataclasses import dataclass
from itertools import count

import numpy as np

import textgen
from textgen.storage.checkpoint import Checkpoint
from textgen.storage.runs import BEST_FILENAME, LAST_FILENAME, read_history
from textgen.training.events import StepEvent

FORKSERVER_CONTEXT = multiprocessing.get_context("forkserver")
FORKSERVER_CONTEXT.set_forkserver_preload(["benchmarks.preload"])

_FILE_OPERATIONS_PER_SAVE = 7  # 3 files are synced and renamed, and then their directory is synced
_MAX_KILL_DELAY_SECONDS = 0.02


@dataclass(frozen=True)
class KillPoint:
    """When a process sends itself SIGKILL.

    Args:
        step_index: The step of this process after which the kill is armed.
        file_operation_index: If given, the process dies at this later call of `os.fsync` or
            `os.replace`, which is inside a save.
        delay_seconds: Otherwise, it dies this long after the step.
    """

    step_index: int
    file_operation_index: int | None
    delay_seconds: float


def train_with_kills(train, data_path, output_directory, kill_count, **options):
    """Kill training `kill_count` times, half of them inside a save, and resume it after each kill.

    When a run finishes, another starts, until all the kills have happened.

    Args:
        train: `textgen.train` or `textgen.classify.train`.
        data_path: The training data.
        output_directory: Receives a directory for each run.
        kill_count: The number of kills.
        **options: Passed to `train`.

    Returns:
        The number of runs that finished, and the number of those whose tensors equal those of an
        uninterrupted run.
    """
    reference_directory = output_directory / "uninterrupted"
    _train_in_subprocess(train, data_path, options, reference_directory, kill_point=None)
    expected_tensors = _read_tensor_bytes(reference_directory)
    step_count = read_history(reference_directory)[-1]["step"]

    rng = np.random.default_rng(0)
    killed_count = 0
    finished_count = 0
    matching_count = 0
    while True:
        kill_point = None
        if killed_count < kill_count:
            kill_point = _sample_kill_point(rng, step_count, is_in_save=killed_count % 2 == 0)
        run_directory = output_directory / f"run-{finished_count}"
        was_killed = _train_in_subprocess(train, data_path, options, run_directory, kill_point)
        if was_killed:
            killed_count += 1
            continue
        finished_count += 1
        if _read_tensor_bytes(run_directory) == expected_tensors:
            matching_count += 1
        if killed_count >= kill_count:
            return finished_count, matching_count


def _sample_kill_point(rng, step_count, is_in_save):
    return KillPoint(
        file_operation_index=rng.integers(_FILE_OPERATIONS_PER_SAVE) if is_in_save else None,
        step_index=rng.integers(step_count // 3),
        delay_seconds=rng.uniform(0, _MAX_KILL_DELAY_SECONDS),
    )


def _read_tensor_bytes(run_directory):
    return {
        (file_name, tensor_name): array.tobytes()
        for file_name in (BEST_FILENAME, LAST_FILENAME)
        for tensor_name, array in Checkpoint.read(run_directory / file_name).tensors.items()
    }


def _train_in_subprocess(train, data_path, options, run_directory, kill_point):
    """Start or resume the run, check that its files load, and return whether it was killed."""
    can_resume = (run_directory / LAST_FILENAME).exists()
    options = options | {"out": run_directory, "resume": can_resume, "overwrite": not can_resume}
    process = FORKSERVER_CONTEXT.Process(
        target=_train_until_killed, args=(train, data_path, options, kill_point)
    )
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGKILL):
        raise RuntimeError(f"Training failed with exit code {process.exitcode}.")
    for model_path in run_directory.glob("*.safetensors"):
        textgen.load(model_path)
    return process.exitcode != 0


def _train_until_killed(train, data_path, options, kill_point):
    step_indices = count()

    def arm_at_kill_point(event):
        if kill_point is None or not isinstance(event, StepEvent):
            return
        if next(step_indices) != kill_point.step_index:
            return
        if kill_point.file_operation_index is None:
            threading.Timer(kill_point.delay_seconds, _kill_this_process).start()
        else:
            _kill_at_file_operation(kill_point.file_operation_index)

    train(data_path, on_event=arm_at_kill_point, **options)


def _kill_at_file_operation(fatal_index):
    operation_indices = count()

    def wrap_operation(operation):
        def call_or_kill(*args):
            if next(operation_indices) == fatal_index:
                _kill_this_process()
            return operation(*args)

        return call_or_kill

    os.fsync = wrap_operation(os.fsync)
    os.replace = wrap_operation(os.replace)


def _kill_this_process():
    os.kill(os.getpid(), signal.SIGKILL)
