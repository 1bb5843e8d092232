"""Reading a model's files from a local directory or the Hugging Face Hub. None is ever executed."""

import errno
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any, Literal

from textgen.errors import ParameterError, TextgenError, import_extra
from textgen.messages import Message
from textgen.pretrained.cache import get_absence_marker
from textgen.text.files import PathLike

CONFIG_NAME = "config.json"
TOKENIZER_NAME = "tokenizer.json"
WEIGHTS_NAME = "model.safetensors"

_MIN_REPORTED_DOWNLOAD_BYTES = 10_000_000  # only weights files are this large
_STORAGE_ERRNOS = (errno.EACCES, errno.EDQUOT, errno.ENOSPC, errno.ENOTDIR, errno.EROFS)

# What a model is used as. It is also the name of the parameter that selects the model, and of the
# extra that installs its dependencies.
ModelRole = Literal["base", "encoder"]

# Takes a description of the current stage, and the fraction of it that is complete, if known.
ProgressCallback = Callable[[str, float | None], None]


def ignore_progress(description: str, fraction: float | None) -> None:
    """The default `ProgressCallback`, which discards `description` and `fraction`."""


class UnsupportedModelError(ParameterError):
    """A model's files are missing or invalid, or its architecture is not implemented."""


class DownloadError(TextgenError):
    """A model is not a local directory, and the request to the Hub failed."""


