"""Training on PyTorch, on one device."""

import keras
import torch
from keras import ops

from textgen.training.backends.base import TrainStep
from textgen.training.backends.cuda_graph import CudaGraphFunction, DeviceTensors
from textgen.training.device import DetectedDevices, Device
from textgen.training.network import LossOutput
from textgen.training.task import Batch, Task


def find_devices(allow_gpu: bool) -> DetectedDevices:
    """Return whether there is a GPU, whatever `allow_gpu` is."""
    return DetectedDevices(has_gpu=bool(torch.cuda.is_available()))


class TorchTrainStep(TrainStep):
    """A training step that is eager on a CPU, and a CUDA graph on a GPU."""

    def __init__(self, task: Task, device: Device) -> None:
        super().__init__(task, device)
        # The carry is updated in place, so its parts must not share memory.
        self.carry = [tensor.clone() for tensor in self.carry]
        self._cuda_graph = CudaGraphFunction(self._update_in_place) if device.is_gpu else None

    def _run_step(self, batch: Batch, learning_rate: float) -> LossOutput:
        arguments = (batch.inputs, batch.shared_inputs)
        with self._get_device_scope():
            self.optimizer.learning_rate = learning_rate
            if self._cuda_graph is not None:
                loss, accuracy = self._cuda_graph(*arguments)
            else:
                tensors = keras.tree.map_structure(ops.convert_to_tensor, arguments)
                loss, accuracy = self._update_in_place(*tensors)
        return loss, accuracy, self.carry

    def _update_in_place(self, inputs: DeviceTensors, shared_inputs: DeviceTensors) -> torch.Tensor:
        """Update the weights, the optimizer and the carry. Return [loss, accuracy]."""
        loss, accuracy, next_carry = self.network.compute_loss(inputs, shared_inputs, self.carry)
        weights = [variable.value for variable in self.trainable_variables]
        gradients = list(torch.autograd.grad(self.optimizer.scale_loss(loss), weights))
        with torch.no_grad():
            if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
                apply_scaled_gradients(self.optimizer, gradients, self.trainable_variables)
            else:
                self.optimizer.apply(gradients, self.trainable_variables)
            for tensor, next_tensor in zip(self.carry, next_carry, strict=True):
                tensor.copy_(next_tensor)
            return torch.stack([loss, accuracy])


def apply_scaled_gradients(
    optimizer: keras.optimizers.LossScaleOptimizer,
    gradients: list[torch.Tensor],
    trainable_variables: list[keras.Variable],
) -> None:
    """Do what `optimizer.apply(gradients, trainable_variables)` does, without branching.

    A branch on a tensor's value waits for the GPU and cannot be captured. So the update is always
    computed, and it is undone if a gradient overflowed.
    """
    loss_scale = optimizer.dynamic_scale.value
    finite_step_count = optimizer.step_counter.value
    is_finite = torch.stack([gradient.isfinite().all() for gradient in gradients]).all()

    variables = [*trainable_variables, *optimizer.inner_optimizer.variables]
    previous_values = [variable.value.clone() for variable in variables]
    unscaled_gradients = [gradient / loss_scale for gradient in gradients]
    optimizer.inner_optimizer.apply(unscaled_gradients, trainable_variables)
    for variable, previous_value in zip(variables, previous_values, strict=True):
        torch.where(is_finite, variable.value, previous_value, out=variable.value)

    should_grow = finite_step_count == optimizer.dynamic_growth_steps - 1
    loss_scale *= torch.where(is_finite, torch.where(should_grow, 2.0, 1.0), 0.5)
    finite_step_count.copy_(torch.where(is_finite & ~should_grow, finite_step_count + 1, 0))


TRAIN_STEP_CLASS = TorchTrainStep
