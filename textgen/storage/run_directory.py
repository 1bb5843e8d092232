"""Choosing, locking and writing a run directory, so that no failure loses a saved model."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message
from textgen.storage.checkpoint import Checkpoint, read_model_kind
from textgen.storage.files import retry_while_file_is_open, write_atomically
from textgen.storage.runs import (
    BEST_FILENAME,
    CHECKPOINTS_DIRECTORY,
    HISTORY_FILENAME,
    LAST_FILENAME,
    LOCK_FILENAME,
    REPLACEMENT_DIRECTORY_NAME,
    sort_newest_first,
)
from textgen.storage.schema.training import CARRY_PREFIX, OPTIMIZER_PREFIX, TRAINING_KEY
from textgen.text.files import PathLike

_STAGING_DIRECTORY_NAME = ".textgen-partial"
# In the order in which they are renamed. With `LAST_FILENAME` at the end, a run that is killed
# between two renames repeats a few steps when it resumes, and loses nothing.
RUN_FILENAMES = (BEST_FILENAME, HISTORY_FILENAME, LAST_FILENAME)


class RunDirectory:
    """Saves the files of one training run. Get an instance from `lock_run_directory`.

    A run that replaces another saves to a subdirectory until `finish` is called, so the previous
    model stays usable during training.

    Args:
        path: The run directory.
        resume: Whether the run continues the one that is saved there.
        overwrite: Whether the run replaces the one that is saved there.
        is_writable: False makes saving a no-op, for the workers of a cluster other than the chief.

    Attributes:
        source_description: If it is set, it is saved in each model's report.
    """

    def __init__(
        self, path: Path, resume: bool = False, overwrite: bool = False, is_writable: bool = True
    ) -> None:
        self.path = path
        self.source_description: str | None = None
        starts_replacement = overwrite and _has_run_files(path)
        resumes_replacement = resume and os.path.isfile(
            path / REPLACEMENT_DIRECTORY_NAME / LAST_FILENAME
        )
        self.is_replacing = starts_replacement or resumes_replacement
        self._is_writable = is_writable
        # Until its first save, an overwriting run may find the files of an abandoned replacement.
        self._owns_saved_files = not overwrite

    @property
    def save_path(self) -> Path:
        """The directory that `save` writes to."""
        return self.path / REPLACEMENT_DIRECTORY_NAME if self.is_replacing else self.path

    def save(
        self,
        history: Sequence[dict[str, Any]],
        best: Checkpoint | None = None,
        last: Checkpoint | None = None,
    ) -> None:
        """Write all files to a staging directory, and only then rename them to their targets.

        Args:
            history: The record of each evaluation so far.
            best: The new best model, or None to keep the saved one.
            last: The checkpoint to resume from. None means that the run is finished.
        """
        if not self._is_writable:
            return
        best = best and self._add_source(best)
        last = last and self._add_source(last)
        staging_directory = self.path / _STAGING_DIRECTORY_NAME
        try:
            with self._report_write_errors():
                _write_run_files(staging_directory, history, best, last)
                _move_run_files(staging_directory, self.save_path, self._owns_saved_files)
                self._owns_saved_files = True
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
        if last is None:
            self.finish()

    def finish(self) -> None:
        """Replace the previous run, if any. If this is interrupted, resuming completes it."""
        if self.is_replacing and self._is_writable:
            with self._report_write_errors():
                _move_run_files(self.save_path, self.path, is_same_run=False)
            with suppress(OSError):  # the user may have put other files there
                self.save_path.rmdir()
        self.is_replacing = False
        if self._is_writable:
            with self._report_write_errors():
                self._restore_missing_best_model()

    def _add_source(self, checkpoint: Checkpoint) -> Checkpoint:
        if self.source_description is None:
            return checkpoint
        report = checkpoint.header["report"] | {"source": self.source_description}
        return replace(checkpoint, header=checkpoint.header | {"report": report})

    @contextmanager
    def _report_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = Message(
                "Cannot save to {path}: {cause}. {advice}",
                path=self.path,
                cause=error.strerror,
                advice=self._describe_recovery(),
            )
            raise TextgenError(message) from None

    def _describe_recovery(self) -> str:
        """Return what a failed save left behind, and how to continue."""
        remedy = "Free some disk space or fix the permissions"
        if self._owns_saved_files and os.path.isfile(self.save_path / LAST_FILENAME):
            return Message(
                "The last checkpoint is intact. {remedy}, then continue with `resume=True`.",
                remedy=remedy,
            )
        if self.is_replacing:
            return f"The previous model is intact. {remedy}, then train again."
        return f"Nothing was saved. {remedy}, then train again."

    def _restore_missing_best_model(self) -> None:
        """Save the last model as the best if the best one is missing and was not improved on."""
        if (self.path / BEST_FILENAME).exists() or not (self.path / LAST_FILENAME).exists():
            return
        last = Checkpoint.read(self.path / LAST_FILENAME)
        header = {key: value for key, value in last.header.items() if key != TRAINING_KEY}
        tensors = {
            name: array
            for name, array in last.tensors.items()
            if not name.startswith((OPTIMIZER_PREFIX, CARRY_PREFIX))
        }
        write_atomically(self.path / BEST_FILENAME, Checkpoint(last.kind, header, tensors).write)


def resolve_output_directory(
    out: PathLike | None, source: PathLike, kind: str, resume: bool, overwrite: bool
) -> Path | None:
    """Return the directory that a run's options select, or None if a new one is to be created.

    Args:
        out: The directory that the user specified, if any.
        source: The training data, after which a run directory is named by default.
        kind: The kind of model to train.
        resume: Whether to continue an existing run.
        overwrite: Whether to replace an existing run.
    """
    if resume and overwrite:
        message = Message("`resume=True` and `overwrite=True` are mutually exclusive. Choose one.")
        raise ParameterError(message, "overwrite", overwrite)
    if resume:
        return _find_resumable_run(out, source, kind)
    if overwrite:
        path = CHECKPOINTS_DIRECTORY / _get_run_name(source) if out is None else Path(out)
        _validate_overwritten_kind(path, kind)
        return path
    return None if out is None else Path(out)


@contextmanager
def lock_run_directory(
    out: PathLike | None, source: PathLike, resume: bool = False, overwrite: bool = False
) -> Iterator[RunDirectory]:
    """Lock a run directory, creating it if necessary. A new one that gets no model is removed.

    Args:
        out: The directory, or None for a new one under `checkpoints/`.
        source: The training data, after which a new directory is named.
        resume: Whether to continue the run in the directory.
        overwrite: Whether to replace the run in the directory.
    """
    import filelock

    path = CHECKPOINTS_DIRECTORY if out is None else Path(out)
    try:
        is_new = out is None or not path.exists()
        path.mkdir(parents=True, exist_ok=True)
        if out is None:
            path = create_run_directory(_get_run_name(source))
        lock = filelock.FileLock(path / LOCK_FILENAME, blocking=False)
        lock.acquire()
        staging_directory = path / _STAGING_DIRECTORY_NAME
        shutil.rmtree(staging_directory, ignore_errors=True)  # a killed run may have left one
        staging_directory.mkdir()  # fails now, before any training, if `path` is not writable
        staging_directory.rmdir()
    except filelock.Timeout:
        message = Message("Another run is writing to {path}. Change `out`.", path=path)
        raise TextgenError(message) from None
    except OSError as error:
        message = Message(
            "Cannot write to {path}: {cause}. Change `out`.", path=path, cause=error.strerror
        )
        raise TextgenError(message) from None
    try:
        if not (resume or overwrite) and _has_run_files(path):
            raise TextgenError(
                Message(
                    "{path} already contains a run. Continue it with `resume=True`, replace it "
                    "with `overwrite=True`, or change `out`.",
                    path=path,
                )
            )
        yield RunDirectory(path, resume, overwrite)
    finally:
        lock.release()
        if is_new and not (path / BEST_FILENAME).exists():
            with suppress(OSError):
                (path / LOCK_FILENAME).unlink(missing_ok=True)
                path.rmdir()


def create_run_directory(run_name: str) -> Path:
    """Create the first unused of `checkpoints/<run_name>`, `<run_name>-2` and so on."""
    suffixes = count(2)
    path = CHECKPOINTS_DIRECTORY / run_name
    while True:
        try:
            path.mkdir()
            return path
        except FileExistsError:
            path = CHECKPOINTS_DIRECTORY / f"{run_name}-{next(suffixes)}"


def _get_run_name(source: PathLike) -> str:
    """Return the last component of `source`, without leading dots or any file extension."""
    filename = Path(os.path.abspath(source)).name
    return filename.lstrip(".").split(".")[0] or "model"


def _find_resumable_run(out: PathLike | None, source: PathLike, kind: str) -> Path:
    """Return `out`, or else the newest run of `kind` that is named after `source`."""
    run_name = _get_run_name(source)
    if out is None:
        name_pattern = re.compile(re.escape(run_name) + r"(-\d+)?")
        candidates = [
            path for path in CHECKPOINTS_DIRECTORY.glob("*") if name_pattern.fullmatch(path.name)
        ]
    else:
        candidates = [Path(out)]
    directory_by_checkpoint = {
        RunDirectory(path, resume=True).save_path / LAST_FILENAME: path for path in candidates
    }
    for checkpoint_path in sort_newest_first(directory_by_checkpoint):
        if read_model_kind(checkpoint_path) == kind:
            return directory_by_checkpoint[checkpoint_path]
    raise TextgenError(
        Message(
            "There is no {kind} run to resume in {path}. Specify its directory with `out`, or "
            "omit `resume` to start a new run.",
            kind=kind,
            path=out or CHECKPOINTS_DIRECTORY / run_name,
        )
    )


def _validate_overwritten_kind(directory: Path, kind: str) -> None:
    for filename in (BEST_FILENAME, LAST_FILENAME):
        try:
            saved_kind = read_model_kind(directory / filename)
        except TextgenError:  # a missing or corrupt model may be replaced
            continue
        if saved_kind != kind:
            raise TextgenError(
                Message(
                    "{directory} contains a {saved_kind}, and `overwrite=True` does not replace it "
                    "with a {kind}. Change `out`.",
                    directory=directory,
                    saved_kind=saved_kind,
                    kind=kind,
                )
            )


def _list_run_files(directory: Path) -> list[Path]:
    return [directory / name for name in RUN_FILENAMES if os.path.exists(directory / name)]


def _has_run_files(run_directory: Path) -> bool:
    replacement_directory = run_directory / REPLACEMENT_DIRECTORY_NAME
    return bool(_list_run_files(run_directory) or _list_run_files(replacement_directory))


def _write_run_files(
    directory: Path,
    history: Sequence[dict[str, Any]],
    best: Checkpoint | None,
    last: Checkpoint | None,
) -> None:
    directory.mkdir(exist_ok=True)
    history_path = directory / HISTORY_FILENAME
    history_path.write_text("".join(json.dumps(record) + "\n" for record in history))
    for filename, checkpoint in ((BEST_FILENAME, best), (LAST_FILENAME, last)):
        if checkpoint is not None:
            checkpoint.write(directory / filename)
            with suppress(OSError):  # safetensors creates files that only their owner can read
                shutil.copymode(history_path, directory / filename)
    for path in _list_run_files(directory):
        with open(path, "r+b") as file:
            os.fsync(file.fileno())


def _move_run_files(source_directory: Path, target_directory: Path, is_same_run: bool) -> None:
    target_directory.mkdir(exist_ok=True)
    previous_checkpoint = target_directory / LAST_FILENAME
    if not is_same_run and previous_checkpoint.exists():
        # Delete it first, so that one run is never resumed beside another run's best model.
        retry_while_file_is_open(os.unlink, previous_checkpoint)
    for path in _list_run_files(source_directory):
        retry_while_file_is_open(os.replace, path, target_directory / path.name)
    _sync_directory(target_directory)


def _sync_directory(directory: Path) -> None:
    """Make renames in `directory` durable. Windows and some network drives do not support it."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