@dataclass(kw_only=True)
class ModelRepository:
    """The files of one model, which are downloaded when first requested.

    Args:
        name: A local directory, or a repository id on the Hub.
        is_local: Whether `name` is a directory.
        role: What the model is used as.
        commit_hash: The commit to download. If None, the first download sets it to the latest.
        on_progress: Receives the progress of large downloads.
        force_download: Whether to replace the files in the Hub client's cache. Deleting them is
            not enough, because the client restores a file from its store of Xet blobs.
    """

    name: str
    is_local: bool
    role: ModelRole
    commit_hash: str | None = None
    on_progress: ProgressCallback = ignore_progress
    force_download: bool = False
    _downloaded_paths: dict[str, Path] = field(default_factory=dict, init=False)

    @classmethod
    def from_name_or_path(
        cls, name_or_path: PathLike, role: ModelRole, on_progress: ProgressCallback
    ) -> ModelRepository:
        """Use the directory `name_or_path` if it exists, or else the repository with that id."""
        path = Path(name_or_path)
        is_local = path.is_dir()
        name = str(path.resolve() if is_local else name_or_path)
        return cls(name=name, is_local=is_local, role=role, on_progress=on_progress)

    def get_file(self, filename: str) -> Path:
        """Return the local path of `filename`, which the model must have."""
        path = self.find_file(filename)
        if path is None:
            raise self._build_unsupported_error(f"it has no {filename}")
        return path

    def find_file(self, filename: str) -> Path | None:
        """Return the local path of `filename`, or None if the model has no such file."""
        if self.is_local:
            path = Path(self.name, filename)
            return path if path.is_file() else None
        if filename in self._downloaded_paths:
            return self._downloaded_paths[filename]
        if self.commit_hash and get_absence_marker(self.name, self.commit_hash, filename).exists():
            return None
        downloaded_path = self._download_file(filename)
        if downloaded_path is None and self.commit_hash:
            with suppress(OSError):  # the marker is optional: it lets the next run work offline
                marker = get_absence_marker(self.name, self.commit_hash, filename)
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
        return downloaded_path

    def has_local_copy(self, filename: str) -> bool:
        """Return whether `filename` is on this machine. It makes no request."""
        if self.is_local:
            return self.find_file(filename) is not None
        hub = import_extra("huggingface_hub", self.role)
        cached_path = hub.try_to_load_from_cache(self.name, filename, revision=self.commit_hash)
        return isinstance(cached_path, str)

    def read_json(self, filename: str, default: Any = None) -> Any:
        """Parse `filename`. If it is absent, return `default`, or raise if that is None."""
        path = self.get_file(filename) if default is None else self.find_file(filename)
        return json.loads(path.read_bytes()) if path else default

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise `UnsupportedModelError` for any failure to interpret the files in this block."""
        try:
            yield
        except TextgenError, OSError, MemoryError:
            raise
        except KeyError as error:
            raise self._build_unsupported_error(f"the key {error} is missing") from None
        except Exception as error:  # tokenizers and onnxruntime raise plain Exceptions
            raise self._build_unsupported_error(str(error).strip().rstrip(".")) from None

    def _build_unsupported_error(self, reason: str) -> UnsupportedModelError:
        message = Message(
            "Cannot load {name} as the {role} model: {reason}. Set `{role}` to another model; "
            "docs/pretrained.md lists the supported architectures.",
            name=self.name,
            role=self.role,
            reason=reason,
        )
        return UnsupportedModelError(message, self.role, self.name)

    def _download_file(self, filename: str) -> Path | None:
        hub = import_extra("huggingface_hub", self.role)
        hub_errors = import_extra("huggingface_hub.errors", self.role)
        try:
            location = hub.hf_hub_download(
                self.name,
                filename,
                revision=self.commit_hash,
                force_download=self.force_download,
                tqdm_class=self._build_tqdm_class(),
            )
        except hub_errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # the Hub's errors and its HTTP client's have no common base
            cause = _unwrap_error(error, hub_errors)
            # A mirror's 404 does not say what is missing. Once the commit is known, it is the file.
            is_generic = type(cause) is hub_errors.HfHubHTTPError
            is_not_found = is_generic and _get_status_code(cause) == HTTPStatus.NOT_FOUND
            if is_not_found and self.commit_hash and filename != CONFIG_NAME:
                return None
            raise DownloadError(
                f"Cannot download the {self.role} model {self.name} from Hugging Face. "
                f"{_explain_download_error(cause, hub_errors)}"
            ) from None
        path = Path(location)  # snapshots/<commit_hash>/<filename>
        self.commit_hash = path.parents[filename.count("/")].name
        self._downloaded_paths[filename] = path
        return path

    def _build_tqdm_class(self) -> type:
        """Return a progress bar for the Hub client that calls `on_progress` and prints nothing."""
        model_name = self.name.rpartition("/")[2]
        on_progress = self.on_progress

        class CallbackProgressBar(import_extra("tqdm", self.role).tqdm):  # type: ignore[misc]
            def __init__(self, total: int | None = None, initial: int = 0, **_: Any) -> None:
                # Without an interval, since the update that it would skip may precede a stall.
                options = {"mininterval": 0, "miniters": 1, "disable": False}
                super().__init__(total=total, initial=initial, file=io.StringIO(), **options)

            def display(self, *args: Any, **kwargs: Any) -> None:
                if self.total and self.total >= _MIN_REPORTED_DOWNLOAD_BYTES:
                    description = f"Downloading {model_name} ({self.total / 1e6:,.0f} MB)"
                    on_progress(description, self.n / self.total)

            def update_transfer(self, *args: Any, **kwargs: Any) -> None:
                """Without this method, the client opens a second bar for network bytes."""

            set_transfer_postfix_str = update_transfer

        return CallbackProgressBar


def _unwrap_error(error: Exception, hub_errors: Any) -> BaseException:
    """Return the failure of the request, which the Hub client can wrap in a generic error."""
    is_wrapper = isinstance(error, hub_errors.LocalEntryNotFoundError | ValueError)
    return error.__cause__ if is_wrapper and error.__cause__ else error


def _get_status_code(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _explain_download_error(error: BaseException, hub_errors: Any) -> str:
    """Return the cause of `error` and the fix. `hub_errors` is `huggingface_hub.errors`."""
    status_code = _get_status_code(error)
    if isinstance(error, hub_errors.OfflineModeIsEnabled):
        return "Offline mode is on, and the cache has no valid copy. Unset HF_HUB_OFFLINE."
    if isinstance(error, hub_errors.GatedRepoError):
        return (
            "It is gated. Request access on its page, and set HF_TOKEN to a token of that account."
        )
    if isinstance(error, hub_errors.RevisionNotFoundError):
        return "Its pinned commit no longer exists. Train again."
    # The Hub answers 401 for an unknown repository, so this comes before the check for that status.
    name_errors = hub_errors.RepositoryNotFoundError | hub_errors.HFValidationError
    if isinstance(error, name_errors) or status_code == HTTPStatus.NOT_FOUND:
        return (
            "No repository or local directory has that name. Check the name, and set HF_TOKEN if "
            "the model is private."
        )
    if status_code == HTTPStatus.UNAUTHORIZED:
        return "The access token was rejected (HTTP 401). Replace HF_TOKEN, or run: hf auth login"
    if status_code == HTTPStatus.FORBIDDEN:
        return "Access was denied (HTTP 403). Check the permissions of HF_TOKEN, and any proxy."
    if status_code:
        return f"The server answered with HTTP {status_code}. Try again later."
    if isinstance(error, OSError) and error.errno in _STORAGE_ERRNOS:
        return f"Its cache is not writable ({error.strerror}). Fix that, or change HF_HOME."
    return f"The request failed ({type(error).__name__}). Check the connection, and try again."
