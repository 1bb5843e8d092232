import numpy as np

from textgen.nn.cells import CellWeights, step_lstm

SEQUENCE_LENGTH = 6
BATCH_SIZE = 3
HIDDEN_SIZE = 4  # also the number of classes, since the outputs serve as logits


def test_custom_gradients_equal_automatic_differentiation(cpu_device):
    import tensorflow as tf

    from textgen.training.tensorflow_kernels import compute_cross_entropy, scan_lstm

    rng = np.random.default_rng(0)

    def create_variable(*shape):
        return tf.Variable(rng.normal(size=shape).astype("float32"))

    inputs = create_variable(SEQUENCE_LENGTH, BATCH_SIZE, 4 * HIDDEN_SIZE)
    kernel = create_variable(HIDDEN_SIZE, 4 * HIDDEN_SIZE)
    bias = create_variable(HIDDEN_SIZE)
    initial_state = [create_variable(BATCH_SIZE, HIDDEN_SIZE) for _ in range(2)]
    targets = tf.constant(rng.integers(HIDDEN_SIZE, size=SEQUENCE_LENGTH * BATCH_SIZE), tf.int32)
    variables = [inputs, kernel, bias]

    @tf.function(autograph=False)
    def compute_custom_gradients():
        outputs, _, _ = scan_lstm(*map(tf.identity, (inputs, kernel, *initial_state)))
        logits = tf.reshape(outputs, (-1, HIDDEN_SIZE))
        loss, _ = compute_cross_entropy(logits, tf.identity(bias), targets)
        return tf.gradients(loss, variables)

    with tf.GradientTape() as tape:
        state = initial_state
        outputs = []
        for step_inputs in tf.unstack(inputs):
            state = step_lstm(tf, step_inputs, CellWeights(None, kernel, None), state)
            outputs.append(state[0])
        logits = tf.concat(outputs, 0) + bias
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits))
    expected_gradients = tape.gradient(loss, variables)

    for gradient, expected in zip(compute_custom_gradients(), expected_gradients, strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-5)
