"""The hardware that a run trains on, and this process's role in a cluster."""

import json
import os
import timeit
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from textgen.errors import TextgenError

DEVICES = ("auto", "cpu", "gpu")
PRECISIONS = ("auto", "float32", "bfloat16", "float16")
BACKEND_DISPLAY_NAMES = {"tensorflow": "TensorFlow", "torch": "PyTorch", "jax": "JAX"}

# Rough training speeds, in floating-point operations per second.
_FLOPS_PER_GPU = 1e13
_FLOPS_PER_CPU_REPLICA = 2e11
_MAX_FLOPS_PER_CORE = 1.3e11
_MAX_EFFECTIVE_CORES = 4
_MATMUL_EFFICIENCY = 0.9  # the speed of training, relative to that of a bare matrix product
_BFLOAT16_SPEEDUP = 1.5
_BENCHMARK_MATRIX_SIZE = 512


class DetectedDevices(NamedTuple):
    """The result of a backend's `find_devices`."""

    has_gpu: bool
    strategy: Any = None  # a `tf.distribute.Strategy`, if there are several replicas
    gpu_error: str | None = None  # why the GPU cannot be used, and what to do


@dataclass(frozen=True)
class Device:
    """Where and how a run computes. `backends.initialize_device` creates one.

    Args:
        backend: The Keras backend: "tensorflow", "torch" or "jax".
        is_gpu: Whether training runs on a GPU.
        precision: The compute dtype. Variables are always float32.
        core_count: The number of available CPU cores.
        strategy: A `tf.distribute.Strategy` if training is distributed, otherwise None.
        has_unused_gpu: Whether there is a GPU, although training runs on the CPU.
        gpu_error: Why that GPU cannot be used, if it was tried and failed.
    """

    backend: str
    is_gpu: bool
    precision: str
    core_count: int
    strategy: Any = None
    has_unused_gpu: bool = False
    gpu_error: str | None = None

    @property
    def replica_count(self) -> int:
        """The number of devices, over all workers, that each batch is split across."""
        return self.strategy.num_replicas_in_sync if self.strategy else 1

    @property
    def is_tensorflow_cpu(self) -> bool:
        """Whether this is TensorFlow on a CPU, for which `tensorflow_kernels` is written."""
        return self.backend == "tensorflow" and not self.is_gpu

    @property
    def keras_name(self) -> str:
        """The argument for `keras.device`."""
        if self.is_gpu:
            return "gpu:0"
        # PyTorch treats "cpu:0" as a different device from "cpu", and would copy every weight.
        return "cpu" if self.backend == "torch" else "cpu:0"

    def estimate_flops(self) -> float:
        """Estimate the training speed, in floating-point operations per second.

        It only sizes a model to the `time` option. The trainer enforces the limit by the clock.
        """
        if self.is_gpu:
            return _FLOPS_PER_GPU * self.replica_count
        if self.strategy:  # every worker must choose the same model size, whatever its own CPU
            return _FLOPS_PER_CPU_REPLICA * self.replica_count
        # Matrix products are the bottleneck on an older CPU, and the rest of a step on a fast one.
        matmul_limit = _MATMUL_EFFICIENCY * _measure_matmul_flops()
        overhead_limit = min(self.core_count, _MAX_EFFECTIVE_CORES) * _MAX_FLOPS_PER_CORE
        float32_flops = min(matmul_limit, overhead_limit)
        return float32_flops * _BFLOAT16_SPEEDUP if self.precision == "bfloat16" else float32_flops

    def round_up_batch_size(self, batch_size: int) -> int:
        """Round `batch_size` up to a multiple of `replica_count`, so that it splits evenly."""
        return batch_size + (-batch_size % self.replica_count)

    def __str__(self) -> str:
        hardware = "GPU" if self.is_gpu else f"CPU ({self.core_count} cores)"
        if self.strategy:
            hardware = f"{self.replica_count} × {hardware}"
        return f"{hardware}, {self.precision}, {BACKEND_DISPLAY_NAMES[self.backend]}"


def is_chief() -> bool:
    """Whether this process writes the run's files. In a `TF_CONFIG` cluster, only one does."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not config:
            return True
        chief_type = "chief" if "chief" in config["cluster"] else "worker"
        task = config["task"]
        # TensorFlow also accepts the index as a string, which launch scripts often pass.
        return bool(task["type"] == chief_type and int(task["index"]) == 0)
    except (ValueError, KeyError, TypeError) as error:
        raise TextgenError(
            f'TF_CONFIG must be a JSON object with "cluster" and "task" keys ({error!r}).'
        ) from None


def _measure_matmul_flops() -> float:
    matrix = np.ones((_BENCHMARK_MATRIX_SIZE, _BENCHMARK_MATRIX_SIZE), np.float32)
    best_seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=10))
    return 2 * _BENCHMARK_MATRIX_SIZE**3 / best_seconds
