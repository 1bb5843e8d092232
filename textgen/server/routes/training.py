"""The endpoints of the Learn view: previewing an upload, and controlling training runs."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

import textgen
from textgen.classify import ClassifyOptions
from textgen.errors import TextgenError
from textgen.models.training.options import TrainOptions
from textgen.options import get_option_specs
from textgen.server import limits
from textgen.server.errors import ApiError
from textgen.server.jobs import JobState, TrainingJob, list_jobs
from textgen.server.preview import build_preview
from textgen.server.request_models import RequestBody, add_option_fields
from textgen.server.uploads import (
    get_source_path,
    sanitize_filename,
    save_uploads,
    temporary_upload_directory,
)
from textgen.server.workers import resolve_model_path, run_on_upload_thread
from textgen.storage.removal import RunInProgressError, plan_removal, remove_model
from textgen.storage.run_directory import create_run_directory
from textgen.storage.runs import CHECKPOINTS_DIRECTORY, is_run_directory, read_history
from textgen.storage.schema import GENERATOR

# Endpoints that check whether a job is running are async: see `TrainingJob.is_running`.
router = APIRouter(prefix="/api")

_DEFAULT_RUN_NAME = "model"

# An allowlist, because other options name paths on the server.
_CLASSIFIER_OPTION_NAMES = ("encoding", "text_column", "label_column", "delimiter", "sheet")
_GENERATOR_OPTION_NAMES = (*_CLASSIFIER_OPTION_NAMES, "lines", "no_labels", "time", "base")
_TrainingFields: Any = add_option_fields(
    RequestBody, get_option_specs(TrainOptions), _GENERATOR_OPTION_NAMES
)


class TrainingRequest(_TrainingFields):
    """The `files` to train on, the `kind` of model, the run's `name`, and training options.

    Instead of `files`, it can name a `previous_run` that saved no model, to reuse its upload.
    """

    files: list[UploadFile] = []  # noqa: RUF012 (pydantic copies it)
    previous_run: str | None = None
    kind: Literal["generator", "classifier"] = "generator"
    name: str = ""
    base: Literal["small"] | None = None  # narrower than the option, which accepts a path

    @property
    def training_options(self) -> dict[str, Any]:
        """The options that are set and that apply to `kind`."""
        names = _GENERATOR_OPTION_NAMES if self.kind == GENERATOR else _CLASSIFIER_OPTION_NAMES
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def validate_options(self) -> TrainOptions | ClassifyOptions:
        """Return the library's options for `kind`, or raise `ParameterError`."""
        options_class = TrainOptions if self.kind == GENERATOR else ClassifyOptions
        return options_class(**self.training_options)


@router.get("/examples/{name}")
def get_example(name: Literal["irish.txt", "reviews.csv"]) -> FileResponse:
    """Return the bundled corpus `name`."""
    package_directory = Path(textgen.__file__).parent
    wheel_path = package_directory / "corpora" / name
    checkout_path = package_directory.parent / "corpora" / name
    return FileResponse(wheel_path if wheel_path.exists() else checkout_path)


@router.post("/read")
async def preview_upload(
    body: Annotated[TrainingRequest, Form()], request: Request
) -> dict[str, Any]:
    """Load the files of `body` as training would, and return the first texts."""
    previous_job = _get_previous_job(body)
    return await run_on_upload_thread(request, lambda: _preview_upload(body, previous_job))


@router.post("/runs")
async def start_run(body: Annotated[TrainingRequest, Form()]) -> dict[str, Any]:
    """Start training on the files of `body`, and return the new run's status."""
    _validate_run_capacity()
    body.validate_options()
    if previous_job := _get_previous_job(body):
        job = _rename_job(previous_job, body.name)
        with _translate_write_errors(job.run_directory):
            _start_job(job, body)
        return job.get_status()
    job = await run_in_threadpool(_create_job, body)
    with _delete_run_on_error(job):
        # Other requests ran during the upload. None can run between this check and the start.
        _validate_run_capacity()
        _start_job(job, body)
    return job.get_status()


@router.get("/runs")
async def list_runs() -> list[dict[str, Any]]:
    """List the runs that were started from the page, newest first."""
    statuses = [job.get_status() for job in list_jobs().values()]
    return [{key: status[key] for key in ("name", "kind", "state")} for status in statuses]


@router.get("/runs/{name}")
async def get_run(name: str) -> dict[str, Any]:
    """Return the status and history of the run `name`, or of any saved model with that name."""
    if job := list_jobs().get(name):
        return job.get_status() | {
            "history": _read_history_if_any(job.run_directory),
            "options": job.read_request()["options"],
            "is_editable": job.is_editable(),
        }
    directory = resolve_model_path(name).parent
    return {"name": name, "state": "saved", "history": _read_history_if_any(directory)}


@router.post("/runs/{name}/stop")
async def stop_run(name: str) -> dict[str, Any]:
    """Ask the run `name` to save and stop, and return its status."""
    _get_job(name).stop_file.touch()
    return await get_run(name)


