"""A model's inference sessions, whose threads adapt to what else uses the cores."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from textgen.errors import TextgenError
from textgen.parallel import get_core_count
from textgen.pretrained.runtime.session import create_session

_THREADS_DIRECTORY = Path("/proc/self/task")  # only Linux has it
_NANOSECONDS_PER_SECOND = 1e9
_SAMPLING_INTERVAL_SECONDS = 0.5
# Of the wall time, summed over threads. One other busy program causes about 0.5.
_MAX_WAITING_FRACTION = 0.3
_CONTENTION_TIMEOUT_SECONDS = 30


class ContentionMonitor:
    """Detects that this process's threads have to wait for a core."""

    def __init__(self) -> None:
        self._sample_time = time.monotonic()
        self._waiting_seconds = _read_waiting_seconds()
        self._expiry_time = self._sample_time

    def is_contended(self) -> bool:
        """Return whether they waited in any interval of the last `_CONTENTION_TIMEOUT_SECONDS`."""
        now = time.monotonic()
        interval_seconds = now - self._sample_time
        if interval_seconds >= _SAMPLING_INTERVAL_SECONDS:
            waiting_seconds = _read_waiting_seconds()
            if waiting_seconds - self._waiting_seconds > _MAX_WAITING_FRACTION * interval_seconds:
                self._expiry_time = now + _CONTENTION_TIMEOUT_SECONDS
            self._sample_time = now
            self._waiting_seconds = waiting_seconds
        return now < self._expiry_time


class SessionPool:
    """Opens the ONNX files in `directory` on first use. Their results do not depend on threads.

    Between operators, onnxruntime's threads spin. That is fastest if each has a core, but if one is
    descheduled, the others spin while they wait for it. So spinning is off during contention.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._monitor = ContentionMonitor()
        self._lock = Lock()
        self._sessions: dict[str, Any] = {}
        self._thread_count: int | None = None  # one for each core
        self._allows_spinning = True

    def get_session(self, filename: str) -> Any:
        """Return an `InferenceSession` for `filename`. Call this again before each run."""
        with self._lock:
            has_workers = (self._thread_count or get_core_count()) > 1
            if has_workers and self._allows_spinning == self._monitor.is_contended():
                self._allows_spinning = not self._allows_spinning
                self._close_sessions()
            if filename not in self._sessions:
                self._sessions[filename] = self._open_session(self._directory / filename)
            return self._sessions[filename]

    @contextmanager
    def share_cores(self, caller_count: int) -> Iterator[None]:
        """Leave a core for each of `caller_count` threads that run sessions at the same time."""
        # A session's thread count includes its caller.
        self._set_thread_count(get_core_count() - caller_count + 1 if caller_count > 1 else None)
        try:
            yield
        finally:
            self._set_thread_count(None)

    def _set_thread_count(self, thread_count: int | None) -> None:
        with self._lock:
            if thread_count != self._thread_count:
                self._thread_count = thread_count
                self._close_sessions()

    def _close_sessions(self) -> None:
        """Close the sessions that can be reopened, since an open one cannot be reconfigured."""
        for filename in list(self._sessions):
            if (self._directory / filename).exists():
                del self._sessions[filename]

    def _open_session(self, path: Path) -> Any:
        if not path.exists():
            raise TextgenError(
                f"The base model's cached file {path} was deleted while the model was in use. "
                "Load the model again."
            )
        return create_session(path, "base", self._thread_count, self._allows_spinning)


def _read_waiting_seconds() -> float:
    """Return how long this process's threads have been runnable without a core, or 0 if unknown."""
    nanoseconds = 0
    for path in _THREADS_DIRECTORY.glob("*/schedstat"):
        with suppress(OSError, ValueError):  # the thread may have exited
            _, waiting_nanoseconds, _ = path.read_text().split()
            nanoseconds += int(waiting_nanoseconds)
    return nanoseconds / _NANOSECONDS_PER_SECOND
