"""Control over process-wide state during training: stderr, signal handlers and the allocator."""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

_STDERR_DESCRIPTOR = 2
_STOP_SIGNALS: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def suppress_stderr() -> Iterator[None]:
    """Discard stderr, unless `TEXTGEN_DEBUG` is set.

    TensorFlow's C++ code writes directly to the file descriptor, whatever its log level.
    """
    if os.environ.get("TEXTGEN_DEBUG"):
        yield
        return
    sys.stderr.flush()
    original_descriptor = os.dup(_STDERR_DESCRIPTOR)
    try:
        with open(os.devnull, "w") as null_device:
            os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
        # On a Windows console, every write to `sys.stderr` fails while its descriptor is
        # redirected. The substitute stays open, since a logger created in the block keeps using it.
        substitute_stream = open(  # noqa: SIM115
            _STDERR_DESCRIPTOR,
            "w",
            buffering=1,
            encoding="utf-8",
            errors="backslashreplace",
            closefd=False,
        )
        with redirect_stderr(substitute_stream):
            yield
        substitute_stream.flush()
    finally:
        os.dup2(original_descriptor, _STDERR_DESCRIPTOR)
        os.close(original_descriptor)


@contextmanager
def defer_stop_signals() -> Iterator[list[int]]:
    """Append SIGINT and SIGTERM to the yielded list, so that the caller can stop between steps.

    The second occurrence of a signal goes to its previous handler, and so takes effect at once.
    """
    received_signals: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # it cannot install handlers
        yield received_signals
        return

    def record_signal(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        restore_handler(signal_number)

    def restore_handler(signal_number: int) -> None:
        signal.signal(signal_number, previous_handlers[signal_number] or signal.SIG_DFL)

    previous_handlers = {number: signal.signal(number, record_signal) for number in _STOP_SIGNALS}
    try:
        yield received_signals
    finally:
        for signal_number in _STOP_SIGNALS:
            restore_handler(signal_number)


def release_freed_memory() -> None:
    """Return freed heap pages to the system. glibc reserves them for the thread that freed them."""
    if sys.platform == "linux":
        malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        if malloc_trim is not None:
            malloc_trim(0)