@router.post("/runs/{name}/resume")
async def resume_run(name: str) -> dict[str, Any]:
    """Restart the run `name` if it has stopped or failed, and return its status."""
    job = _get_job(name)
    if job.get_status()["state"] in (JobState.STOPPED, JobState.FAILED):
        _validate_run_capacity()
        job.start()
    return await get_run(name)


@router.get("/runs/{name}/removal")
async def describe_removal(name: str) -> dict[str, int]:
    """Return the bytes that removing the run or model `name` deletes, and the files it keeps."""
    _validate_job_exited(name)
    removal = plan_removal(name)
    return {"size": removal.size, "kept_count": len(removal.kept_paths)}


@router.delete("/runs/{name}")
async def remove_run(name: str) -> None:
    """Delete the files that textgen wrote for the run or model `name`."""
    _validate_job_exited(name)
    remove_model(name)


def _validate_job_exited(name: str) -> None:
    """The library checks the locks, which a process that has just started does not hold yet."""
    if (job := list_jobs().get(name)) and job.is_running():
        raise RunInProgressError(f"{name} is training. Stop it before removing it.")


def _preview_upload(body: TrainingRequest, previous_job: TrainingJob | None) -> dict[str, Any]:
    options = body.validate_options()
    if previous_job:
        directory = previous_job.upload_directory
        return build_preview(get_source_path(directory), directory, options)
    with temporary_upload_directory() as directory:
        return build_preview(save_uploads(body.files, directory), directory, options)


def _get_previous_job(body: TrainingRequest) -> TrainingJob | None:
    """Return the job whose upload `body` reuses, or None if it has its own files."""
    if bool(body.files) == bool(body.previous_run):
        message = "Set either files or previous_run."
        raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name="files")
    if not body.previous_run:
        return None
    job = _get_job(body.previous_run)
    if not job.is_editable():
        message = f"The settings of {body.previous_run} cannot change now. Start a new run."
        raise ApiError(HTTPStatus.CONFLICT, message, field_name="previous_run")
    return job


def _start_job(job: TrainingJob, body: TrainingRequest) -> None:
    job.write_request({"kind": body.kind, "options": body.training_options})
    job.write_progress({})
    job.start()


def _create_job(body: TrainingRequest) -> TrainingJob:
    with _translate_write_errors(CHECKPOINTS_DIRECTORY):
        CHECKPOINTS_DIRECTORY.mkdir(exist_ok=True)
        if body.name:
            run_directory = _get_unused_directory(body.name)
            run_directory.mkdir()
        else:
            run_directory = create_run_directory(_DEFAULT_RUN_NAME)
    job = TrainingJob(run_directory)
    with _delete_run_on_error(job):
        job.create_private_directory()
        save_uploads(body.files, job.upload_directory)
    return job


def _rename_job(job: TrainingJob, name: str) -> TrainingJob:
    if name in ("", job.run_directory.name):
        return job
    with _translate_write_errors(CHECKPOINTS_DIRECTORY):
        return TrainingJob(job.run_directory.rename(_get_unused_directory(name)))


def _get_unused_directory(name: str) -> Path:
    """Return the directory for a run with exactly this `name`, if it is valid and not taken."""
    if name != sanitize_filename(name) or name.startswith("."):
        message = 'A name cannot start or end with a period, or contain any of / \\ : * ? " < > |'
        raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name="name")
    directory = CHECKPOINTS_DIRECTORY / name
    if directory.exists():
        message = f"The name “{name}” is taken. Choose another."
        raise ApiError(HTTPStatus.CONFLICT, message, field_name="name")
    return directory


@contextmanager
def _translate_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TextgenError(f"Cannot write to {directory}: {error.strerror}.") from None


@contextmanager
def _delete_run_on_error(job: TrainingJob) -> Iterator[None]:
    """Delete the directory of the new `job`, with its upload, if the block fails."""
    try:
        with _translate_write_errors(job.run_directory):
            yield
    except Exception:
        shutil.rmtree(job.run_directory)
        raise


def _get_job(name: str) -> TrainingJob:
    if job := list_jobs().get(name):
        return job
    raise ApiError(HTTPStatus.NOT_FOUND, f"No run named {name!r} was started from this page.")


def _read_history_if_any(directory: Path) -> list[dict[str, Any]]:
    return read_history(directory) if is_run_directory(directory) else []


def _validate_run_capacity() -> None:
    active_names = [name for name, job in list_jobs().items() if job.is_running()]
    if len(active_names) >= limits.MAX_CONCURRENT_RUNS:
        message = (
            f"At most {limits.MAX_CONCURRENT_RUNS} runs can train at once. "
            f"Wait for one of {', '.join(active_names)} to finish, or stop it."
        )
        raise ApiError(HTTPStatus.CONFLICT, message)
