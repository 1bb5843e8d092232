"""The base class of the networks that are trained, and their recurrent layer."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from textgen.nn.cells import STATE_COUNTS, Array, CellWeights, State, project_inputs
from textgen.nn.keras_layers import RECURRENT_LAYER_CLASSES
from textgen.storage.tensors import Tensors
from textgen.training.device import Device

# The mean loss, the mean accuracy, and the carry for the next step.
LossOutput = tuple[Array, Array, list[Array]]


class Network:
    """Named Keras variables and a loss function. A subclass implements `compute_loss`.

    Args:
        initial_weights: The initial value of each variable that is added, by name.
        device: Where the network runs, and in which precision.
    """

    def __init__(self, initial_weights: Tensors, device: Device) -> None:
        self.initial_weights = initial_weights
        self.device = device
        # The optimizer's variables are saved by index, so this order is part of the file format.
        self.variables: dict[str, keras.Variable] = {}

    def compute_loss(
        self, inputs: dict[str, Array], shared_inputs: dict[str, Array], carry: Sequence[Array]
    ) -> LossOutput:
        """Run the forward pass on a batch, or on one shard of it.

        Args:
            inputs: The shard's rows of `Batch.inputs`.
            shared_inputs: `Batch.shared_inputs`.
            carry: The shard's rows of the carry that the previous step returned.
        """
        raise NotImplementedError

    def add_variables(self, *names: str, trainable: bool = True) -> None:
        """Create a variable for each of `names`, from `initial_weights`."""
        for name in names:
            self.variables[name] = keras.Variable(self.initial_weights[name], trainable=trainable)

    def add_layer_variables(self, layer_name: str, layer: Any, weight_names: Sequence[str]) -> None:
        """Initialize the variables of a built Keras `layer`, and add them under `layer_name`.

        `weight_names` names each of `layer.trainable_variables`, in order.
        """
        for weight_name, variable in zip(weight_names, layer.trainable_variables, strict=True):
            name = f"{layer_name}/{weight_name}"
            variable.assign(self.initial_weights[name])
            self.variables[name] = variable

    def count_parameters(self) -> int:
        """Return the total size of all variables."""
        return sum(math.prod(variable.shape) for variable in self.variables.values())

    def get_numpy_weights(self) -> Tensors:
        """Return a copy of the value of each variable, by name."""
        return {name: to_numpy(variable) for name, variable in self.variables.items()}

    def get_weight(self, name: str) -> Array:
        """Return the variable `name`, in the compute dtype."""
        return self.cast(self.variables[name])

    def get_cell_weights(self, layer_name: str) -> CellWeights:
        """Return the weights of the recurrent layer `layer_name`, in the compute dtype."""
        return CellWeights.from_layer(layer_name, self.get_weight)

    def cast(self, array: Array) -> Array:
        """Cast `array` to the compute dtype."""
        return ops.cast(array, self.device.precision)

    def apply_dense(self, layer_name: str, inputs: Array) -> Array:
        """Apply the kernel and bias of `layer_name` to `inputs`, which is (..., input_dim)."""
        outputs = inputs @ self.get_weight(f"{layer_name}/kernel")
        return outputs + self.get_weight(f"{layer_name}/bias")

    def compile_on_cpu(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Fuse the small operations of `function` with XLA, if this is TensorFlow on a CPU.

        The result is cached for later runs in the process, so `function` must not be a method.
        """
        if not self.device.is_tensorflow_cpu:
            return function
        from textgen.training.tensorflow_kernels import compile_with_xla_cached

        return compile_with_xla_cached(function)

    def compute_cross_entropy(
        self, logits: Array, bias: Array, targets: Array
    ) -> tuple[Array, Array]:
        """Return the mean softmax cross-entropy and the accuracy of `logits + bias`.

        Args:
            logits: (example_count, class_count), in the compute dtype.
            bias: (class_count,), in float32.
            targets: (example_count,), the index of each correct class.
        """
        if self.device.is_tensorflow_cpu:
            from textgen.training.tensorflow_kernels import compute_cross_entropy

            # A custom gradient needs a tensor, and `bias` may be a variable.
            return compute_cross_entropy(logits, ops.copy(bias), targets)
        logits = ops.cast(logits, "float32") + bias
        losses = ops.sparse_categorical_crossentropy(targets, logits, from_logits=True)
        return ops.mean(losses), ops.mean(ops.argmax(logits, -1) == targets)


class EmbeddingLookup(NamedTuple):
    """The operands of `table[token_ids]`."""

    table: Array  # (vocab_size, input_dim)
    token_ids: Array  # (time, batch)


