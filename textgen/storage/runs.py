"""Finding and reading saved models and training runs."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from textgen.data.report import format_list
from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.storage.checkpoint import Checkpoint, read_model_kind
from textgen.storage.schema import GENERATOR
from textgen.text.files import PathLike, convert_to_path, read_bytes

CHECKPOINTS_DIRECTORY = Path("checkpoints")

# The files of a run directory.
BEST_FILENAME = "best.safetensors"  # the model with the lowest validation loss
LAST_FILENAME = "last.safetensors"  # the latest model, with the state that resuming needs
HISTORY_FILENAME = "history.jsonl"  # one record for each evaluation
LOCK_FILENAME = ".lock"  # held by the process that is training
REPLACEMENT_DIRECTORY_NAME = "unfinished-replacement"
TENSORBOARD_DIRECTORY_NAME = "tensorboard"
CURVES_FILENAME = "curves.png"
CONFUSION_FILENAME = "confusion.png"
EMBEDDINGS_DIRECTORY_NAME = "embeddings"
VECTORS_FILENAME = "vectors.tsv"  # in EMBEDDINGS_DIRECTORY_NAME
METADATA_FILENAME = "metadata.tsv"  # in EMBEDDINGS_DIRECTORY_NAME
JOB_DIRECTORY_NAME = "web"  # the upload and the status of a run that the server started
JOB_REQUEST_FILENAME = "request.json"  # in JOB_DIRECTORY_NAME


class ModelNotFoundError(TextgenError):
    """No model has the requested name or path."""

    @classmethod
    def from_cause(cls, cause: str) -> ModelNotFoundError:
        """Create an error that states `cause`, and lists the newest models in `checkpoints/`."""
        if names := list_saved_models():
            return cls(f"{cause} The models in {CHECKPOINTS_DIRECTORY}/ are: {format_list(names)}.")
        return cls(f"{cause} There are no models in {CHECKPOINTS_DIRECTORY}/.")


def resolve_model(model: PathLike) -> Path:
    """Return the file or the run directory of `model`, a path or a name in `checkpoints/`.

    A path takes precedence, unless it is a directory that holds no run, such as the directory of
    texts after which the run is named.
    """
    path = convert_to_path(model)
    if path.is_file() or (path / BEST_FILENAME).is_file() or is_run_directory(path):
        return path
    if named_path := list_saved_models().get(os.fspath(model)):
        return named_path
    raise ModelNotFoundError.from_cause(f"There is no model at {path}, and none has that name.")


def read_model(model: PathLike | None, kind: str | None = None) -> tuple[Path, Checkpoint]:
    """Return the path and the contents of a model file.

    Args:
        model: As for `resolve_model`, or None for the newest. A run stands for its best model.
        kind: The expected kind of model, or None to accept any.
    """
    path = find_newest_model(kind) if model is None else resolve_model(model)
    if path.is_dir():
        path /= BEST_FILENAME
    if not path.is_file():
        raise ModelNotFoundError.from_cause(f"There is no model at {path}.")
    checkpoint = Checkpoint.read(path)
    if kind not in (None, checkpoint.kind):
        command = "generate" if checkpoint.kind == GENERATOR else "classify predict"
        raise TextgenError(
            f"{path} is a {checkpoint.kind}, but a {kind} is required. "
            f"Use it with: textgen {command}"
        )
    if "history" not in checkpoint.header and path.name in (BEST_FILENAME, LAST_FILENAME):
        with suppress(TextgenError):  # the model is usable without its history
            checkpoint.header["history"] = read_history(path.parent)
    return path, checkpoint


def read_history(run_directory: Path) -> list[dict[str, Any]]:
    """Return the record of each evaluation of the run in `run_directory`."""
    path = run_directory / HISTORY_FILENAME
    try:
        return [dict(json.loads(line)) for line in read_bytes(path).splitlines()]
    except ValueError, TypeError:
        raise TextgenError(f"{path} is corrupt: each line must be a JSON object.") from None


def find_newest_model(kind: str | None) -> Path:
    """Return the best model of the newest run of `kind` in `checkpoints/`. None means any kind."""
    for path in sort_newest_first(CHECKPOINTS_DIRECTORY.glob(f"*/{BEST_FILENAME}")):
        if kind in (None, read_model_kind(path)):
            return path
    raise TextgenError(
        Message(
            "There is no {kind} under {directory}/. Specify one with `model`, or train one with: "
            "textgen {command}",
            kind=kind or "model",
            directory=CHECKPOINTS_DIRECTORY,
            command="train FILE" if kind in (None, GENERATOR) else "classify train DATA",
        )
    )


def list_saved_models() -> dict[str, Path]:
    """Return the models in `checkpoints/` by name, newest first.

    A run's best model is named after the run directory, and a standalone model after its file.
    """
    candidates = [
        *CHECKPOINTS_DIRECTORY.glob(f"*/{BEST_FILENAME}"),
        *CHECKPOINTS_DIRECTORY.glob("*.safetensors"),
    ]
    path_by_name = {}
    for path in sort_newest_first(candidates):
        is_standalone = path.parent == CHECKPOINTS_DIRECTORY
        name = path.name if is_standalone else path.parent.name
        path_by_name[name] = path
    return path_by_name


def is_run_directory(directory: Path) -> bool:
    """Whether training created `directory`, as opposed to a model being copied into it."""
    return (directory / HISTORY_FILENAME).is_file()


def measure_size(path: Path) -> int:
    """Return the bytes in the file or the directory tree at `path`, without following links."""
    with suppress(OSError):  # a run that is training deletes its temporary files
        if is_real_directory(path):
            return sum(map(measure_size, path.iterdir()))
        return path.lstat().st_size
    return 0


def is_link(path: Path) -> bool:
    """Whether `path` is a symbolic link or, on Windows, a junction."""
    return path.is_symlink() or path.is_junction()


def is_real_directory(path: Path) -> bool:
    """Whether `path` is a directory, and not a link to one."""
    return path.is_dir() and not is_link(path)


def sort_newest_first(paths: Iterable[Path]) -> list[Path]:
    """Return those of `paths` that are files, in descending order of modification time."""
    time_by_path = {}
    for path in filter(os.path.isfile, paths):
        with suppress(FileNotFoundError):  # another process has just removed it
            time_by_path[path] = path.stat().st_mtime
    return sorted(time_by_path, key=time_by_path.__getitem__, reverse=True)
