"""The progress display as a notebook output that is updated in place.

rich's own live display needs ipywidgets in a notebook, which many installations lack.
"""

import importlib
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from textgen.display.progress import ProgressDisplay
from textgen.training.events import Callback, Event, StageEvent

_CONSOLE_WIDTH = 90
_MIN_REFRESH_INTERVAL_SECONDS = 0.5


@contextmanager
def display_progress_as_html() -> Iterator[Callback]:
    """Yield an `on_event` callback that shows progress in the current notebook cell."""
    progress = ProgressDisplay(Console())
    ipython_display = importlib.import_module("IPython.display")
    output_handle = ipython_display.display({}, raw=True, display_id=True)
    last_refresh_time = 0.0

    def refresh_output() -> None:
        nonlocal last_refresh_time
        output_handle.update({"text/html": _render_html(progress)}, raw=True)
        last_refresh_time = time.monotonic()

    def handle_event(event: Event) -> None:
        progress(event)
        # A stage with no fraction sends no more events until it ends, so show it immediately.
        is_indeterminate_stage = isinstance(event, StageEvent) and event.fraction is None
        is_refresh_due = time.monotonic() - last_refresh_time > _MIN_REFRESH_INTERVAL_SECONDS
        if is_indeterminate_stage or is_refresh_due:
            refresh_output()

    try:
        yield handle_event
    finally:
        progress.clear_stage()
        refresh_output()


def _render_html(progress: ProgressDisplay) -> str:
    console = Console(file=io.StringIO(), record=True, force_jupyter=False, width=_CONSOLE_WIDTH)
    console.print(progress)
    return console.export_html(inline_styles=True, code_format="<pre>{code}</pre>")
