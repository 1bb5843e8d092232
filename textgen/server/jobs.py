"""Training runs that the page starts. Each is a detached process, which outlives the server.

The server and the process communicate only through files in the run's `web/` subdirectory, so a
server that is started later finds the run again.
"""

import json
import os
import shutil
import subprocess
import sys
from enum import StrEnum
from pathlib import Path
from typing import Any, TypedDict

import filelock

from textgen.errors import TextgenError
from textgen.storage.files import write_atomically
from textgen.storage.runs import (
    BEST_FILENAME,
    CHECKPOINTS_DIRECTORY,
    JOB_DIRECTORY_NAME,
    JOB_REQUEST_FILENAME,
    LAST_FILENAME,
    LOCK_FILENAME,
)

_RUNNER_MODULE = "textgen.server.job_runner"
_OWNER_ONLY_DIRECTORY_MODE = 0o700
_RESERVED_ERROR_BYTES = 4096

_child_processes: dict[Path, subprocess.Popen[bytes]] = {}  # by run directory


class JobState(StrEnum):
    """The values of `state` in a run's status."""

    TRAINING = "training"
    STOPPING = "stopping"
    STOPPED = "stopped"
    FAILED = "failed"
    FINISHED = "finished"


class JobRequest(TypedDict):
    """The contents of request.json."""

    kind: str  # "generator" or "classifier"
    options: dict[str, Any]  # keyword arguments for that kind's `train`


class JobProgress(TypedDict, total=False):
    """The contents of progress.json, which are also part of a run's status."""

    stage: str | None  # the current preparation stage, or None during training steps
    stage_fraction: float | None
    fraction: float  # of all training steps
    seconds_left: float | None
    curve: list[list[float]]  # [epoch, mean training loss] for each point
    sample: str | None
    notes: list[str]
    error: str | None
    finished: bool


class TrainingJob:
    """The process that trains in `run_directory`, and the files that control it."""

    def __init__(self, run_directory: Path) -> None:
        job_directory = run_directory / JOB_DIRECTORY_NAME
        self.run_directory = run_directory
        self.upload_directory = job_directory / "text"
        self.log_file = job_directory / "log.txt"
        # Creating it requests a stop. A signal would need a process id, which can be reused.
        self.stop_file = job_directory / "stop"
        self.lock = filelock.FileLock(job_directory / LOCK_FILENAME)  # held while it runs
        self._request_file = job_directory / JOB_REQUEST_FILENAME
        self._progress_file = job_directory / "progress.json"
        # Allocated before training and overwritten in place, which a full disk still allows.
        self._reserved_error_file = job_directory / "error.txt"
        self._job_directory = job_directory

    def create_private_directory(self) -> None:
        """Create the job's directory, or restrict the existing one, for its owner alone."""
        self._job_directory.mkdir(_OWNER_ONLY_DIRECTORY_MODE, exist_ok=True)
        self._job_directory.chmod(_OWNER_ONLY_DIRECTORY_MODE)

    def start(self) -> None:
        """Start the training process, which resumes from the last checkpoint if there is one."""
        try:
            self._start_process()
        except OSError as error:
            raise TextgenError(f"Cannot start training: {error.strerror}.") from None

    def _start_process(self) -> None:
        self.create_private_directory()
        self.stop_file.unlink(missing_ok=True)
        progress = self.read_progress()
        progress["stage"] = "Starting"
        progress["error"] = None
        progress["notes"] = []
        self.write_progress(progress)
        self._reserved_error_file.write_bytes(b" " * _RESERVED_ERROR_BYTES)
        with open(self.log_file, "wb") as log:
            _child_processes[self.run_directory] = subprocess.Popen(
                [sys.executable, "-P", "-m", _RUNNER_MODULE, self.run_directory],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # These detach it from the terminal's Ctrl-C, on POSIX and on Windows respectively.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def is_running(self) -> bool:
        """Return whether the process is alive.

        Call it only from the event loop. It acquires the lock briefly, so a concurrent call would
        mistake this one for the training process.
        """
        child_process = _child_processes.get(self.run_directory)
        if child_process and child_process.poll() is None:
            return True  # it may not have acquired the lock yet
        try:
            with self.lock.acquire(blocking=False):
                return False
        except filelock.Timeout:
            return True

    def is_editable(self) -> bool:
        """Return whether it can start again with other options: it is idle and saved no model."""
        model_paths = (self.run_directory / name for name in (BEST_FILENAME, LAST_FILENAME))
        has_model = any(path.exists() for path in model_paths)
        return not (self.is_running() or has_model) and self.upload_directory.exists()

    def get_status(self) -> dict[str, Any]:
        """Return the run's name, kind and `JobState`, with the keys of its `JobProgress`."""
        # In the other order, a run that finished between the two calls would appear stopped.
        is_running = self.is_running()
        progress = self.read_progress()
        if reserved_error := self._read_reserved_error():
            progress["error"] = reserved_error
        if is_running:
            state = JobState.STOPPING if self.stop_file.exists() else JobState.TRAINING
        elif progress.get("finished"):
            state = JobState.FINISHED
        elif progress.get("error"):
            state = JobState.FAILED
        else:
            state = JobState.STOPPED
        kind = self.read_request()["kind"]
        return {"name": self.run_directory.name, "kind": kind, "state": state, **progress}

    def read_request(self) -> JobRequest:
        """Return what the job was asked to train."""
        return json.loads(self._request_file.read_bytes())

    def write_request(self, request: JobRequest) -> None:
        """Save `request`, which makes the job visible to `list_jobs`."""
        self._request_file.write_text(json.dumps(request))

    def read_progress(self) -> JobProgress:
        """Return the last progress that was written. It is empty before the first start."""
        return json.loads(self._progress_file.read_bytes()) if self._progress_file.exists() else {}

    def write_progress(self, progress: JobProgress) -> None:
        """Save `progress` atomically, since the other process may be reading it."""
        write_atomically(self._progress_file, lambda path: path.write_text(json.dumps(progress)))

    def write_outcome(self, progress: JobProgress) -> None:
        """Save the final `progress`, or at least why it failed. Delete a finished run's upload."""
        try:
            self.write_progress(progress)
        except OSError as error:
            message = progress.get("error") or f"Cannot save the run's status: {error.strerror}."
            with open(self._reserved_error_file, "r+b") as file:
                file.write(message.encode(errors="replace")[:_RESERVED_ERROR_BYTES])
            return
        if progress.get("finished"):
            shutil.rmtree(self.upload_directory)

    def _read_reserved_error(self) -> str:
        path = self._reserved_error_file
        return path.read_text("utf-8", "replace").strip() if path.exists() else ""


def list_jobs() -> dict[str, TrainingJob]:
    """Return every job by the name of its run, newest first."""
    request_files = CHECKPOINTS_DIRECTORY.glob(f"*/{JOB_DIRECTORY_NAME}/{JOB_REQUEST_FILENAME}")
    oldest_first = sorted(request_files, key=os.path.getmtime)
    run_directories = [path.parent.parent for path in reversed(oldest_first)]
    return {directory.name: TrainingJob(directory) for directory in run_directories}
