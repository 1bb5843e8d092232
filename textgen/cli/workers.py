"""Generating the shards of one request in worker processes."""

import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context, parent_process
from pathlib import Path

from textgen.errors import TextgenError
from textgen.generation.config import GenerationConfig
from textgen.generation.generator import Shard, TextGenerator
from textgen.generation.output import Sample
from textgen.models.variants import load_generator
from textgen.parallel import get_core_count, get_thread_count, limit_blas_threads

_PENDING_SHARDS_PER_WORKER = 3

_load_model_once = cache(load_generator)


def map_in_processes(
    generator: TextGenerator, model_path: Path, exit_stack: ExitStack, shards: list[Shard]
) -> Iterator[Iterable[Sample]]:
    """Start to generate `shards`, and return an iterator of the samples of each, in order.

    Args:
        generator: The request.
        model_path: The file of its model, which each worker loads.
        exit_stack: Stops the workers when it is closed.
        shards: From `generator`.
    """
    context = generator.context
    if get_core_count() == 1 or context.resources.settings.is_multithreaded:
        return map(generator.generate_shard, shards)
    worker_count = get_thread_count(len(shards))
    pool = ProcessPoolExecutor(worker_count, get_context("spawn"), _initialize_worker)
    exit_stack.callback(pool.terminate_workers)
    exit_stack.enter_context(limit_blas_threads(1))  # the workers use every core
    generate = partial(_generate_shard, model_path, context.prompt.text, context.config)
    results = pool.map(generate, shards, buffersize=_PENDING_SHARDS_PER_WORKER * worker_count)
    return _retry_failed_shards(generator, shards, results)


def _retry_failed_shards(
    generator: TextGenerator, shards: list[Shard], results: Iterator[list[Sample] | None]
) -> Iterator[Iterable[Sample]]:
    """Yield the `results` of `shards`. `generator` repeats one that failed, to raise its error."""
    for shard in shards:
        try:
            samples = next(results, None)
        except BrokenProcessPool:  # a worker was killed, so `results` ends here
            samples = None
        yield samples or generator.generate_shard(shard)


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    limit_blas_threads(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Wait for the parent process to end, which may be by SIGKILL, and then end this one."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _generate_shard(
    model_path: Path, prompt: str, config: GenerationConfig, shard: Shard
) -> list[Sample] | None:
    """Return the samples of `shard`, or None after a `TextgenError`."""
    try:
        generator = _load_model_once(model_path).create_generator(prompt, config)
        return list(generator.generate_shard(shard))
    except TextgenError:
        return None
