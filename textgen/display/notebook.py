"""Showing training progress by default in a notebook, where a silent cell looks like a hang."""

import sys
from collections.abc import Callable
from functools import wraps


def is_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    if "IPython" not in sys.modules:
        return False
    from rich.console import Console

    return Console().is_jupyter


def show_progress_in_notebooks[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Decorate `function` so that, in a notebook, its `on_event` defaults to a progress display."""

    @wraps(function)
    def call_with_progress(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if "on_event" in kwargs or not is_notebook():
            return function(*args, **kwargs)
        from textgen.display.html import display_progress_as_html

        with display_progress_as_html() as callback:
            kwargs["on_event"] = callback
            return function(*args, **kwargs)

    return call_with_progress
