"""The part of a training step that all backends share."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import keras
from keras import ops

from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message
from textgen.nn.cells import Array
from textgen.storage.schema.training import CARRY_PREFIX, NETWORK_PREFIX, OPTIMIZER_PREFIX
from textgen.storage.tensors import Tensors, extract_prefixed
from textgen.training.device import Device
from textgen.training.network import LossOutput, to_numpy
from textgen.training.optimizers import create_optimizer
from textgen.training.task import Batch, Task

# Each backend has its own exception classes for running out of memory, so they are recognized by
# their name or message, in lower case and without spaces or underscores.
_OUT_OF_MEMORY_MARKERS = ("resourceexhausted", "outofmemory", "memoryerror")


class TrainStep:
    """Owns all that training changes: the weights, the optimizer's state and the carry.

    A backend's subclass implements `_run_step`.

    Args:
        task: Provides the network, the schedule and the initial carry.
        device: Where to compute.
    """

    def __init__(self, task: Task, device: Device) -> None:
        self.device = device
        with self._get_device_scope():
            self.network = task.build_network(device)
            self.optimizer = create_optimizer(task.schedule, self.network)
            self.carry = [ops.convert_to_tensor(array) for array in task.get_initial_carry()]
        self.trainable_variables = [
            variable for variable in self.network.variables.values() if variable.trainable
        ]
        self._queued_metrics: list[tuple[Array, Array]] = []

    def __call__(self, batch: Batch, learning_rate: float) -> None:
        """Train on `batch` with `learning_rate`. A GPU does so while the host continues."""
        with self._report_out_of_memory():
            loss, accuracy, self.carry = self._run_step(batch, learning_rate)
        self._queued_metrics.append((loss, accuracy))

    def fetch_metrics(self) -> list[tuple[float, float]]:
        """Wait for the device. Return the loss and accuracy of each step since the last call."""
        with self._report_out_of_memory():
            metrics = [(float(loss), float(accuracy)) for loss, accuracy in self._queued_metrics]
        self._queued_metrics.clear()
        return metrics

    def all_reduce_max(self, *values: float) -> Sequence[float]:
        """Return the maximum of each of `values` over all workers. By default there is only one."""
        return values

    def get_state(self) -> Tensors:
        """Return the optimizer's variables and the carry, under their names in a checkpoint."""
        tensors = {}
        for index, variable in enumerate(self.optimizer.variables):
            tensors[f"{OPTIMIZER_PREFIX}/{index}"] = to_numpy(variable)
        for index, array in enumerate(self.carry):
            tensors[f"{CARRY_PREFIX}/{index}"] = to_numpy(array)
        return tensors

    def restore_state(self, tensors: Tensors) -> None:
        """Load the weights, the optimizer's variables and the carry from checkpoint `tensors`."""
        for name, variable in self.network.variables.items():
            variable.assign(tensors[f"{NETWORK_PREFIX}/{name}"])

        optimizer_values = extract_prefixed(OPTIMIZER_PREFIX, tensors)
        if len(optimizer_values) != len(self.optimizer.variables):  # loss scaling adds variables
            message = Message(
                "A run cannot be resumed with a change to or from float16, which is the default "
                "on a GPU. Set `precision` to its previous value, or start a new run from its "
                "model with `init`."
            )
            raise ParameterError(message, "precision", self.device.precision)
        for index, variable in enumerate(self.optimizer.variables):
            variable.assign(optimizer_values[str(index)])

        with self._get_device_scope():
            self.carry = [
                ops.convert_to_tensor(tensors[f"{CARRY_PREFIX}/{index}"])
                for index in range(len(self.carry))
            ]

    @contextmanager
    def _report_out_of_memory(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not _is_out_of_memory_error(error):
                raise
            message = Message(
                "The {hardware} ran out of memory. Reduce `batch_size` or `units`.",
                hardware="GPU" if self.device.is_gpu else "machine",
            )
            raise TextgenError(message) from error

    def _get_device_scope(self) -> AbstractContextManager[Any]:
        """Return a context in which variables are created, and operations run, on the device."""
        return keras.device(self.device.keras_name)

    def _run_step(self, batch: Batch, learning_rate: float) -> LossOutput:
        """Compute the loss and its gradients, and update the weights."""
        raise NotImplementedError


def get_input_shapes(*input_groups: Tensors) -> tuple[Any, ...]:
    """Return the name and shape of each array in `input_groups`, as the cache key of a graph."""
    return tuple((name, array.shape) for group in input_groups for name, array in group.items())


def _is_out_of_memory_error(error: Exception) -> bool:
    description = f"{type(error).__name__} {error}".lower().replace("_", "").replace(" ", "")
    return any(marker in description for marker in _OUT_OF_MEMORY_MARKERS)
