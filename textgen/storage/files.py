"""Writing to a path at which a file may already exist."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from textgen.errors import TextgenError
from textgen.messages import Message

_DEFAULT_TIMEOUT_SECONDS = 30.0
_RETRY_INTERVAL_SECONDS = 0.05


def validate_output_paths(*paths: Path, overwrite: bool) -> None:
    """Raise `TextgenError` if one of `paths` exists, unless `overwrite` is set."""
    if overwrite:
        return
    for path in paths:
        if os.path.lexists(path):
            raise TextgenError(
                Message(
                    "{path} already exists. Replace it with `overwrite=True`, or change `out`.",
                    path=path,
                )
            )


def write_atomically(
    path: Path,
    write_file: Callable[[Path], object],
    timeout_seconds: float = _DEFAULT_TIMEOUT_SECONDS,
) -> None:
    """Create or replace a file so that no reader sees it partly written.

    Args:
        path: The file to create or replace. An existing file keeps its permissions.
        write_file: Writes the contents to the temporary path that it is passed.
        timeout_seconds: As for `retry_while_file_is_open`.
    """
    with tempfile.TemporaryDirectory(prefix=".textgen-", dir=path.parent) as staging_directory:
        staged_file = Path(staging_directory, "partial")
        write_file(staged_file)
        default_mode_file = Path(staging_directory, "empty")  # has the permissions of a new file
        default_mode_file.touch()
        shutil.copymode(path if path.exists() else default_mode_file, staged_file)
        retry_while_file_is_open(os.replace, staged_file, path, timeout_seconds=timeout_seconds)


def retry_while_file_is_open(
    operation: Callable[..., object],
    *paths: Path,
    timeout_seconds: float = _DEFAULT_TIMEOUT_SECONDS,
) -> None:
    """Replace or delete a file. On Windows that fails while it is open, so retry there.

    Args:
        operation: A function such as `os.replace` or `os.unlink`.
        *paths: The arguments of `operation`.
        timeout_seconds: How long to retry before the `PermissionError` is raised.
    """
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            operation(*paths)
            return
        except PermissionError:
            if sys.platform != "win32" or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_INTERVAL_SECONDS)
