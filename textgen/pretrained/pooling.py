"""Reducing token embeddings to sentence embeddings, as sentence-transformers does."""

from collections.abc import Callable, Sequence

import numpy as np

from textgen.storage.tensors import Tensors

# Each maps (batch_size, sequence_length, hidden_size) to (batch_size, hidden_size). The order is
# the one in which sentence-transformers concatenates them.
POOLING_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=1) / states.shape[1] ** 0.5,
    "weightedmean": lambda states: np.average(states, 1, weights=np.arange(states.shape[1]) + 1),
    "lasttoken": lambda states: states[:, -1],
}
# By the name of the class in torch.nn.
ACTIVATION_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Tanh": np.tanh,
    "Identity": lambda inputs: inputs,
}


def pool_hidden_states(
    hidden_states: np.ndarray,
    pooling_modes: Sequence[str],
    dense_activations: Sequence[str],
    weights: Tensors,
) -> np.ndarray:
    """Apply the Pooling, Dense and Normalize modules, to return (batch_size, embedding_dim).

    Args:
        hidden_states: (batch_size, sequence_length, hidden_size), without padding.
        pooling_modes: Keys of `POOLING_FUNCTIONS`, whose results are concatenated.
        dense_activations: A key of `ACTIVATION_FUNCTIONS` for each dense layer.
        weights: Includes "dense.<index>.linear.weight", and any bias, for each dense layer.
    """
    embeddings = np.hstack([POOLING_FUNCTIONS[mode](hidden_states) for mode in pooling_modes])
    for index, activation in enumerate(dense_activations):
        weight = weights[f"dense.{index}.linear.weight"]
        bias = weights.get(f"dense.{index}.linear.bias", 0)
        embeddings = ACTIVATION_FUNCTIONS[activation](embeddings @ weight.T + bias)
    return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
