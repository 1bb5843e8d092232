"""Training on JAX, on one device."""

from collections.abc import Sequence
from typing import Any

import jax
import keras

from textgen.nn.cells import Array
from textgen.training.backends.base import TrainStep
from textgen.training.device import DetectedDevices, Device
from textgen.training.network import LossOutput
from textgen.training.task import Batch, Task


def find_devices(allow_gpu: bool) -> DetectedDevices:
    """Return whether there is a GPU, whatever `allow_gpu` is."""
    return DetectedDevices(has_gpu=jax.default_backend() == "gpu")


class JaxTrainStep(TrainStep):
    """A training step that is a jitted pure function of the variables' values."""

    def __init__(self, task: Task, device: Device) -> None:
        super().__init__(task, device)
        self._jitted_update = jax.jit(self._compute_update)

    def _run_step(self, batch: Batch, learning_rate: float) -> LossOutput:
        with self._get_device_scope():
            self.optimizer.learning_rate = learning_rate
            weights = [variable.value for variable in self.trainable_variables]
            optimizer_state = [variable.value for variable in self.optimizer.variables]
            weights, optimizer_state, loss_output = self._jitted_update(
                weights, optimizer_state, batch.inputs, batch.shared_inputs, self.carry
            )
            _assign_values(self.trainable_variables, weights)
            _assign_values(self.optimizer.variables, optimizer_state)
        return loss_output

    def _compute_update(
        self, weights: list[Array], optimizer_state: list[Array], *loss_arguments: Any
    ) -> tuple[list[Array], list[Array], LossOutput]:
        """Return the new weights, the new optimizer state and the output of `compute_loss`."""
        compute_gradients = jax.grad(self._compute_scaled_loss, has_aux=True)
        gradients, loss_output = compute_gradients(weights, optimizer_state, *loss_arguments)
        weights, optimizer_state = self.optimizer.stateless_apply(
            optimizer_state, gradients, weights
        )
        return weights, optimizer_state, loss_output

    def _compute_scaled_loss(
        self, weights: list[Array], optimizer_state: list[Array], *loss_arguments: Any
    ) -> tuple[Array, LossOutput]:
        state_mapping = [
            *zip(self.trainable_variables, weights, strict=True),
            *zip(self.optimizer.variables, optimizer_state, strict=True),
        ]
        with keras.StatelessScope(state_mapping):
            loss, accuracy, carry = self.network.compute_loss(*loss_arguments)
            return self.optimizer.scale_loss(loss), (loss, accuracy, carry)


def _assign_values(variables: Sequence[keras.Variable], values: Sequence[Array]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


TRAIN_STEP_CLASS = JaxTrainStep
