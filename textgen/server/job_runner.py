"""The process of a `TrainingJob`: `python -m textgen.server.job_runner RUN_DIRECTORY`."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import textgen
from textgen.errors import TextgenError
from textgen.server.jobs import JobProgress, TrainingJob
from textgen.server.messages import render_upload_message
from textgen.server.uploads import get_source_path
from textgen.storage.runs import LAST_FILENAME
from textgen.storage.schema import GENERATOR
from textgen.training.events import EvaluationEvent, Event, LogMessage, StageEvent, StepEvent
from textgen.training.fast_imports import enable_fast_imports

_MIN_WRITE_INTERVAL_SECONDS = 0.25
_STOP_POLL_INTERVAL_SECONDS = 0.25
_CURVE_POINT_COUNT = 200
_CURVE_DECIMALS = 4


class ProgressCallback:
    """A training callback that updates the progress file of `job`."""

    def __init__(self, job: TrainingJob) -> None:
        self.progress: JobProgress = {"curve": [], "fraction": 0, **job.read_progress()}
        self._job = job
        self._last_write_time = 0.0
        self._pending_losses: list[float] = []  # of the steps since the curve's last point

    def __call__(self, event: Event) -> None:
        previous_status = self._get_stage_status()
        self._record_event(event)
        is_frequent = isinstance(event, StageEvent | StepEvent) and event.fraction is not None
        # A download can stall after any event, so a change that the page shows is never skipped.
        is_throttled = is_frequent and self._get_stage_status() == previous_status
        is_write_due = time.monotonic() - self._last_write_time > _MIN_WRITE_INTERVAL_SECONDS
        if is_write_due or not is_throttled:
            with suppress(OSError):  # if the disk stays full, the next checkpoint reports it
                self._job.write_progress(self.progress)
            self._last_write_time = time.monotonic()

    def _get_stage_status(self) -> tuple[str | None, int]:
        """Return the current stage and its whole percentage."""
        return self.progress.get("stage"), int(100 * (self.progress.get("stage_fraction") or 0))

    def _record_event(self, event: Event) -> None:
        match event:
            case StageEvent():
                self.progress["stage"] = event.name
                self.progress["stage_fraction"] = event.fraction
            case LogMessage():
                note = render_upload_message(event.text, self._job.upload_directory)
                self.progress["notes"].append(note)
            case StepEvent():
                self._update_curve(event)
                self.progress["stage"] = None
                self.progress["fraction"] = event.fraction
                self.progress["seconds_left"] = event.remaining_seconds
            case EvaluationEvent():
                self.progress["sample"] = event.sample

    def _update_curve(self, step: StepEvent) -> None:
        curve = self.progress["curve"]
        # A run that was killed repeats the steps after its last checkpoint: drop their points.
        while curve and curve[-1][0] >= step.epoch:
            curve.pop()
        self._pending_losses.append(step.loss)
        previous_bucket = int(self.progress["fraction"] * _CURVE_POINT_COUNT)
        bucket = int(step.fraction * _CURVE_POINT_COUNT)
        if bucket != previous_bucket:
            mean_loss = fmean(self._pending_losses)
            curve.append([round(step.epoch, _CURVE_DECIMALS), round(mean_loss, _CURVE_DECIMALS)])
            self._pending_losses = []


@contextmanager
def interrupt_on_stop_request(stop_file: Path) -> Iterator[Callable[[], None]]:
    """Send SIGINT to the main thread once `stop_file` exists, and yield a function that checks now.

    A thread checks too, because a slow download emits no events. During training steps, the
    trainer has its own handler, which finishes the step and saves.
    """
    pending_signal = threading.Lock()  # a second SIGINT would make the trainer exit without saving
    has_exited = threading.Event()

    def interrupt_if_requested() -> None:
        if stop_file.exists() and pending_signal.acquire(blocking=False):
            _interrupt_main_thread()

    def raise_interrupt(_signal_number: int, _frame: object) -> None:
        if pending_signal.locked():
            pending_signal.release()  # a finalizer can swallow the exception: check again later
        raise KeyboardInterrupt

    def wait_for_request() -> None:
        while not has_exited.wait(_STOP_POLL_INTERVAL_SECONDS):
            if stop_file.exists():
                interrupt_if_requested()
                return

    # A server that a script started in the background ignores SIGINT, and children inherit that.
    previous_handler = signal.signal(signal.SIGINT, raise_interrupt)
    thread = threading.Thread(target=wait_for_request)
    thread.start()
    try:
        yield interrupt_if_requested
    finally:
        has_exited.set()
        thread.join()
        signal.signal(signal.SIGINT, previous_handler)


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:  # unlike `raise_signal` from another thread, this ends a blocking read
        signal.pthread_kill(cast(int, threading.main_thread().ident), signal.SIGINT)


def run_job(job: TrainingJob) -> None:
    """Train or resume the model that `job` requests, and record the outcome in its progress."""
    callback = ProgressCallback(job)
    try:
        _train_until_stopped(job, callback)
        callback.progress["finished"] = True
    except KeyboardInterrupt:
        pass  # a requested stop
    except Exception as error:
        if _is_caused_by_interrupt(error):
            return
        if isinstance(error, TextgenError):
            callback.progress["error"] = render_upload_message(error.message, job.upload_directory)
            return
        cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
        callback.progress["error"] = f"Training failed ({cause}). See {job.log_file}."
        raise
    finally:
        job.write_outcome(callback.progress)


def _train_until_stopped(job: TrainingJob, callback: ProgressCallback) -> None:
    request = job.read_request()
    train: Any = textgen.train if request["kind"] == GENERATOR else textgen.classify.train
    with interrupt_on_stop_request(job.stop_file) as interrupt_if_requested:

        def handle_event(event: Event) -> None:
            callback(event)
            interrupt_if_requested()

        train(
            get_source_path(job.upload_directory),
            out=job.run_directory,
            resume=(job.run_directory / LAST_FILENAME).exists(),
            on_event=handle_event,
            **request["options"],
        )


def _is_caused_by_interrupt(error: BaseException | None) -> bool:
    """An extension module that is interrupted while it loads raises `ImportError` instead."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _main() -> None:
    enable_fast_imports()
    job = TrainingJob(Path(sys.argv[1]))
    with job.lock:
        run_job(job)


if __name__ == "__main__":
    _main()
