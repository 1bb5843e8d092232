"""The events that a training run reports to its `on_event` callback."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class StageEvent:
    """A preparation stage, such as tokenizing, has started or made progress."""

    name: str
    fraction: float | None = None  # how much of the stage is complete, if that is known


@dataclass(frozen=True)
class LogMessage:
    """Information for the user."""

    text: str  # a `Message` if it refers to a parameter


@dataclass(frozen=True)
class TrainingStartEvent:
    """The network is built, and the first step is about to run."""

    run_directory: Path
    device: str  # a description for the user
    parameter_count: int
    unit: str  # what `StepEvent.throughput` counts, such as "tokens"
    history: list[dict[str, Any]]  # empty unless the run is resumed


@dataclass(frozen=True)
class StepEvent:
    """A training step has finished."""

    fraction: float  # how much of the run is complete
    epoch: float
    loss: float
    throughput: float  # units per second
    remaining_seconds: float | None


@dataclass(frozen=True)
class EvaluationEvent:
    """The model has been evaluated and saved."""

    record: dict[str, Any]  # the new line of history.jsonl
    is_best: bool
    sample: str | None  # generated text, if the task provides it


Event = StageEvent | LogMessage | TrainingStartEvent | StepEvent | EvaluationEvent
Callback = Callable[[Event], None]


def ignore_event(event: Event) -> None:
    """Discard `event`. This is the default callback."""
