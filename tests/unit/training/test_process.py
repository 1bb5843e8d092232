import io
import os
import signal
import sys

import pytest

from textgen.training.process import defer_stop_signals, suppress_stderr


class WindowsConsole(io.RawIOBase):
    """Like CPython's console stream, it fails while file descriptor 2 is redirected."""

    def __init__(self):
        self.console_stat = os.fstat(2)
        self.output = b""

    def writable(self):
        return True

    def write(self, data):
        if not os.path.samestat(os.fstat(2), self.console_stat):
            raise OSError(22, "Incorrect function")
        self.output += bytes(data)
        return len(data)


def redirect_stderr_to_windows_console(monkeypatch):
    console = WindowsConsole()
    stream = io.TextIOWrapper(io.BufferedWriter(console), line_buffering=True)
    monkeypatch.setattr(sys, "stderr", stream)
    return console


def test_suppress_stderr_discards_output_on_a_windows_console(monkeypatch):
    console = redirect_stderr_to_windows_console(monkeypatch)
    with suppress_stderr():
        print("suppressed", file=sys.stderr)
    print("progress", file=sys.stderr)
    assert console.output == b"progress\n"


def test_stream_that_a_logger_kept_works_after_suppress_stderr(monkeypatch, capfd):
    redirect_stderr_to_windows_console(monkeypatch)
    with suppress_stderr():
        logger_stream = sys.stderr
        print("suppressed", file=logger_stream)
    print("a later warning", file=logger_stream)
    assert capfd.readouterr().err == "a later warning\n"


def test_first_stop_signal_is_deferred_and_second_is_not():
    original_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with defer_stop_signals() as received_signals:
            signal.raise_signal(signal.SIGINT)
            assert received_signals == [signal.SIGINT]
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, original_handler)
