"""Faster imports of Keras and numba, for a process that runs only textgen.

Both libraries import optional packages, if installed, for features that textgen does not use.
Blocking those packages, and pausing garbage collection, shortens every training command. These are
the CPU time and the peak memory of the import, as the best of three runs on an AMD EPYC:

    Import    Also installed                        Normal            Fast
    Keras     matplotlib (the default install)      2.3 s, 662 MB     1.9 s, 635 MB
    Keras     JAX, pandas, SciPy, scikit-learn      3.9 s, 827 MB     2.0 s, 645 MB
    numba     SciPy                                 0.58 s            0.34 s
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_is_enabled = False


def enable_fast_imports() -> None:
    """Make `block_optional_imports` take effect.

    Only an entry point may call this. The library that is imported concludes that the blocked
    packages are not installed, which would break other code that uses it in the same process.
    """
    global _is_enabled
    _is_enabled = True


@contextmanager
def block_optional_imports(*module_names: str) -> Iterator[None]:
    """Within the block, make imports of `module_names` fail and pause garbage collection.

    It does nothing unless `enable_fast_imports` has been called.
    """
    if not _is_enabled:
        yield
        return
    blocked_names = [name for name in module_names if name not in sys.modules]
    for name in blocked_names:
        sys.modules[name] = None  # type: ignore[assignment]  # makes `import` raise ImportError
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # later collections skip the objects that the import created
        gc.enable()
        for name in blocked_names:
            del sys.modules[name]
