"""Faster CPU versions of the LSTM, the embedding lookup and the cross-entropy, for TensorFlow.

With these, an LSTM of 256 units trains on batches of 32 x 64 at 50,500 tokens/s, against 10,000
with stock Keras layers and 53,400 with PyTorch (Adam, float32, 2 cores). PyTorch has one fused
kernel for the recurrence, while XLA's loop calls a matrix product at each time step. Closing that
gap would take a custom matrix product for each CPU instruction set.

XLA compiles the loops and the element-wise operations. The large matrix products stay outside XLA,
where oneDNN runs them at the hardware's limit. XLA would run a product with a transposed left
operand in float32, whatever the compute dtype.

`d_x` is the gradient of the loss with respect to `x`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import tensorflow as tf

from textgen.nn.cells import Array, activate_lstm_gates, split_lstm_gates, update_lstm_state


def compile_with_xla(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` as a `tf.function` that XLA compiles."""
    return tf.function(function, jit_compile=True, autograph=False)


compile_with_xla_cached = cache(compile_with_xla)


def _to_float32(array: Array) -> Array:
    return tf.cast(array, tf.float32)


@tf.custom_gradient
def gather_rows(table: Array, indices: Array) -> Any:
    """Return `table[indices]`. The gradient is dense, and is accumulated in float32."""

    def compute_gradients(d_rows: Array) -> Any:
        row_count, row_size = table.shape
        flat_indices = tf.reshape(indices, (-1,))
        d_rows = tf.reshape(d_rows, (-1, row_size))
        if table.dtype == tf.float32:
            return tf.math.unsorted_segment_sum(d_rows, flat_indices, row_count), None
        # A 16-bit segment sum rounds after each term, but a matrix product accumulates in float32.
        one_hot_indices = tf.one_hot(flat_indices, row_count, axis=0, dtype=table.dtype)
        return one_hot_indices @ d_rows, None

    return tf.gather(table, indices), compute_gradients


@tf.custom_gradient
def scan_lstm(
    projected_inputs: Array, recurrent_kernel: Array, hidden_state: Array, cell_state: Array
) -> Any:
    """Run an LSTM. No gradient flows through its initial or its final state.

    Automatic differentiation would accumulate the gradient of `recurrent_kernel` at every time
    step. Here it is one matrix product, after the loop.

    Args:
        projected_inputs: (time, batch, 4 * hidden_size), in the compute dtype.
        recurrent_kernel: (hidden_size, 4 * hidden_size), in the compute dtype.
        hidden_state: (batch, hidden_size).
        cell_state: (batch, hidden_size), in float32.

    Returns:
        The outputs, (time, batch, hidden_size), the final hidden state and the final cell state.
    """
    hidden_state = tf.cast(hidden_state, projected_inputs.dtype)
    outputs, gates, previous_cell_states, final_cell_state = _run_lstm_forward(
        projected_inputs, recurrent_kernel, hidden_state, cell_state
    )

    def compute_gradients(d_outputs: Array, *_d_final_state: Array) -> Any:
        d_outputs = tf.convert_to_tensor(d_outputs)
        d_projected_inputs = _run_lstm_backward(
            gates, previous_cell_states, d_outputs, tf.transpose(recurrent_kernel)
        )
        hidden_size = hidden_state.shape[-1]
        previous_hidden_states = tf.concat([hidden_state[None], outputs[:-1]], 0)
        d_recurrent_kernel = tf.matmul(
            tf.reshape(previous_hidden_states, (-1, hidden_size)),
            tf.reshape(d_projected_inputs, (-1, 4 * hidden_size)),
            transpose_a=True,
        )
        return d_projected_inputs, d_recurrent_kernel, None, None

    return (outputs, outputs[-1], final_cell_state), compute_gradients


class _ForwardLoopState(NamedTuple):
    time_step: Array
    hidden_state: Array
    cell_state: Array
    # These are `tf.TensorArray`s, with an entry for each time step.
    outputs: Any
    gates: Any
    previous_cell_states: Any


@compile_with_xla
def _run_lstm_forward(
    projected_inputs: Array, recurrent_kernel: Array, hidden_state: Array, cell_state: Array
) -> tuple[Array, Array, Array, Array]:
    """Return each step's output, gates and previous cell state, and the final cell state."""
    sequence_length = projected_inputs.shape[0]
    compute_dtype = projected_inputs.dtype

    def run_step(loop: _ForwardLoopState) -> list[_ForwardLoopState]:
        time_step = loop.time_step
        step_inputs = _to_float32(projected_inputs[time_step])
        preactivations = step_inputs + _to_float32(loop.hidden_state @ recurrent_kernel)
        gates = activate_lstm_gates(tf, preactivations)
        hidden_state, cell_state = update_lstm_state(tf, gates, loop.cell_state)
        hidden_state = tf.cast(hidden_state, compute_dtype)
        gates = tf.cast(gates, compute_dtype)
        next_loop = _ForwardLoopState(
            time_step=time_step + 1,
            hidden_state=hidden_state,
            cell_state=cell_state,
            outputs=loop.outputs.write(time_step, hidden_state),
            gates=loop.gates.write(time_step, gates),
            previous_cell_states=loop.previous_cell_states.write(time_step, loop.cell_state),
        )
        return [next_loop]

    initial_loop = _ForwardLoopState(
        time_step=0,
        hidden_state=hidden_state,
        cell_state=cell_state,
        outputs=tf.TensorArray(compute_dtype, sequence_length),
        gates=tf.TensorArray(compute_dtype, sequence_length),
        previous_cell_states=tf.TensorArray(tf.float32, sequence_length),
    )
    (final_loop,) = tf.while_loop(
        lambda loop: loop.time_step < sequence_length, run_step, [initial_loop]
    )
    return (
        final_loop.outputs.stack(),
        final_loop.gates.stack(),
        final_loop.previous_cell_states.stack(),
        final_loop.cell_state,
    )


