"""The live progress display of a training run, as a rich renderable."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from textgen.display.formatting import format_accuracies, format_remaining_time, format_run_heading
from textgen.messages import ParameterFormatter, format_keyword, render_message
from textgen.text.escapes import escape_control_characters
from textgen.training.events import (
    EvaluationEvent,
    Event,
    LogMessage,
    StageEvent,
    StepEvent,
    TrainingStartEvent,
)

_LOSS_SMOOTHING_RATE = 0.1  # the latest step's weight in the exponential moving average
_PROGRESS_BAR_WIDTH = 24
_SPARKLINE_BLOCKS = "▁▂▃▄▅▆▇█"
_MAX_SPARKLINE_WIDTH = 30
_MAX_SAMPLE_LINES = 6
_MAX_SAMPLE_PANEL_WIDTH = 80
_PANEL_BORDER_LINES = 2


class ProgressDisplay:
    """An `on_event` callback that stores the latest events, and a renderable that shows them.

    Args:
        console: Where log messages are printed, above the live area.
        format_parameter: Spells the parameters that log messages refer to.
    """

    def __init__(
        self, console: Console, format_parameter: ParameterFormatter = format_keyword
    ) -> None:
        self._console = console
        self._format_parameter = format_parameter
        self._spinner = Spinner("dots")
        self._stage: StageEvent | None = None
        self._step: StepEvent | None = None
        self._throughput_unit = ""
        self._smoothed_loss = 0.0
        self._history: list[dict[str, Any]] = []
        self._sample: str | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case StageEvent():
                self._stage = event
            case LogMessage(text):
                self._print_line(render_message(text, self._format_parameter))
            case TrainingStartEvent():
                self._step = None
                self._throughput_unit = event.unit
                self._history = list(event.history)
                self._stage = StageEvent("Compiling the training step")
                self._print_line(format_run_heading(event))
            case StepEvent():
                rate = _LOSS_SMOOTHING_RATE if self._step else 1
                self._smoothed_loss += (event.loss - self._smoothed_loss) * rate
                self._step = event
                self._stage = None
            case EvaluationEvent():
                self._history.append(event.record)
                self._sample = event.sample

    def clear_stage(self) -> None:
        """Remove the spinner or bar of the current stage, so that the final frame omits it."""
        self._stage = None

    def __rich__(self) -> RenderableType:
        # rich calls this from its refresh thread, so read each attribute only once.
        stage = self._stage
        step = self._step
        if stage:
            return self._render_stage(stage)
        if step:
            return self._render_training(step, list(self._history), self._sample)
        return Group()

    def _print_line(self, text: str) -> None:
        self._console.print(Text(escape_control_characters(text)))

    def _render_stage(self, stage: StageEvent) -> RenderableType:
        if stage.fraction is not None:
            return _render_progress_bar(stage.fraction, stage.name)
        self._spinner.update(text=Text(stage.name))
        return self._spinner

    def _render_training(
        self, step: StepEvent, history: list[dict[str, Any]], sample: str | None
    ) -> Group:
        throughput = f"{step.throughput:,.0f} {self._throughput_unit}/s"
        status = f"epoch {step.epoch:.1f} · {throughput} · {format_remaining_time(step)}"
        sections: list[RenderableType] = [
            _render_progress_bar(step.fraction, status),
            _render_losses(self._smoothed_loss, history),
        ]
        if history:
            sections.append(Text(format_accuracies(history[-1]), "dim"))
        if sample:
            sections.append(_render_sample(sample, self._console.width))
        return Group(*sections)


def _render_progress_bar(fraction: float, status: str) -> Table:
    bar = ProgressBar(total=1, completed=fraction, width=_PROGRESS_BAR_WIDTH)
    grid = Table.grid(padding=(0, 1))
    grid.add_row(bar, f"{fraction:4.0%}", Text(status))
    return grid


def _render_losses(training_loss: float, history: list[dict[str, Any]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    training_losses = [record["loss"] for record in history]
    sparkline = Text(_format_sparkline(training_losses), "cyan")
    grid.add_row("training loss", f"{training_loss:.3f}", sparkline)
    if history and "valid_loss" in history[-1]:
        validation_losses = [record["valid_loss"] for record in history]
        sparkline = Text(_format_sparkline(validation_losses), "magenta")
        best_loss = f"best {min(validation_losses):.3f}"
        grid.add_row("held-out loss", f"{validation_losses[-1]:.3f}", sparkline, best_loss)
    return grid


def _render_sample(sample: str, console_width: int) -> Panel:
    lines = escape_control_characters(sample).strip().split("\n")
    return Panel(
        Text("\n".join(lines[:_MAX_SAMPLE_LINES])),
        title="sample",
        title_align="left",
        border_style="dim",
        height=_MAX_SAMPLE_LINES + _PANEL_BORDER_LINES,
        width=min(console_width, _MAX_SAMPLE_PANEL_WIDTH),
    )


def _format_sparkline(values: Sequence[float]) -> str:
    """Draw evenly spaced `values` as block characters, scaled from their minimum to maximum."""
    if not values:
        return ""
    stride = 1 + len(values) // _MAX_SPARKLINE_WIDTH
    sampled_values = values[::stride]
    minimum = min(sampled_values)
    value_range = (max(sampled_values) - minimum) or 1
    max_level = len(_SPARKLINE_BLOCKS) - 1
    levels = [round((value - minimum) / value_range * max_level) for value in sampled_values]
    return "".join(_SPARKLINE_BLOCKS[level] for level in levels)
