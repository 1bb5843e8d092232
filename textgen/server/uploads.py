"""Writing uploaded files to disk, where the library loads them like any other input."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from starlette.datastructures import UploadFile

from textgen.errors import ParameterError, TextgenError
from textgen.server.messages import render_upload_message

_OWNER_ONLY_FILE_MODE = 0o600


def sanitize_filename(name: str) -> str:
    """Make `name` a single path component that is valid on every platform. It may become empty."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).rstrip(". ")


def save_uploads(files: Sequence[UploadFile], directory: Path) -> Path:
    """Write `files` to their relative paths in `directory`, and return the path to load."""
    for file in files:
        components = [sanitize_filename(name) for name in (file.filename or "").split("/")]
        if not all(components):
            raise TextgenError(f"{file.filename!r} is not a valid file name.")
        path = directory.joinpath(*components)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(
                path, "xb", opener=partial(os.open, mode=_OWNER_ONLY_FILE_MODE)
            ) as output_file:
                shutil.copyfileobj(file.file, output_file)
        except FileExistsError:
            raise TextgenError(f"Two files are named {file.filename}. Rename one.") from None
        except OSError as error:
            raise TextgenError(f"Cannot save {file.filename}: {error.strerror}.") from None
    return get_source_path(directory)


def get_source_path(upload_directory: Path) -> Path:
    """Return the only entry of `upload_directory`, or the directory itself if it has several."""
    entries = list(upload_directory.iterdir())
    return entries[0] if len(entries) == 1 else upload_directory


@contextmanager
def temporary_upload_directory() -> Iterator[Path]:
    """Yield a temporary directory, and remove its path from any `TextgenError` in the block."""
    with tempfile.TemporaryDirectory(prefix="textgen-") as directory_name:
        directory = Path(directory_name)
        try:
            yield directory
        except TextgenError as error:
            message = render_upload_message(error.message, directory)
            if isinstance(error, ParameterError):
                raise ParameterError(message, error.parameter, error.value) from None
            raise TextgenError(message) from None
