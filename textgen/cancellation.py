"""Cooperative cancellation of long-running work, such as when an HTTP client disconnects."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


class Cancelled(Exception):
    """The work was cancelled. It is not a `TextgenError`, which a search catches to retry."""


@contextmanager
def cancel_when(is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Make `raise_if_cancelled` raise, in this block and context, once `is_cancelled()` is true."""
    token = _is_cancelled.set(is_cancelled)
    try:
        yield
    finally:
        _is_cancelled.reset(token)


def raise_if_cancelled() -> None:
    """Raise `Cancelled` if requested. Call it between steps, where caches are consistent."""
    if _is_cancelled.get()():
        raise Cancelled
