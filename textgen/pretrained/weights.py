"""Reading a pretrained model's weights, from one safetensors file or from several shards."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors

from textgen.pretrained.hub import WEIGHTS_NAME, ModelRepository

_SHARD_INDEX_NAME = f"{WEIGHTS_NAME}.index.json"
_SHARD_NAME_PATTERN = r"[\w.-]+\.safetensors"  # in the model's own directory


class WeightsReader:
    """The tensors of the safetensors files `paths`. Indexing by name reads one, as float32."""

    def __init__(self, paths: Sequence[Path]) -> None:
        import ml_dtypes  # noqa: F401  (registers bfloat16 with NumPy)

        files = [safetensors.safe_open(path, "numpy") for path in paths]
        self._file_by_name = {name: file for file in files for name in file.keys()}  # noqa: SIM118
        self.names: list[str] = list(self._file_by_name)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._file_by_name[name].get_tensor(name).astype(np.float32, copy=False)


def get_weight_files(repository: ModelRepository) -> list[Path]:
    """Return the local path of the weights file of `repository`, or of each shard in name order."""
    if repository.find_file(WEIGHTS_NAME) or not repository.find_file(_SHARD_INDEX_NAME):
        return [repository.get_file(WEIGHTS_NAME)]
    filenames = sorted(set(repository.read_json(_SHARD_INDEX_NAME)["weight_map"].values()))
    for filename in filenames:
        if not re.fullmatch(_SHARD_NAME_PATTERN, filename):
            raise ValueError(f"{_SHARD_INDEX_NAME} has the invalid shard name {filename!r:.80}")
    return [repository.get_file(filename) for filename in filenames]
