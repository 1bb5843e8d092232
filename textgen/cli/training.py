"""What the training commands share: the progress display, interruption and the start time."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from textgen import IMPORTED_AT
from textgen.cli.flags import format_flag
from textgen.cli.output import write_note
from textgen.cli.shell import format_resume_command
from textgen.errors import Interrupted
from textgen.training.events import Callback
from textgen.training.fast_imports import enable_fast_imports

_MAX_STARTUP_SECONDS = 5
_SIGNAL_EXIT_STATUS_BASE = 128  # by shell convention, the status is 128 + the signal number


@contextmanager
def monitor_training() -> Iterator[Callback]:
    """Yield a callback that shows progress. On an interruption, say how to resume, and exit."""
    from textgen.cli.progress import display

    enable_fast_imports()
    try:
        with display(format_flag) as callback:
            yield callback
    except Interrupted as interruption:
        run_directory = interruption.run_directory
        write_note(f"Training was interrupted. The run is saved in {run_directory}. To resume:\n")
        write_note(f"  {format_resume_command(sys.argv[1:], run_directory)}")
        sys.exit(_SIGNAL_EXIT_STATUS_BASE + interruption.signal_number)


def get_command_start_time() -> float | None:
    """Return the `time.monotonic()` from which `--time` counts, so that it includes start-up.

    Return None if a long-running program, which imported textgen earlier, invokes the command.
    """
    is_new_process = time.monotonic() - IMPORTED_AT < _MAX_STARTUP_SECONDS
    return IMPORTED_AT if is_new_process else None
