"""Selecting the model for a command that was not necessarily given one."""

import os
from collections.abc import Sequence
from pathlib import Path

from textgen.cli.output import write_note
from textgen.errors import TextgenError
from textgen.storage.checkpoint import is_model_file
from textgen.storage.runs import BEST_FILENAME, find_newest_model, list_saved_models
from textgen.text.files import PathLike


def select_model(
    model: str | None, kind: str | None = None, inputs: Sequence[str] = ()
) -> PathLike:
    """Return `model` or, if it is None, the newest model, which is then named on stderr.

    Args:
        model: The value of `--model`.
        kind: The kind of model that the command needs, or None for any.
        inputs: The command's prompt, texts or files. Without `model`, the user may have meant one
            of them to select the model: a model's path is an error, and a name gets a note.
    """
    if model is not None:
        return model
    if model_path := next(filter(_is_model_path, inputs), None):
        raise TextgenError(
            f"{model_path} is a model, but it was passed as the input. {_format_advice(model_path)}"
        )
    path = find_newest_model(kind)
    name = path.parent.name
    write_note(f"Using the newest {kind or 'model'}: {name}")
    other_names = list_saved_models().keys() - {name}
    for text in inputs:
        if text in other_names and not os.path.exists(text):
            write_note(
                f"{text!r} is read as text, but it also names a model. {_format_advice(text)}"
            )
    return path


def merge_model_arguments(argument: str | None, flag_value: str | None) -> str | None:
    """Return the model of a command that accepts it both as an argument and as `--model`."""
    if argument is not None and flag_value is not None:
        raise TextgenError("MODEL and --model cannot be combined. Omit one of them.")
    return flag_value if argument is None else argument


def _format_advice(model: str) -> str:
    from textgen.cli.shell import quote_argument

    return f"To use that model, pass --model {quote_argument(model)}"


def _is_model_path(text: str) -> bool:
    if not text:  # `Path("")` is the working directory
        return False
    return is_model_file(Path(text)) or Path(text, BEST_FILENAME).is_file()
