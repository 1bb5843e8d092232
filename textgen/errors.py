"""The exceptions that textgen raises deliberately. Each message gives the cause and the fix."""

import importlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from textgen.messages import Message


class TextgenError(Exception):
    """An error that the user can correct, such as invalid input or a full disk.

    Args:
        message: The cause and the fix. Use a `Message` if it refers to a parameter.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class ParameterError(TextgenError):
    """An argument is invalid, alone or in combination with another.

    Args:
        message: The cause and the fix.
        parameter: The Python name of the offending parameter.
        value: The argument that was passed for it.
    """

    def __init__(self, message: str, parameter: str, value: Any) -> None:
        super().__init__(message)
        self.parameter = parameter
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.parameter, self.value)


class Interrupted(KeyboardInterrupt):
    """A signal stopped training. The run was saved first and can be resumed.

    Args:
        run_directory: Where the run is saved.
        signal_number: The signal that was received.
    """

    def __init__(self, run_directory: Path, signal_number: int) -> None:
        super().__init__(f"Training was interrupted. The run is saved in {run_directory}.")
        self.run_directory = run_directory
        self.signal_number = signal_number


def validate_range(parameter: str, value: float | None, minimum: float, maximum: float) -> None:
    """Raise `ParameterError` unless `value` is None or within `[minimum, maximum]`. NaN fails."""
    if value is not None and not minimum <= value <= maximum:
        message = Message(
            "`{parameter}` must be between {minimum:,} and {maximum:,}, not {value}.",
            parameter=parameter,
            minimum=minimum,
            maximum=maximum,
            value=value,
        )
        raise ParameterError(message, parameter, value)


def validate_choice(parameter: str, value: str | None, choices: Collection[str]) -> None:
    """Raise `ParameterError` unless `value` is None or one of `choices`."""
    if value is not None and value not in choices:
        message = Message(
            "`{parameter}` must be one of {choices}, not {value!r}.",
            parameter=parameter,
            choices=", ".join(choices),
            value=value,
        )
        raise ParameterError(message, parameter, value)


def import_extra(module_name: str, extra_name: str) -> Any:
    """Import `module_name`, or raise an error that says to install the extra `extra_name`."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise TextgenError(
            f"This feature needs textgen's optional {extra_name} extra ({error}). "
            f'In the textgen directory, run: pip install ".[{extra_name}]"'
        ) from None
