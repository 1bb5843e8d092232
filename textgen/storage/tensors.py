"""Dictionaries of arrays with path-like names, such as `network/forward0/kernel`."""

from collections.abc import Mapping

import numpy as np

Tensors = dict[str, np.ndarray]


def add_prefix(prefix: str, tensors: Mapping[str, np.ndarray]) -> Tensors:
    """Return `tensors` with each name changed to `prefix/name`."""
    return {f"{prefix}/{name}": array for name, array in tensors.items()}


def extract_prefixed(prefix: str, tensors: Mapping[str, np.ndarray]) -> Tensors:
    """Return those of `tensors` that are named `prefix/name`, under `name`."""
    full_prefix = f"{prefix}/"
    return {
        name.removeprefix(full_prefix): array
        for name, array in tensors.items()
        if name.startswith(full_prefix)
    }