class RecurrentLayer:
    """A recurrent layer over time-major inputs.

    It is a stock Keras layer, which uses cuDNN on a GPU, except that an LSTM on TensorFlow on a CPU
    uses the faster `scan_lstm`. It supports neither masking nor recurrent dropout, because each of
    them rules out cuDNN on some backend. Recurrent dropout improved perplexity by at most 2%.

    Args:
        network: The network to which the layer adds its variables.
        name: The prefix of the layer's entries in `network.initial_weights`.
        cell_type: One of `CELL_TYPES`.
    """

    def __init__(self, network: Network, name: str, cell_type: str) -> None:
        self._network = network
        self._name = name
        self._cell_type = cell_type
        self.hidden_size = len(network.initial_weights[f"{name}/recurrent_kernel"])
        self.keras_layer: Any = None
        if cell_type == "lstm" and network.device.is_tensorflow_cpu:
            network.add_variables(*(f"{name}/{weight_name}" for weight_name in CellWeights._fields))
        else:
            self.keras_layer = self._build_keras_layer()
            network.add_layer_variables(name, self.keras_layer, CellWeights._fields)

    def __call__(
        self, inputs: Array, state: State | None = None, lookup: EmbeddingLookup | None = None
    ) -> tuple[Array, list[Array]]:
        """Run the layer over a batch of sequences.

        Args:
            inputs: (time, batch, input_dim).
            state: The initial state, in float32. None means zeros.
            lookup: The lookup that produced `inputs`, if its table has fewer rows than
                time * batch. Projecting the table is then cheaper than projecting `inputs`.

        Returns:
            The outputs, (time, batch, hidden_size), and the final state in float32. No gradient
            flows through the final state.
        """
        if state is None:
            zeros = ops.zeros((inputs.shape[1], self.hidden_size), "float32")
            state = [zeros] * STATE_COUNTS[self._cell_type]
        if self.keras_layer is None:
            outputs, final_state = self._run_cpu_lstm(inputs, state, lookup)
        else:
            outputs, final_state = self._run_keras_layer(inputs, state)
        return outputs, [ops.stop_gradient(ops.cast(array, "float32")) for array in final_state]

    def _build_keras_layer(self) -> Any:
        device = self._network.device
        precision = device.precision
        if self._cell_type == "lstm" and device.backend == "jax" and device.is_gpu:
            precision = "float32"  # the only dtype that JAX's cuDNN binding accepts
        layer_options = {}
        if device.has_unused_gpu and self._cell_type != "rnn":
            # Keras selects cuDNN whenever the machine has a GPU, even for a layer on the CPU.
            layer_options["use_cudnn"] = False
        layer = RECURRENT_LAYER_CLASSES[self._cell_type](
            self.hidden_size,
            return_sequences=True,
            return_state=True,
            kernel_initializer="zeros",  # `add_layer_variables` assigns the initial weights
            recurrent_initializer="zeros",
            dtype="float32" if precision == "float32" else f"mixed_{precision}",
            **layer_options,
        )
        input_dim = len(self._network.initial_weights[f"{self._name}/kernel"])
        layer.build((None, None, input_dim))
        return layer

    def _run_keras_layer(self, inputs: Array, state: State) -> tuple[Array, State]:
        initial_state = [ops.cast(array, self.keras_layer.compute_dtype) for array in state]
        batch_major_inputs = ops.swapaxes(inputs, 0, 1)  # (batch, time, input_dim)
        outputs, *final_state = self.keras_layer(batch_major_inputs, initial_state=initial_state)
        return self._network.cast(ops.swapaxes(outputs, 0, 1)), final_state

    def _run_cpu_lstm(
        self, inputs: Array, state: State, lookup: EmbeddingLookup | None
    ) -> tuple[Array, State]:
        from textgen.training.tensorflow_kernels import gather_rows, scan_lstm

        sequence_length, batch_size, input_dim = inputs.shape
        weights = self._network.get_cell_weights(self._name)
        # In 16 bits, the gradient of `gather_rows` is a product whose cost grows with the table.
        is_float32 = self._network.device.precision == "float32"
        if lookup is not None and (is_float32 or lookup.table.shape[0] <= 2 * input_dim):
            projected_table = project_inputs(weights, lookup.table)
            projected_inputs = gather_rows(projected_table, lookup.token_ids)
        else:
            projected_rows = project_inputs(weights, ops.reshape(inputs, (-1, input_dim)))
            projected_inputs = ops.reshape(projected_rows, (sequence_length, batch_size, -1))
        outputs, *final_state = scan_lstm(projected_inputs, weights.recurrent_kernel, *state)
        return outputs, final_state


def to_numpy(tensor: Array) -> np.ndarray:
    """Return a NumPy copy of `tensor`, which is a tensor or a variable of any backend."""
    return np.array(ops.convert_to_numpy(tensor))
