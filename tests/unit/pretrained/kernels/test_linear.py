import numpy as np
import pytest
from scipy.linalg import hadamard

from textgen.pretrained.graph import GraphBuilder
from textgen.pretrained.kernels.linear import (
    add_blockwise_linears,
    add_per_token_linears,
    add_rotated_linears,
)
from textgen.pretrained.runtime.session import create_session

KERNELS = [add_blockwise_linears, add_per_token_linears, add_rotated_linears]


def apply_kernel(kernel, inputs, weight):
    graph = GraphBuilder("base")
    graph.add_output(*kernel(graph, graph.add_input("inputs"), [weight.astype(np.float32)]))
    session = create_session(graph.serialize(), "base", thread_count=1)
    (outputs,) = session.run(None, {"inputs": inputs[None].astype(np.float32)})
    return outputs[0]


def measure_error(kernel, inputs, weight):
    expected = inputs @ weight.T
    error = apply_kernel(kernel, inputs, weight) - expected
    return np.linalg.norm(error) / np.linalg.norm(expected)


@pytest.mark.parametrize("in_features", [7, 96, 128])
@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel_approximates_the_product(kernel, in_features):
    rng = np.random.default_rng(0)
    inputs, weight = rng.normal(size=(2, 20, in_features))
    assert measure_error(kernel, inputs, weight) < 0.02


@pytest.mark.parametrize("kernel", KERNELS)
def test_token_does_not_depend_on_its_batch(kernel):
    inputs, weight = np.random.default_rng(0).normal(size=(2, 8, 64))
    inputs[1] *= 1000
    expected = apply_kernel(kernel, inputs[:1], weight)
    np.testing.assert_allclose(apply_kernel(kernel, inputs, weight)[:1], expected, atol=1e-4)


@pytest.mark.parametrize("kernel", KERNELS)
def test_zero_inputs_and_weights_give_zeros(kernel):
    inputs, weight = np.random.default_rng(0).normal(size=(2, 3, 64))
    inputs[0] = weight[0] = 0
    outputs = apply_kernel(kernel, inputs, weight)
    np.testing.assert_allclose(outputs[0], 0, atol=1e-12)
    np.testing.assert_allclose(outputs[:, 0], 0, atol=1e-12)


def test_rotation_keeps_small_inputs_beside_an_outlier():
    inputs, weight = np.random.default_rng(0).normal(size=(2, 20, 256))
    inputs[:, 0] = 100
    weight[:, 0] = 0
    unrotated_error = measure_error(add_per_token_linears, inputs, weight)
    assert measure_error(add_rotated_linears, inputs, weight) < unrotated_error / 3


def test_rotated_kernel_does_not_saturate_on_the_largest_inputs():
    rotation = hadamard(64) / 8
    rotated_weight = np.random.default_rng(0).uniform(0.9, 1, (20, 64))
    inputs = np.ones((8, 64)) @ rotation  # every quantized input is then 255
    assert measure_error(add_rotated_linears, inputs, rotated_weight @ rotation) < 0.005
