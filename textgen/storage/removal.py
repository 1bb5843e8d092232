"""Deleting a model from `checkpoints/`, without touching a file that textgen did not write."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from textgen.errors import TextgenError
from textgen.storage import runs
from textgen.storage.checkpoint import ForeignCheckpointError, is_model_file, read_model_kind
from textgen.storage.files import retry_while_file_is_open
from textgen.storage.run_directory import RUN_FILENAMES

_MODEL_FILENAMES = (runs.BEST_FILENAME, runs.LAST_FILENAME)
# Everything that textgen writes in a run directory, apart from a job's directory and the lock.
_RUN_FILE_PATTERNS = (
    *RUN_FILENAMES,
    *(f"{runs.REPLACEMENT_DIRECTORY_NAME}/{filename}" for filename in RUN_FILENAMES),
    f"{runs.TENSORBOARD_DIRECTORY_NAME}/events.out.tfevents.*",
    f"{runs.EMBEDDINGS_DIRECTORY_NAME}/{runs.VECTORS_FILENAME}",
    f"{runs.EMBEDDINGS_DIRECTORY_NAME}/{runs.METADATA_FILENAME}",
    runs.CURVES_FILENAME,
    runs.CONFUSION_FILENAME,
)
_STAGING_DIRECTORY_PATTERN = ".textgen-*"  # a process that is killed during a save leaves one


class RunInProgressError(TextgenError):
    """A process is training the run."""


@dataclass(frozen=True, kw_only=True)
class Removal:
    """What removing a model deletes.

    Attributes:
        path: The run directory, the model file, or a link to either.
        deleted_paths: The files, links and whole directories that are deleted.
        kept_paths: The other files in the run directory. If there are any, it is kept too.
        size: The bytes in `deleted_paths`.
    """

    path: Path
    deleted_paths: list[Path]
    kept_paths: list[Path]
    size: int


def plan_removal(name: str) -> Removal:
    """Return what `remove_model(name)` would delete, or raise the error that it would raise."""
    with _report_os_errors(name):
        path = _find_entry(name)
        if runs.is_real_directory(path):
            deleted_paths = _list_owned_paths(path)
            kept_paths = _list_other_paths(path, {*deleted_paths, path / runs.LOCK_FILENAME})
        else:  # a link is deleted, and its target is not
            is_model = name in runs.list_saved_models() and (path.is_dir() or is_model_file(path))
            deleted_paths = [path] if is_model else []
            kept_paths = []
        _validate_not_training(path)
    if not deleted_paths:
        raise TextgenError(f"{path} is not recognizable as a textgen model, so it is not removed.")
    size = sum(map(runs.measure_size, deleted_paths))
    return Removal(path=path, deleted_paths=deleted_paths, kept_paths=kept_paths, size=size)


def remove_model(name: str) -> Removal:
    """Delete the files that textgen wrote for a model, or for a run that has saved none.

    Args:
        name: A run directory or a model file in `checkpoints/`. It is never used as a path.

    Raises:
        ModelNotFoundError: If `checkpoints/` has no such entry.
        RunInProgressError: If the run is training.
    """
    removal = plan_removal(name)
    with _report_os_errors(name):
        if runs.is_real_directory(removal.path):
            _delete_run(removal.path, removal.deleted_paths)
        else:
            _delete_path(removal.path)
    return removal


def _find_entry(name: str) -> Path:
    for path in runs.CHECKPOINTS_DIRECTORY.glob("*"):
        if path.name == name:
            return path
    raise runs.ModelNotFoundError.from_cause(f"There is no model named {name!r}.")


def _list_owned_paths(directory: Path) -> list[Path]:
    """Return what textgen wrote in `directory`. No path leads through a link."""
    model_paths = [directory / name for name in _MODEL_FILENAMES if (directory / name).is_file()]
    is_run = (
        runs.is_run_directory(directory) and model_paths and not any(map(_is_foreign, model_paths))
    )
    job_directory = directory / runs.JOB_DIRECTORY_NAME
    is_job = (job_directory / runs.JOB_REQUEST_FILENAME).is_file()
    if not (is_run or is_job):  # a model may have been copied into the user's own directory
        return list(filter(is_model_file, model_paths))
    owned_paths = [
        path
        for pattern in _RUN_FILE_PATTERNS
        for path in sorted(directory.glob(pattern))
        if not runs.is_link(path.parent) and not runs.is_real_directory(path)
    ]
    owned_paths += filter(runs.is_real_directory, directory.glob(_STAGING_DIRECTORY_PATTERN))
    subdirectories = {(directory / pattern).parent for pattern in _RUN_FILE_PATTERNS} - {directory}
    owned_paths += filter(_is_empty_directory, sorted(subdirectories))
    if is_job:
        owned_paths.append(job_directory)
    return owned_paths


def _list_other_paths(directory: Path, owned_paths: set[Path]) -> list[Path]:
    """Return the entries of `directory` that are not in `owned_paths` and contain none of them."""
    owned_parents = {path.parent for path in owned_paths}
    other_paths = []
    for path in sorted(directory.iterdir()):
        if path in owned_parents:
            other_paths += _list_other_paths(path, owned_paths)
        elif path not in owned_paths:
            other_paths.append(path)
    return other_paths


def _is_empty_directory(path: Path) -> bool:
    return runs.is_real_directory(path) and not os.listdir(path)


def _is_foreign(model_path: Path) -> bool:
    try:
        read_model_kind(model_path)
    except TextgenError as error:
        return isinstance(error, ForeignCheckpointError)
    return False


def _validate_not_training(directory: Path) -> None:
    # A job holds its own lock during start-up too, before training locks the run directory.
    for lock_directory in (directory, directory / runs.JOB_DIRECTORY_NAME):
        lock_path = lock_directory / runs.LOCK_FILENAME
        if lock_path.is_file():
            with _acquire_lock(lock_path, directory.name):
                pass


@contextmanager
def _acquire_lock(lock_path: Path, name: str) -> Iterator[None]:
    import filelock

    try:
        with filelock.FileLock(lock_path, blocking=False):
            yield
    except filelock.Timeout:
        raise RunInProgressError(f"{name} is training. Stop it before removing it.") from None


def _delete_run(directory: Path, owned_paths: list[Path]) -> None:
    lock_path = directory / runs.LOCK_FILENAME
    with _acquire_lock(lock_path, directory.name):
        # Delete the run's own files last, so that it can be removed again after a failure.
        for path in sorted(owned_paths, key=lambda path: path.name in RUN_FILENAMES):
            _delete_path(path)
    lock_path.unlink(missing_ok=True)
    parents = {directory, *(path.parent for path in owned_paths)}
    for parent in sorted(parents, reverse=True):  # subdirectories first
        with suppress(OSError):  # it contains the user's files
            parent.rmdir()


def _delete_path(path: Path) -> None:
    if runs.is_real_directory(path):
        shutil.rmtree(path)  # it deletes the links in the tree, and does not follow them
    else:
        retry_while_file_is_open(os.unlink, path)


@contextmanager
def _report_os_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TextgenError(f"Cannot remove {name}: {error.strerror}.") from None
