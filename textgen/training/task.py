"""The interface between the trainer and a kind of model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from textgen.storage.checkpoint import Checkpoint
from textgen.storage.tensors import Tensors
from textgen.training.device import Device
from textgen.training.schedule import Schedule

if TYPE_CHECKING:
    from textgen.training.network import Network

MAX_PARAMETER_COUNT = 300_000_000


class Batch(NamedTuple):
    """The data for one training step."""

    inputs: Tensors  # each is (batch, ...), and is split by rows across cores and replicas
    shared_inputs: Tensors  # not split, such as the candidates of a sampled softmax
    unit_count: int  # the size of the batch, in `Task.unit`


@dataclass(frozen=True)
class Snapshot:
    """A complete model that was made from the current weights, and its evaluation."""

    checkpoint: Checkpoint
    metrics: dict[str, Any] = field(default_factory=dict)  # `valid_loss` selects the best model
    sample: str | None = None  # generated text to display


class Task(Protocol):
    """A model and its training data, as the trainer sees them."""

    unit: str  # what throughput is measured in, such as "tokens"
    schedule: Schedule
    resume_state: dict[str, Any]  # JSON data from `Run.build_task_state`, saved with the run

    def build_network(self, device: Device) -> Network:
        """Create the network on `device`, with its initial weights."""

    def get_initial_carry(self) -> list[np.ndarray]:
        """Return the (batch, ...) arrays that each step passes to the next, such as RNN states."""

    def get_batch(self, step: int) -> Batch:
        """Return the batch for `step`, including its dropout masks.

        It must be a pure function of `step`, so that resuming is exact without any random state.
        """

    def create_snapshot(self, weights: Tensors) -> Snapshot:
        """Make a model from `weights`, and evaluate it on the validation data."""


def select_validation_metrics(scores: dict[str, Any]) -> dict[str, Any]:
    """Return those of `scores` that belong in a run's history."""
    return {name: value for name, value in scores.items() if name.startswith("valid_")}


def sample_dropout_mask(rng: np.random.Generator, rate: float, *shape: int) -> np.ndarray:
    """Draw an inverted dropout mask of `shape` from `rng`. Each value is 0 or 1 / (1 - `rate`)."""
    is_kept = rng.random(shape, np.float32) >= rate
    return is_kept / np.float32(1 - rate)
