"""The 8-bit matrix kernels: ways to add `inputs @ weight.T` to a graph, for several weights."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from textgen.pretrained.graph import GraphBuilder

# Takes a graph, the name of its (..., in_features) inputs, and (out_features, in_features) weights.
# Returns the name of each product. No token's output depends on the other tokens of its batch.
type Kernel = Callable[[GraphBuilder, str, Sequence[np.ndarray]], list[str]]

_INT8_MAX = 127
_UINT8_ZERO_POINT = 128
_MIN_ABSMAX = 1e-20  # avoids dividing by zero when every value is zero
_BLOCK_SIZE = 64  # features per scale, or per rotation
_INT8_ACCURACY_LEVEL = 4  # MatMulNBits also quantizes its input blockwise, and multiplies integers
# A CPU without VNNI adds pairs of uint8 × int8 products in int16, and 2 × 255 × 64 just fits.
_REDUCED_RANGE_MAX = 64


def add_blockwise_linears(
    graph: GraphBuilder, inputs: str, weights: Sequence[np.ndarray]
) -> list[str]:
    """The `Kernel` with a scale for each block of features. It also runs on a GPU."""
    return [_add_blockwise_linear(graph, inputs, weight) for weight in weights]


def add_per_token_linears(
    graph: GraphBuilder, inputs: str, weights: Sequence[np.ndarray]
) -> list[str]:
    """The `Kernel` with one scale for each token. It is too inaccurate for a language model."""
    weight_scales = [np.abs(weight).max(axis=1) / _REDUCED_RANGE_MAX for weight in weights]
    return _add_integer_products(graph, inputs, weights, weight_scales)


def add_rotated_linears(
    graph: GraphBuilder, inputs: str, weights: Sequence[np.ndarray]
) -> list[str]:
    """The `Kernel` that rotates the inputs and the weights, and then has one scale for each token.

    The rotation leaves the product unchanged, and spreads an outlier over a block of features.
    That makes it as accurate as `add_blockwise_linears`, and without VNNI it is twice as fast.
    """
    in_features = weights[0].shape[1]
    block_size = math.gcd(in_features, _BLOCK_SIZE)
    rotation = _create_hadamard_matrix(block_size)
    blocks = graph.add_node("Reshape", inputs, [0, -1, block_size])
    rotated_blocks = graph.add_node("MatMul", blocks, rotation)
    rotated_inputs = graph.add_node("Reshape", rotated_blocks, [0, -1, in_features])
    rotated_weights = [
        (weight.reshape(-1, block_size) @ rotation).reshape(weight.shape) for weight in weights
    ]
    weight_scales = [_compute_pairwise_scales(weight) for weight in rotated_weights]
    return _add_integer_products(graph, rotated_inputs, rotated_weights, weight_scales)


def _add_blockwise_linear(graph: GraphBuilder, inputs: str, weight: np.ndarray) -> str:
    out_features, in_features = weight.shape
    padded_weight = np.pad(weight, [(0, 0), (0, -in_features % _BLOCK_SIZE)])
    blocks = padded_weight.reshape(out_features, -1, _BLOCK_SIZE)
    scales = np.maximum(np.abs(blocks).max(axis=2), _MIN_ABSMAX) / _INT8_MAX
    blocks /= scales[:, :, None]
    blocks += _UINT8_ZERO_POINT + 0.5  # the cast truncates, so adding 0.5 rounds
    return graph.add_node(
        "MatMulNBits",
        inputs,
        blocks.astype(np.uint8),
        scales,
        K=in_features,
        N=out_features,
        bits=8,
        block_size=_BLOCK_SIZE,
        accuracy_level=_INT8_ACCURACY_LEVEL,
    )


def _add_integer_products(
    graph: GraphBuilder,
    inputs: str,
    weights: Sequence[np.ndarray],
    weight_scales: Sequence[np.ndarray],
) -> list[str]:
    """Quantize `inputs` by token, and each of `weights` by its (out_features,) `weight_scales`."""
    input_scale = np.array(1 / _INT8_MAX, np.float32)
    zero_point = np.array(_UINT8_ZERO_POINT, np.uint8)
    absmax = graph.add_node("ReduceMax", graph.add_node("Abs", inputs), [-1])
    # If `absmax` is 0 this is NaN, which is quantized to some integer and then multiplied by 0.
    normalized_inputs = graph.add_node("Div", inputs, absmax)
    quantized_inputs = graph.add_node("QuantizeLinear", normalized_inputs, input_scale, zero_point)
    outputs = []
    for weight, scales in zip(weights, weight_scales, strict=True):
        quantized_weight = np.rint(weight.T / np.maximum(scales, _MIN_ABSMAX)).astype(np.int8)
        operands = quantized_inputs, quantized_weight, absmax, scales * input_scale, zero_point
        outputs.append(graph.add_node("MatMulIntegerToFloat", *operands))
    return outputs


def _compute_pairwise_scales(weight: np.ndarray) -> np.ndarray:
    """Return the finest scale for each row of `weight` at which no int16 sum can saturate.

    Only adjacent products are added in int16, so it is enough to limit each pair of weights. That
    is 1.5 times as precise as `_REDUCED_RANGE_MAX`. Rounding adds at most 1 to a pair, and
    255 × (127 + 1) fits.
    """
    pair_sums = weight[:, :-1:2] + weight[:, 1::2]
    return np.maximum(np.abs(weight).max(axis=1), np.abs(pair_sums).max(axis=1)) / _INT8_MAX


def _create_hadamard_matrix(size: int) -> np.ndarray:
    """Return an orthogonal matrix whose entries have one magnitude. `size` is a power of 2."""
    indices = np.arange(size)
    is_negative = np.bitwise_count(indices[:, None] & indices) % 2
    return np.where(is_negative, -(size**-0.5), size**-0.5).astype(np.float32)
