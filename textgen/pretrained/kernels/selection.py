"""Choosing a language model's kernel for each batch size, by timing the kernels on this CPU."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from textgen.pretrained.kernels.linear import Kernel, add_blockwise_linears, add_rotated_linears
from textgen.pretrained.runtime.session import is_cuda_available

_BLOCKWISE = "blockwise"
_ROTATED = "rotated"
KERNEL_BY_NAME: dict[str, Kernel] = {
    _BLOCKWISE: add_blockwise_linears,
    _ROTATED: add_rotated_linears,
}

_LARGE_TOKEN_COUNT = 24
_SMALL_TOKEN_COUNTS = (6, 1)
_REPEAT_COUNT = 9
# The rotated kernel has more small operators, which more threads do not speed up. So it replaces
# the blockwise kernel only if it takes less than this fraction of its time on one thread. Keeping
# both kernels doubles the memory and the loading time, so that needs the same gain.
_MAX_TIME_RATIO = 0.85

# Runs a model on the given number of tokens.
type Workload = Callable[[int], object]


class KernelPlan(NamedTuple):
    """The names of the kernels for calls with fewer than `threshold` tokens, and for the rest."""

    small_batch_kernel: str
    large_batch_kernel: str
    threshold: int

    @property
    def kernel_names(self) -> list[str]:
        """The distinct kernels that it uses."""
        return sorted({self.small_batch_kernel, self.large_batch_kernel})

    def select_kernel(self, token_count: int) -> str:
        """Return the name of the kernel for a call with `token_count` tokens."""
        return self.small_batch_kernel if token_count < self.threshold else self.large_batch_kernel


DEFAULT_KERNEL_PLAN = KernelPlan(_BLOCKWISE, _BLOCKWISE, threshold=0)


def measure_kernel_plan(create_workload: Callable[[Kernel], Workload]) -> KernelPlan:
    """Return the fastest plan. Save it, since kernels round differently and timings vary.

    Args:
        create_workload: Builds the same single-threaded workload with each kernel.
    """
    if is_cuda_available("base"):  # the rotated kernel is implemented only for the CPU
        return DEFAULT_KERNEL_PLAN
    workloads = {name: create_workload(kernel) for name, kernel in KERNEL_BY_NAME.items()}
    seconds = _time_workloads(workloads, _LARGE_TOKEN_COUNT)
    if seconds[_ROTATED] >= _MAX_TIME_RATIO * seconds[_BLOCKWISE]:
        return DEFAULT_KERNEL_PLAN
    threshold = _LARGE_TOKEN_COUNT
    for token_count in _SMALL_TOKEN_COUNTS:
        seconds = _time_workloads(workloads, token_count)
        if seconds[_BLOCKWISE] < _MAX_TIME_RATIO * seconds[_ROTATED]:
            return KernelPlan(_BLOCKWISE, _ROTATED, threshold)
        threshold = token_count
    return KernelPlan(_ROTATED, _ROTATED, threshold=0)


def _time_workloads(workloads: dict[str, Workload], token_count: int) -> dict[str, float]:
    """Return the median time of each of `workloads` for `token_count` tokens."""
    samples: dict[str, list[float]] = {name: [] for name in workloads}
    for _ in range(_REPEAT_COUNT):
        for name, workload in workloads.items():  # alternating also evicts weights from the cache
            samples[name].append(_time_workload(workload, token_count))
    return {name: float(np.median(seconds)) for name, seconds in samples.items()}


def _time_workload(workload: Workload, token_count: int) -> float:
    """Return the CPU time of one call. On a busy machine, wall time often ranks kernels wrongly."""
    start_time = time.thread_time()
    call_count = 0
    elapsed_seconds = 0.0
    while not elapsed_seconds:  # on Windows the clock advances every 16 ms
        workload(token_count)
        call_count += 1
        elapsed_seconds = time.thread_time() - start_time
    return elapsed_seconds / call_count