class _BackwardLoopState(NamedTuple):
    time_step: Array
    d_hidden_state: Array
    d_cell_state: Array
    # This step's slices of the arguments. They are read one iteration ahead, which halves the
    # time of the loop, because XLA does not vectorize a slice of a slice.
    gates: Array
    previous_cell_state: Array
    d_output: Array
    d_projected_inputs: Any  # a `tf.TensorArray`, with an entry for each time step


@compile_with_xla
def _run_lstm_backward(
    gates: Array, previous_cell_states: Array, d_outputs: Array, transposed_kernel: Array
) -> Array:
    """Backpropagate through time. Return the gradient of the projected inputs."""
    sequence_length = gates.shape[0]

    def run_step(loop: _BackwardLoopState) -> list[_BackwardLoopState]:
        input_gate, forget_gate, candidate, output_gate = split_lstm_gates(_to_float32(loop.gates))
        previous_cell_state = loop.previous_cell_state
        tanh_cell = tf.tanh(forget_gate * previous_cell_state + input_gate * candidate)
        d_hidden = _to_float32(loop.d_hidden_state) + _to_float32(loop.d_output)
        d_cell = loop.d_cell_state + d_hidden * output_gate * (1 - tanh_cell * tanh_cell)
        d_preactivations_by_gate = (
            d_cell * candidate * input_gate * (1 - input_gate),
            d_cell * previous_cell_state * forget_gate * (1 - forget_gate),
            d_cell * input_gate * (1 - candidate * candidate),
            d_hidden * tanh_cell * output_gate * (1 - output_gate),
        )
        d_preactivations = tf.concat(
            [tf.cast(gradient, gates.dtype) for gradient in d_preactivations_by_gate], -1
        )
        previous_step = loop.time_step - 1
        next_loop = _BackwardLoopState(
            time_step=previous_step,
            d_hidden_state=d_preactivations @ transposed_kernel,
            d_cell_state=d_cell * forget_gate,
            gates=gates[previous_step],
            previous_cell_state=previous_cell_states[previous_step],
            d_output=d_outputs[previous_step],
            d_projected_inputs=loop.d_projected_inputs.write(loop.time_step, d_preactivations),
        )
        return [next_loop]

    last_step = sequence_length - 1
    initial_loop = _BackwardLoopState(
        time_step=last_step,
        d_hidden_state=tf.zeros_like(d_outputs[0]),
        d_cell_state=tf.zeros_like(previous_cell_states[0]),
        gates=gates[last_step],
        previous_cell_state=previous_cell_states[last_step],
        d_output=d_outputs[last_step],
        d_projected_inputs=tf.TensorArray(gates.dtype, sequence_length),
    )
    (final_loop,) = tf.while_loop(lambda loop: loop.time_step >= 0, run_step, [initial_loop])
    return final_loop.d_projected_inputs.stack()


@tf.custom_gradient
def compute_cross_entropy(logits: Array, bias: Array, targets: Array) -> Any:
    """As `Network.compute_cross_entropy`, with the gradient computed in the same pass."""
    loss, accuracy, d_logits, d_bias = _compute_loss_and_gradients(logits, bias, targets)

    def compute_gradients(d_loss: Array, _d_accuracy: Array) -> Any:
        # `d_loss` is 1 unless the loss is scaled for float16. This saves a pass over the logits.
        if tf.get_static_value(d_loss) == 1:
            return d_logits, d_bias, None
        return d_logits * tf.cast(d_loss, logits.dtype), d_bias * d_loss, None

    return (loss, accuracy), compute_gradients


@compile_with_xla
def _compute_loss_and_gradients(
    logits: Array, bias: Array, targets: Array
) -> tuple[Array, Array, Array, Array]:
    """Return the mean loss, the accuracy, and the gradients of `logits` and of `bias`."""
    example_count, class_count = logits.shape
    scores = _to_float32(logits) + bias
    scores -= tf.reduce_max(scores, -1, keepdims=True)  # the highest score in each row is now 0
    exp_scores = tf.exp(scores)
    normalizers = tf.reduce_sum(exp_scores, -1, keepdims=True)  # (example_count, 1)
    target_scores = tf.gather(scores, targets, batch_dims=1)  # (example_count,)
    d_scores = (exp_scores / normalizers - tf.one_hot(targets, class_count)) / example_count
    loss = tf.reduce_mean(tf.math.log(normalizers[:, 0]) - target_scores)
    accuracy = tf.reduce_mean(_to_float32(target_scores == 0))
    return loss, accuracy, tf.cast(d_scores, logits.dtype), tf.reduce_sum(d_scores, 0)
