"""Rendering the live progress display."""

import io
from pathlib import Path

import pytest
from rich.console import Console

from textgen.display.progress import ProgressDisplay
from textgen.messages import Message
from textgen.training.events import (
    EvaluationEvent,
    LogMessage,
    StageEvent,
    StepEvent,
    TrainingStartEvent,
)


def render_events(events, **display_options):
    console = Console(file=io.StringIO(), width=100)
    progress = ProgressDisplay(console, **display_options)
    for event in events:
        progress(event)
    console.print(progress)
    return console.file.getvalue()


@pytest.fixture(scope="module")
def training_output():
    sample = "[bold]x[/nope] \x1b[2J"
    events = [
        TrainingStartEvent(Path("[red]run"), "CPU", 10, "tokens", history=[]),
        StepEvent(0.5, epoch=1.0, loss=2.0, throughput=100.0, remaining_seconds=61.0),
        EvaluationEvent({"loss": 2.0, "valid_loss": 2.5}, is_best=True, sample=None),
        EvaluationEvent({"loss": 1.0, "valid_loss": 3.0}, is_best=False, sample=sample),
    ]
    return render_events(events)


@pytest.mark.parametrize("expected", ["[red]run", "[bold]x[/nope] \\x1b[2J"])
def test_markup_and_control_characters_are_shown_literally(training_output, expected):
    assert expected in training_output


def test_remaining_time_is_shown(training_output):
    assert "1:01 left" in training_output


def test_latest_and_best_validation_loss_are_shown(training_output):
    assert "held-out loss  3.000  ▁█  best 2.500" in training_output


def test_stage_is_shown_with_its_fraction():
    assert "25% Tokenising" in render_events([StageEvent("Tokenising", 0.25)])


def test_log_message_is_rendered_with_the_formatter():
    events = [LogMessage(Message("Set `top_k`."))]
    output = render_events(events, format_parameter=lambda name, value: name.upper())
    assert output == "Set TOP_K.\n"
