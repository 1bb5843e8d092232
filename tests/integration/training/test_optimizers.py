from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.weights import randomize_weights
from textgen.training.schedule import Schedule

SCHEDULE = Schedule(
    total_steps=1,
    steps_per_epoch=1,
    evaluation_count=1,
    early_stopping_patience=None,
    optimizer="muon",
    learning_rate=0.1,
    weight_decay=0.5,
    matrix_lr_multiplier=0.2,
    input_lr_multiplier=3,
    projection_lr_multiplier=0.3,
)
EXPECTED_LR_MULTIPLIERS = {
    "forward0/recurrent_kernel": 0.2,
    "forward0/kernel": 0.6,
    "projection/kernel": 0.06,
}
KERNEL_SHAPE = (9, 4)
GRADIENT_SCALES = (1, -3)  # one for each step
MATRIX_RANK = 8


@pytest.fixture(scope="module")
def initial_weights():
    kernels = {name: np.ones(KERNEL_SHAPE) for name in EXPECTED_LR_MULTIPLIERS}
    return randomize_weights({"embedding": np.ones((3, 4)), "bias": np.ones(4), **kernels})


def build_gradient(initial_weight, scale):
    from keras import ops

    return ops.convert_to_tensor(scale * np.cos(9 * initial_weight))


@pytest.fixture(scope="module")
def weights_after_each_muon_step(cpu_device, initial_weights):
    from textgen.training.network import Network
    from textgen.training.optimizers import create_optimizer

    network = Network(initial_weights, cpu_device)
    network.add_variables(*initial_weights)
    optimizer = create_optimizer(SCHEDULE, network)
    weights_by_step = []
    for scale in GRADIENT_SCALES:
        gradients = [build_gradient(weight, scale) for weight in initial_weights.values()]
        optimizer.apply(gradients, list(network.variables.values()))
        weights_by_step.append(network.get_numpy_weights())
    return weights_by_step


@pytest.mark.parametrize(("name", "weight_decay"), [("embedding", 0.5), ("bias", 0.0)])
def test_muon_is_adamw_for_weights_other_than_kernels(
    initial_weights, weights_after_each_muon_step, name, weight_decay
):
    import keras

    variable = keras.Variable(initial_weights[name])
    adamw = keras.optimizers.AdamW(SCHEDULE.learning_rate, weight_decay, beta_2=0.99, epsilon=1e-8)
    for scale in GRADIENT_SCALES:
        adamw.apply([build_gradient(initial_weights[name], scale)], [variable])
    np.testing.assert_allclose(weights_after_each_muon_step[-1][name], variable.numpy(), atol=1e-5)


@pytest.mark.parametrize(("name", "lr_multiplier"), EXPECTED_LR_MULTIPLIERS.items())
def test_muon_orthogonalizes_kernel_updates(weights_after_each_muon_step, name, lr_multiplier):
    previous_kernel, kernel = (weights[name] for weights in weights_after_each_muon_step)
    decayed_kernel = previous_kernel * (1 - SCHEDULE.learning_rate * SCHEDULE.weight_decay)
    step_size = SCHEDULE.learning_rate * lr_multiplier * max(KERNEL_SHAPE) ** 0.5
    update = (decayed_kernel - kernel) / step_size
    np.testing.assert_allclose(np.linalg.svd(update, compute_uv=False), 1, atol=0.35)


@pytest.fixture(scope="module")
def orthogonalized(cpu_device):
    """A low-rank matrix, as gradients are, after four single steps and four chained steps."""
    from keras import ops

    from textgen.training.optimizers import apply_newton_schulz

    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(64, MATRIX_RANK)) @ rng.normal(size=(MATRIX_RANK, 256))
    matrix = ops.convert_to_tensor(matrix / np.linalg.norm(matrix), "float32")
    stepwise = matrix
    for _ in range(4):
        stepwise = apply_newton_schulz(stepwise, step_count=1)
    return SimpleNamespace(stepwise=stepwise, chained=apply_newton_schulz(matrix, step_count=4))


def test_chained_newton_schulz_steps_equal_single_steps(orthogonalized):
    np.testing.assert_allclose(orthogonalized.chained, orthogonalized.stepwise, atol=1e-3)


def test_newton_schulz_moves_only_nonzero_singular_values_to_one(orthogonalized):
    singular_values = np.linalg.svd(orthogonalized.stepwise, compute_uv=False)
    np.testing.assert_allclose(singular_values, np.arange(64) < MATRIX_RANK, atol=0.35)
