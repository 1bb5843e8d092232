"""Reading what a run saved, and making weights without training."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from tests.support.files import parse_json_lines


def read_history(run_directory):
    return parse_json_lines(Path(run_directory, "history.jsonl").read_text())


def read_tensor_bytes(run_directory, stem="last"):
    tensors = safetensors.numpy.load_file(Path(run_directory, f"{stem}.safetensors"))
    return {name: array.tobytes() for name, array in tensors.items()}


def randomize_weights(weights):
    """Replace every value, so that no zero or symmetry can hide an error."""
    rng = np.random.default_rng(0)
    return {
        name: rng.normal(0, 0.4, array.shape).astype(np.float32) for name, array in weights.items()
    }
