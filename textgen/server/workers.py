"""Running library calls on worker threads, and cancelling them when the client disconnects.

A model has mutable caches, so it is confined to one thread, which handles its requests in order.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import Request

import textgen
from textgen.cancellation import cancel_when, raise_if_cancelled
from textgen.server import limits
from textgen.server.errors import ApiError
from textgen.storage.checkpoint import read_model_kind
from textgen.storage.runs import list_saved_models

_MAX_LISTED_MODELS = 10
_END_OF_STREAM: Any = object()


class _ModelWorker:
    """A thread and the one model that it has loaded."""

    def __init__(self) -> None:
        self.executor = ThreadPoolExecutor(max_workers=1)
        self.assigned_path: Path | None = None  # the model of the last request that was queued
        self._model: Any = None
        self._cache_key: tuple[Path, int] | None = None

    def load_model(self, path: Path) -> Any:
        cache_key = (path, path.stat().st_mtime_ns)  # an active run replaces its best model
        if cache_key != self._cache_key:
            self._model = None  # free the previous model's memory first
            self._cache_key = None
            self._model = textgen.load(path)
            self._cache_key = cache_key
        return self._model


# Ordered from least to most recently used.
_model_workers = [_ModelWorker() for _ in range(limits.MAX_LOADED_MODELS)]
_upload_executor = ThreadPoolExecutor(max_workers=1)  # so that only one upload is in memory
_encoder_executor = ThreadPoolExecutor(max_workers=1)


def resolve_model_path(name: str, expected_kind: str | None = None) -> Path:
    """Return the file of the saved model `name`, which must be of `expected_kind` if that is set.

    `name` is looked up, and never used as a path, so it cannot refer to any other file.
    """
    paths_by_name = list_saved_models()
    if name not in paths_by_name:
        listed_names = ", ".join(list(paths_by_name)[:_MAX_LISTED_MODELS])
        advice = f"Available models: {listed_names}." if listed_names else "Train one first."
        message = f"There is no model {name!r}. {advice}"
        raise ApiError(HTTPStatus.NOT_FOUND, message, field_name="model", code="model_not_found")
    path = paths_by_name[name]
    if expected_kind and (kind := read_model_kind(path)) != expected_kind:
        message = f"{name} is a {kind}, but this endpoint requires a {expected_kind}."
        raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name="model")
    return path


def stream_with_model[Item](
    request: Request, model_path: Path, function: Callable[[Any], Iterable[Item]]
) -> AsyncIterator[Item]:
    """Yield the items of `function(model)` as the model's thread produces them.

    Args:
        request: The work is cancelled if its client disconnects.
        model_path: The model to load.
        function: Takes the loaded model.
    """
    worker = _assign_worker(model_path)
    return _iterate_in_executor(
        worker.executor, request, lambda: function(worker.load_model(model_path))
    )


async def run_with_model[Result](
    request: Request, model_path: Path, function: Callable[[Any], Result]
) -> Result:
    """Like `stream_with_model`, for a `function` that returns a single result."""
    worker = _assign_worker(model_path)
    return await _call_in_executor(
        worker.executor, request, lambda: function(worker.load_model(model_path))
    )


async def run_on_upload_thread[Result](request: Request, function: Callable[[], Result]) -> Result:
    """Return `function()`, which loads an upload, unless the client of `request` disconnects."""
    return await _call_in_executor(_upload_executor, request, function)


async def run_on_encoder_thread[Result](request: Request, function: Callable[[], Result]) -> Result:
    """Like `run_on_upload_thread`, for a `function` that uses the zero-shot sentence encoder."""
    return await _call_in_executor(_encoder_executor, request, function)


def _assign_worker(model_path: Path) -> _ModelWorker:
    """Return the worker that has `model_path`, or else the least recently used one."""
    matching_workers = [worker for worker in _model_workers if worker.assigned_path == model_path]
    worker = matching_workers[0] if matching_workers else _model_workers[0]
    worker.assigned_path = model_path
    _model_workers.remove(worker)
    _model_workers.append(worker)
    return worker


async def _call_in_executor[Result](
    executor: ThreadPoolExecutor, request: Request, function: Callable[[], Result]
) -> Result:
    results = _iterate_in_executor(executor, request, lambda: [function()])
    (result,) = [item async for item in results]
    return result


async def _iterate_in_executor[Item](
    executor: ThreadPoolExecutor, request: Request, function: Callable[[], Iterable[Item]]
) -> AsyncIterator[Item]:
    loop = asyncio.get_running_loop()
    queue = asyncio.Queue[Item]()  # unbounded, so that a slow client never blocks the thread
    # Done when the client disconnects, or when this generator is closed.
    disconnect_task = asyncio.create_task(_wait_for_disconnect(request))

    def produce_items() -> None:
        with cancel_when(disconnect_task.done):
            raise_if_cancelled()
            for item in function():
                loop.call_soon_threadsafe(queue.put_nowait, item)

    def end_stream(future: asyncio.Future[None]) -> None:
        future.exception()  # marks it as retrieved, so asyncio does not log it after a disconnect
        queue.put_nowait(_END_OF_STREAM)

    producer = loop.run_in_executor(executor, produce_items)
    producer.add_done_callback(end_stream)
    try:
        while (item := await queue.get()) is not _END_OF_STREAM:
            yield item
        producer.result()  # raises the producer's exception, if any
    finally:
        disconnect_task.cancel()


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
