"""The LSTM, GRU and simple RNN equations, in Keras's weight layout.

`xp` is an array namespace (NumPy, `keras.ops` or TensorFlow), so training and inference run the
same code. A step function takes inputs that have been through `project_inputs`, which can process
all time steps in one matrix product.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a NumPy array, or a tensor of any backend
# (hidden_state, cell_state) for an LSTM, otherwise (hidden_state,). Each is (batch, hidden_size).
State = Sequence[Array]

GATE_COUNTS = {"lstm": 4, "gru": 3, "rnn": 1}
STATE_COUNTS = {"lstm": 2, "gru": 1, "rnn": 1}

_GELU_TANH_SCALE = 0.851  # GELU(x) is about x * sigmoid(1.702 * x), and this is 1.702 / 2


class CellWeights(NamedTuple):
    """The weights of one recurrent layer, with Keras's names and in Keras's order."""

    kernel: Array  # (input_dim, gate_count * hidden_size)
    recurrent_kernel: Array  # (hidden_size, gate_count * hidden_size)
    bias: Array  # (gate_count * hidden_size,); a GRU has two rows: input bias and recurrent bias

    @classmethod
    def from_layer(cls, layer_name: str, get_weight: Callable[[str], Array]) -> CellWeights:
        """Collect the weights of `layer_name`. `get_weight` takes a name such as `layer/bias`."""
        return cls(
            kernel=get_weight(f"{layer_name}/kernel"),
            recurrent_kernel=get_weight(f"{layer_name}/recurrent_kernel"),
            bias=get_weight(f"{layer_name}/bias"),
        )


def project_inputs(weights: CellWeights, inputs: Array) -> Array:
    """Apply the input kernel and input bias of `weights` to `inputs`, which is (..., input_dim)."""
    bias = weights.bias
    input_bias = bias if len(bias.shape) == 1 else bias[0]
    return inputs @ weights.kernel + input_bias  # (..., gate_count * hidden_size)


@cache
def get_lstm_gate_scaling(gate_width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the scale and shift, each (1, `gate_width`), that let one tanh compute all four gates.

    sigmoid(z) = tanh(z / 2) / 2 + 1 / 2, so the scale is 0.5 for the three sigmoid gates and 1 for
    the candidate.
    """
    scale_by_gate = np.array([0.5, 0.5, 1, 0.5], np.float32)
    scale = np.repeat(scale_by_gate, gate_width // 4)[None]
    return scale, 1 - scale


def activate_lstm_gates(xp: Any, preactivations: Array) -> Array:
    """Apply each gate's sigmoid or tanh to `preactivations`, which is (batch, 4 * hidden_size)."""
    scale, shift = get_lstm_gate_scaling(preactivations.shape[-1])
    gates = xp.tanh(xp.multiply(preactivations, scale))
    gates = xp.multiply(gates, scale)  # rebinding frees a large array before the next is allocated
    return xp.add(gates, shift)


def split_lstm_gates(gates: Array) -> tuple[Array, Array, Array, Array]:
    """Split `gates`, which is (batch, 4 * hidden_size), into four (batch, hidden_size) arrays."""
    hidden_size = gates.shape[-1] // 4
    input_gate = gates[:, :hidden_size]
    forget_gate = gates[:, hidden_size : 2 * hidden_size]
    candidate = gates[:, 2 * hidden_size : 3 * hidden_size]
    output_gate = gates[:, 3 * hidden_size :]
    return input_gate, forget_gate, candidate, output_gate


def update_lstm_state(xp: Any, gates: Array, cell_state: Array) -> State:
    """Return the next state, given the activated `gates` and the previous `cell_state`."""
    input_gate, forget_gate, candidate, output_gate = split_lstm_gates(gates)
    cell_state = forget_gate * cell_state + input_gate * candidate
    hidden_state = output_gate * xp.tanh(cell_state)
    return hidden_state, cell_state


def step_lstm(xp: Any, projected_inputs: Array, weights: CellWeights, state: State) -> State:
    """Advance `state` by one step of `projected_inputs`, which is (batch, 4 * hidden_size)."""
    hidden_state, cell_state = state
    gates = activate_lstm_gates(xp, projected_inputs + hidden_state @ weights.recurrent_kernel)
    return update_lstm_state(xp, gates, cell_state)


def step_gru(xp: Any, projected_inputs: Array, weights: CellWeights, state: State) -> State:
    """Advance `state` by one step of `projected_inputs`, which is (batch, 3 * hidden_size).

    This is the variant that cuDNN implements, which is Keras's `reset_after=True`.
    """
    (hidden_state,) = state
    hidden_size = hidden_state.shape[-1]
    candidate_start = 2 * hidden_size
    projected_state = hidden_state @ weights.recurrent_kernel + weights.bias[1]
    preactivations = projected_inputs[:, :candidate_start] + projected_state[:, :candidate_start]
    gates = xp.tanh(preactivations * 0.5) * 0.5 + 0.5  # the sigmoid, which NumPy lacks
    update_gate = gates[:, :hidden_size]
    reset_gate = gates[:, hidden_size:]
    candidate = xp.tanh(
        projected_inputs[:, candidate_start:] + reset_gate * projected_state[:, candidate_start:]
    )
    return (candidate + update_gate * (hidden_state - candidate),)


def step_rnn(xp: Any, projected_inputs: Array, weights: CellWeights, state: State) -> State:
    """Advance `state` by one step of `projected_inputs`, which is (batch, hidden_size)."""
    (hidden_state,) = state
    return (xp.tanh(projected_inputs + hidden_state @ weights.recurrent_kernel),)


CELL_STEP_FUNCTIONS: dict[str, Callable[[Any, Array, CellWeights, State], State]] = {
    "lstm": step_lstm,
    "gru": step_gru,
    "rnn": step_rnn,
}
CELL_TYPES = tuple(CELL_STEP_FUNCTIONS)


def gelu(xp: Any, inputs: Array) -> Array:
    """Apply the sigmoid approximation of GELU to `inputs`, with the sigmoid written as a tanh."""
    return inputs * (xp.tanh(inputs * _GELU_TANH_SCALE) + 1) * 0.5


def scan_layer(
    cell_type: str, weights: CellWeights, projected_inputs: np.ndarray, state: State
) -> tuple[np.ndarray, State]:
    """Run one recurrent layer over a batch of sequences, in NumPy.

    Args:
        cell_type: One of `CELL_TYPES`.
        weights: The layer's weights.
        projected_inputs: (time * batch, gate_count * hidden_size), in time-major order.
        state: The initial state.

    Returns:
        The outputs, (time * batch, hidden_size), and the final state.
    """
    step_function = CELL_STEP_FUNCTIONS[cell_type]
    batch_size = len(state[0])
    outputs = []
    for start in range(0, len(projected_inputs), batch_size):
        state = step_function(np, projected_inputs[start : start + batch_size], weights, state)
        outputs.append(state[0])
    if len(outputs) > 1:
        return np.concatenate(outputs), state
    return state[0], state  # a single decoding step needs no copy


def scan_layers(
    cell_type: str, layers: Sequence[CellWeights], projected_inputs: np.ndarray, state: State
) -> tuple[np.ndarray, list[Array]]:
    """Run a stack of recurrent layers over a batch of sequences, in NumPy.

    Args:
        cell_type: One of `CELL_TYPES`.
        layers: The weights of each layer, from the input upwards.
        projected_inputs: As for `scan_layer`, projected with the weights of the first layer.
        state: The initial states of all layers, concatenated into one flat sequence.

    Returns:
        The outputs of the last layer, and the final states in the layout of `state`.
    """
    state_count = STATE_COUNTS[cell_type]
    final_state: list[Array] = []
    outputs = projected_inputs
    for index, weights in enumerate(layers):
        if index > 0:
            projected_inputs = project_inputs(weights, outputs)
        layer_state = state[index * state_count : (index + 1) * state_count]
        outputs, layer_state = scan_layer(cell_type, weights, projected_inputs, layer_state)
        final_state += layer_state
    return outputs, final_state
