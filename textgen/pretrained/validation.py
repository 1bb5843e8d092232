"""Rejecting model configurations that textgen does not implement."""

from collections.abc import Mapping
from typing import Any

DISABLED = (None, False)  # the supported values of a feature that is not implemented


def validate_config(config: Mapping[str, Any], **supported_values: tuple[Any, ...]) -> None:
    """Raise `ValueError` unless each key's value in `config` is one of its `supported_values`.

    An absent key has the value None.
    """
    for key, values in supported_values.items():
        if config.get(key) not in values:
            raise ValueError(f"{key}={config.get(key)!r} is not supported")
