"""Thread-level parallelism for NumPy and numba code, both of which release the GIL."""

import math
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import Any

_MAX_THREADS = 4

_CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# The files that hold a cgroup's CPU quota and then its period. Version 2 has no controller name.
_QUOTA_FILENAMES_BY_CONTROLLER = {
    "": ["cpu.max"],
    "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"],
}


def get_core_count() -> int:
    """Return the number of CPU cores that this process's affinity and cgroup quotas allow."""
    return min([os.process_cpu_count() or 1, *_read_cgroup_core_limits()])


def get_thread_count(item_count: int) -> int:
    """Return the number of threads that `map_in_threads` uses for `item_count` items."""
    return min(item_count, get_core_count(), _MAX_THREADS)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result]:
    """Yield `function(item)` for each of `items`, in order, computed in a thread pool.

    Each call runs in a copy of the caller's context, so cancellation reaches it.
    """
    thread_count = get_thread_count(len(items))
    if thread_count < 2:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()
    pool = ThreadPoolExecutor(thread_count)
    try:
        yield from pool.map(lambda item: context.copy().run(function, item), items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def limit_blas_threads(max_threads: int) -> AbstractContextManager[Any]:
    """Limit BLAS to `max_threads`. Idle BLAS threads busy-wait on cores that other work needs."""
    return _get_threadpool_controller().limit(limits=max_threads, user_api="blas")


@cache
def _read_cgroup_core_limits() -> list[int]:
    """Return the CPU quota, in cores, of each cgroup that contains this process and has one."""
    limits = []
    for directory, filenames in _iter_cpu_cgroups():
        with suppress(OSError):
            quota, period = " ".join((directory / name).read_text() for name in filenames).split()
            if quota.isdigit():  # "max" and "-1" mean no limit
                limits.append(math.ceil(int(quota) / int(period)))
    return limits


def _iter_cpu_cgroups() -> Iterator[tuple[Path, list[str]]]:
    """Yield the directory and the quota filenames of this process's cgroup and of each ancestor."""
    try:
        memberships = os.fsdecode(_CGROUP_MEMBERSHIP_PATH.read_bytes()).splitlines()
    except OSError:  # only Linux has cgroups
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        cgroup = Path(path.lstrip("/"))
        for controller, filenames in _QUOTA_FILENAMES_BY_CONTROLLER.items():
            if controller in controllers.split(","):
                for ancestor in (cgroup, *cgroup.parents):
                    yield _CGROUP_ROOT / controller / ancestor, filenames


@cache
def _get_threadpool_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
