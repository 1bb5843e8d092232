"""A `numba.njit` that imports numba on its first call, or runs a small input in the interpreter."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any

import numpy as np

from textgen.training.fast_imports import block_optional_imports

_compile_lock = Lock()
_is_compilation_deferred = ContextVar("is_compilation_deferred", default=False)


@contextmanager
def defer_compilation(is_deferred: bool) -> Iterator[None]:
    """If `is_deferred`, interpret the kernels that are not compiled yet. Results are identical."""
    with _is_compilation_deferred.set(is_deferred):
        yield


class Kernel:
    """Decorator that compiles a function on its first call. The kernel releases the GIL.

    Importing numba and loading the kernels from its disk cache takes about 0.35 s. The first run
    after installation also compiles them, which takes a few seconds.

    Args:
        function: A function of arrays and scalars. It cannot call another kernel.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled_function: Callable[..., Any] | None = None

    @property
    def is_interpreted(self) -> bool:
        """Whether a call in the current context would run in the interpreter."""
        return self._compiled_function is None and _is_compilation_deferred.get()

    def __call__(self, *arguments: Any) -> Any:
        if self.is_interpreted:
            with np.errstate(over="ignore"):  # hashes wrap around, as they do when compiled
                return self._function(*arguments)
        if self._compiled_function is None:
            with _compile_lock:
                if self._compiled_function is None:
                    self._compiled_function = self._compile(arguments)
        return self._compiled_function(*arguments)

    def _compile(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        # numba imports scipy.linalg only to test whether it is installed. No kernel uses it.
        with block_optional_imports("scipy.linalg"):
            import numba

            options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
            try:
                dispatcher = numba.njit(cache=True, **options)(self._function)
            except RuntimeError:  # numba found no writable cache directory
                dispatcher = numba.njit(**options)(self._function)
            dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return dispatcher
