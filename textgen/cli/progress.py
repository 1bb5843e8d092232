"""Selecting a progress display: live in a terminal or a notebook, and plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.live import Live

from textgen.cli.output import write_note
from textgen.display.formatting import format_accuracies, format_remaining_time, format_run_heading
from textgen.display.html import display_progress_as_html
from textgen.display.progress import ProgressDisplay
from textgen.messages import ParameterFormatter, format_keyword, render_message
from textgen.training.events import (
    Callback,
    EvaluationEvent,
    Event,
    LogMessage,
    StageEvent,
    StepEvent,
    TrainingStartEvent,
)

_MAX_LOG_INTERVAL_SECONDS = 30
_DOWNLOAD_STAGE_PREFIX = "Downloading"


def display(
    format_parameter: ParameterFormatter = format_keyword,
) -> AbstractContextManager[Callback]:
    """Return a context manager that yields an `on_event` callback, which shows progress on stderr.

        with display() as callback:
            textgen.train("poems.txt", on_event=callback)

    Args:
        format_parameter: Spells the parameters in log messages, by default as Python keywords.
    """
    console = Console(stderr=True)
    if console.is_jupyter:
        return display_progress_as_html()
    if sys.stderr.isatty() and not console.is_dumb_terminal:
        return _display_in_terminal(format_parameter)
    return nullcontext(_ProgressLogger(format_parameter))


def track_items[Item](items: Iterable[Item], item_count: int, unit: str) -> Generator[Item]:
    """Yield `items`, with a progress bar on stderr until the generator is exhausted or closed.

    Args:
        items: Slow to compute. The caller may write each one to stdout.
        item_count: Their number.
        unit: Their name, in the plural.
    """
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    if console.is_dumb_terminal:
        yield from items
        return
    columns = (BarColumn(), MofNCompleteColumn(), unit, TimeRemainingColumn(compact=True), "left")
    progress = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    task_id = progress.add_task(unit, total=item_count)
    progress.start()
    try:
        for item in items:
            progress.advance(task_id)
            progress.live.stop()  # erases the bar, since stdout may reach the same terminal
            yield item
            progress.start()
    finally:
        progress.live.stop()


@contextmanager
def _display_in_terminal(format_parameter: ParameterFormatter) -> Iterator[Callback]:
    # Use a duplicate, because descriptor 2 is redirected while TensorFlow is imported.
    descriptor = os.dup(sys.stderr.fileno())
    with open(descriptor, "w", encoding=sys.stderr.encoding, errors="replace") as terminal:
        console = Console(file=terminal)
        progress = ProgressDisplay(console, format_parameter)
        with Live(progress, console=console, redirect_stdout=False, redirect_stderr=False):
            try:
                yield progress
            finally:
                progress.clear_stage()


class _ProgressLogger:
    """Writes a line to stderr at each evaluation, and periodically between evaluations."""

    def __init__(self, format_parameter: ParameterFormatter) -> None:
        self._format_parameter = format_parameter
        self._step: StepEvent | None = None
        self._throughput_unit = ""
        self._last_logged_stage = ""
        self._last_log_time = time.monotonic()

    def __call__(self, event: Event) -> None:
        match event:
            case LogMessage(text):
                write_note(render_message(text, self._format_parameter))
            case StageEvent(name) if name.startswith(_DOWNLOAD_STAGE_PREFIX):
                if name != self._last_logged_stage:
                    self._last_logged_stage = name
                    write_note(name)
            case TrainingStartEvent():
                self._throughput_unit = event.unit
                write_note(format_run_heading(event))
            case StepEvent():
                self._step = event
                if time.monotonic() - self._last_log_time > _MAX_LOG_INTERVAL_SECONDS:
                    self._log_metrics(event, {"loss": event.loss})
            case EvaluationEvent() if self._step:
                self._log_metrics(self._step, event.record)

    def _log_metrics(self, step: StepEvent, metrics: dict[str, Any]) -> None:
        fields = [f"{step.fraction:4.0%}", f"epoch {step.epoch:.1f}", f"loss {metrics['loss']:.3f}"]
        if "valid_loss" in metrics:
            fields.append(f"held-out loss {metrics['valid_loss']:.3f}")
        fields.append(format_accuracies(metrics))
        fields.append(f"{step.throughput:,.0f} {self._throughput_unit}/s")
        fields.append(format_remaining_time(step))
        write_note("  ".join(field for field in fields if field))
        self._last_log_time = time.monotonic()
