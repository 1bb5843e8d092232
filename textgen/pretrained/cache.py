"""The on-disk cache of ONNX conversions, results computed from files, and absent Hub files."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from textgen.errors import TextgenError, import_extra
from textgen.pretrained.runtime.session import is_cuda_available
from textgen.storage.files import write_atomically

# Increment the version if the converted graphs, their input names or their file names change.
_CONVERSIONS_DIRECTORY_NAME = "bases-2"
_CHECKSUM_NAME = "checksum"  # in a conversion directory: the hash of its other files


def get_cache_directory() -> Path:
    """Return $TEXTGEN_CACHE, or else textgen's directory in the platform's user cache."""
    if directory := os.environ.get("TEXTGEN_CACHE"):
        return Path(directory)
    return Path(import_extra("platformdirs", "base").user_cache_dir("textgen"))


def get_conversion_directory(sha256: str) -> Path:
    """Return the directory for the model with hash `sha256`. It exists only when complete."""
    device_suffix = "-cuda" if is_cuda_available("base") else ""  # its kernels differ
    return get_cache_directory() / _CONVERSIONS_DIRECTORY_NAME / f"{sha256}{device_suffix}"


def get_absence_marker(repository_id: str, commit_hash: str, filename: str) -> Path:
    """Return a path that exists if `repository_id` is known to lack `filename` at `commit_hash`."""
    return get_cache_directory() / "absent" / _hash_key((repository_id, commit_hash, filename))


def has_intact_conversion(sha256: str) -> bool:
    """Return whether the model with hash `sha256` has a conversion that matches its checksum."""
    directory = get_conversion_directory(sha256)
    try:
        return (directory / _CHECKSUM_NAME).read_bytes() == _hash_conversion(directory).encode()
    except OSError:
        return False


def create_conversion(sha256: str, convert: Callable[[Path], None]) -> None:
    """Create the conversion directory, or replace a corrupt one, unless another process does so.

    Args:
        sha256: The hash of the model's source files.
        convert: Writes the converted model to the empty directory that it is passed.
    """
    from filelock import FileLock  # slow to import

    directory = get_conversion_directory(sha256)
    staging_directory = directory.with_suffix(".partial")
    with _translate_os_errors(), FileLock(directory.with_suffix(".lock")):
        if has_intact_conversion(sha256):  # created while this process waited for the lock
            return
        shutil.rmtree(staging_directory, ignore_errors=True)  # left by a killed process
        if directory.exists():  # renamed first, so that it is never seen without its checksum
            shutil.rmtree(directory.rename(staging_directory))
        staging_directory.mkdir()
        try:
            convert(staging_directory)
            (staging_directory / _CHECKSUM_NAME).write_text(_hash_conversion(staging_directory))
            staging_directory.rename(directory)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)


def get_cached_result(
    category: str, paths: Sequence[Path], compute: Callable[[], str], key: object = None
) -> str:
    """Return `compute()`, which is cached on disk until a file's size or timestamps change.

    Args:
        category: The name of the cache's directory for this kind of result.
        paths: The files that the result depends on.
        compute: Computes the result.
        key: Anything else that it depends on. It must have a stable `repr`.
    """
    signatures = [_get_file_signature(path) for path in paths]
    cache_path = get_cache_directory() / category / _hash_key((signatures, key))
    with suppress(OSError, UnicodeError):
        return cache_path.read_text()
    result = compute()
    with suppress(OSError):  # a read-only cache is still usable
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cache_path, lambda staged_path: staged_path.write_text(result))
    return result


def hash_files(paths: Sequence[Path]) -> str:
    """Return the SHA-256 of the concatenated SHA-256 digests of `paths`. The result is cached."""

    def compute_hash() -> str:
        combined_hash = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                combined_hash.update(hashlib.file_digest(file, "sha256").digest())
        return combined_hash.hexdigest()

    return get_cached_result("hashes", paths, compute_hash)


def _hash_conversion(directory: Path) -> str:
    # Hidden files belong to file managers and to `write_atomically`.
    paths = [path for path in directory.iterdir() if not path.name.startswith(".")]
    return hash_files(sorted(path for path in paths if path.name != _CHECKSUM_NAME))


def _get_file_signature(path: Path) -> tuple[Path, int, int, int]:
    stat = path.stat()
    return path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _hash_key(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TextgenError(
            f"Cannot write the converted base model to {get_cache_directory()} ({error}). "
            "Free disk space there, or set TEXTGEN_CACHE to another directory."
        ) from None
