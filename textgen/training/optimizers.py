"""The Muon optimizer, and the construction of the optimizer that a schedule names."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from textgen.nn.cells import Array
from textgen.training.network import Network
from textgen.training.schedule import Schedule

_BETA_1 = 0.9  # the decay rate of the first moment, in both Adam and Muon
_BETA_2 = 0.99
_ADAM_EPSILON = 1e-8
_NORM_EPSILON = 1e-12
_SGD_MOMENTUM = 0.9

_NEWTON_SCHULZ_STEPS = 4
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, 4.775, 2.0315)  # from the authors of Muon
# How many steps `apply_newton_schulz` may chain on a CPU, by compute dtype. Chaining amplifies
# rounding errors, so it is not used in float16, or on a GPU, which rounds even float32 products.
_CHAINED_STEPS_ON_CPU = {"float32": _NEWTON_SCHULZ_STEPS, "bfloat16": 2}


class Muon(keras.optimizers.Optimizer):
    """Orthogonalized momentum for the kernels, and AdamW for all other weights.

    `keras.optimizers.Muon` is not used, because on a CPU its orthogonalization takes as long as
    computing the gradient. This one adds 3 ms to a step at 256 units, and 8 ms at 384.

    Args:
        schedule: Gives the learning rate, its multipliers and the weight decay.
        network: The network to optimize. The name of a variable selects its update rule.
    """

    def __init__(self, schedule: Schedule, network: Network) -> None:
        super().__init__(schedule.learning_rate)
        device = network.device
        self._schedule = schedule
        self._name_by_key = {
            self._var_key(variable): name for name, variable in network.variables.items()
        }
        self._precision = device.precision
        self._chained_steps = 1 if device.is_gpu else _CHAINED_STEPS_ON_CPU.get(device.precision, 1)
        self._compute_muon_update = _compute_muon_update
        self._compute_adam_update = _compute_adam_update
        if not device.strategy:
            # With a separate XLA program for each variable, they compile and run in parallel.
            self._compute_muon_update = network.compile_on_cpu(_compute_muon_update)
            self._compute_adam_update = network.compile_on_cpu(_compute_adam_update)

    def build(self, variables: Sequence[keras.Variable]) -> None:
        """Create the moments of `variables`. They are saved by index, so their order is fixed."""
        if self.built:
            return
        super().build(variables)
        self._first_moments = [
            self.add_variable_from_reference(variable, "first_moment") for variable in variables
        ]
        self._second_moments = [
            None
            if self._is_kernel(variable)
            else self.add_variable_from_reference(variable, "second_moment")
            for variable in variables
        ]

    def update_step(self, gradient: Array, variable: Any, learning_rate: Array) -> None:
        """Update `variable` and its moments, given its `gradient` and the `learning_rate`."""
        name = self._name_by_key[self._var_key(variable)]
        index = self._get_variable_index(variable)
        first_moment = self._first_moments[index]
        second_moment = self._second_moments[index]
        learning_rate = ops.cast(learning_rate, "float32")
        weight = ops.convert_to_tensor(variable)
        weight_decay = 0.0 if _is_bias(name) else self._schedule.weight_decay
        decay_rate = learning_rate * weight_decay
        if second_moment is None:
            new_weight, new_first_moment = self._compute_muon_update(
                gradient,
                weight,
                first_moment.value,
                decay_rate,
                learning_rate * self._schedule.get_lr_multiplier(name),
                self._precision,
                self._chained_steps,
            )
        else:
            new_weight, new_first_moment, new_second_moment = self._compute_adam_update(
                gradient,
                weight,
                first_moment.value,
                decay_rate,
                learning_rate,
                second_moment.value,
                ops.cast(self.iterations + 1, "float32"),
            )
            self.assign(second_moment, new_second_moment)
        self.assign(variable, new_weight)
        self.assign(first_moment, new_first_moment)

    def _is_kernel(self, variable: keras.Variable) -> bool:
        name = self._name_by_key[self._var_key(variable)]
        return name.endswith("kernel") and variable.ndim == 2


def create_optimizer(schedule: Schedule, network: Network) -> keras.optimizers.Optimizer:
    """Create the optimizer of `schedule` for `network`. It is built, so it can be restored."""
    trainable_variables = {
        name: variable for name, variable in network.variables.items() if variable.trainable
    }
    config = {
        "learning_rate": schedule.learning_rate,
        "weight_decay": schedule.weight_decay or None,
    }
    if schedule.optimizer == "muon":
        optimizer = Muon(schedule, network)
    elif schedule.optimizer == "sgd":
        optimizer = keras.optimizers.SGD(momentum=_SGD_MOMENTUM, **config)
    else:
        optimizer = keras.optimizers.get({"class_name": schedule.optimizer, "config": config})
    biases = [variable for name, variable in trainable_variables.items() if _is_bias(name)]
    optimizer.exclude_from_weight_decay(biases)
    if network.device.precision == "float16":  # small gradients would underflow
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(list(trainable_variables.values()))
    return optimizer


def apply_newton_schulz(matrix: Array, step_count: int) -> Array:
    """Move the singular values of `matrix` towards 1, with `step_count` Newton-Schulz steps.

    `matrix` is (rows, columns), with rows <= columns. The steps are chained on the small Gram
    matrix, so only two products involve `matrix` itself.
    """
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    identity = ops.eye(matrix.shape[0], dtype=matrix.dtype)

    def compute_step_factor(gram: Array) -> Array:
        return a * identity - b * gram + c * (gram @ gram)

    gram = ops.einsum("ik,jk->ij", matrix, matrix)  # (rows, rows)
    step_factor = compute_step_factor(gram)
    total_factor = step_factor
    for _ in range(step_count - 1):
        gram = step_factor @ gram @ step_factor
        step_factor = compute_step_factor(gram)
        total_factor = step_factor @ total_factor
    return total_factor @ matrix


def _is_bias(variable_name: str) -> bool:
    return variable_name.endswith("bias")


def _compute_adam_update(
    gradient: Array,
    weight: Array,
    first_moment: Array,
    decay_rate: Array,
    learning_rate: Array,
    second_moment: Array,
    step: Array,
) -> tuple[Array, Array, Array]:
    """Return the new weight and moments. `decay_rate` is the learning rate times weight decay."""
    first_moment = _BETA_1 * first_moment + (1 - _BETA_1) * gradient
    second_moment = _BETA_2 * second_moment + (1 - _BETA_2) * gradient * gradient
    second_bias_correction = ops.sqrt(1 - ops.power(_BETA_2, step))
    step_size = learning_rate * second_bias_correction / (1 - ops.power(_BETA_1, step))
    decayed_weight = weight * (1 - decay_rate)
    update = step_size * first_moment / (ops.sqrt(second_moment) + _ADAM_EPSILON)
    return decayed_weight - update, first_moment, second_moment


def _compute_muon_update(
    gradient: Array,
    weight: Array,
    first_moment: Array,
    decay_rate: Array,
    learning_rate: Array,
    precision: str,
    chained_steps: int,
) -> tuple[Array, Array]:
    """Return the new weight and first moment. The update is orthogonalized in `precision`."""
    first_moment = _BETA_1 * first_moment + (1 - _BETA_1) * gradient
    update = _BETA_1 * first_moment + (1 - _BETA_1) * gradient  # Nesterov momentum
    is_tall = update.shape[0] > update.shape[1]
    if is_tall:
        update = ops.transpose(update)
    frobenius_norm = ops.sqrt(ops.sum(update * update))
    update = ops.cast(update / (frobenius_norm + _NORM_EPSILON), precision)
    for _ in range(_NEWTON_SCHULZ_STEPS // chained_steps):
        update = apply_newton_schulz(update, chained_steps)
    # Orthonormal rows, times the square root of their length, have a root mean square of 1.
    update = ops.cast(update, "float32") * (learning_rate * update.shape[1] ** 0.5)
    decayed_weight = weight * (1 - decay_rate)
    if is_tall:
        update = ops.transpose(update)
    return decayed_weight - update, first_moment
