import asyncio
import io
import stat
from pathlib import Path

import pytest
from fastapi import UploadFile

from tests.support.files import write_file
from tests.support.full_disk import raise_disk_full
from textgen import TextgenError
from textgen.server import limits
from textgen.server.errors import ApiError
from textgen.server.jobs import TrainingJob
from textgen.server.routes.training import TrainingRequest, remove_run, start_run
from textgen.storage.removal import RunInProgressError


@pytest.fixture(autouse=True)
def started_runs(monkeypatch):
    """The directories of the jobs that were started. Each has no process, and never exits."""
    directories = []
    monkeypatch.setattr(TrainingJob, "start", lambda job: directories.append(job.run_directory))
    monkeypatch.setattr(TrainingJob, "is_running", lambda job: job.run_directory in directories)
    return directories


def start_runs(count, **fields):
    """Send `count` simultaneous requests, and return each one's response or exception."""

    async def send_requests():
        files = (UploadFile(io.BytesIO(b"text"), filename="a.txt") for _ in range(count))
        requests = (start_run(TrainingRequest(files=[file], **fields)) for file in files)
        return await asyncio.gather(*requests, return_exceptions=True)

    return asyncio.run(send_requests())


def test_simultaneous_requests_respect_the_run_limit(started_runs):
    results = start_runs(limits.MAX_CONCURRENT_RUNS + 2)
    assert [result.status_code for result in results if isinstance(result, ApiError)] == [409, 409]
    assert sorted(Path("checkpoints").iterdir()) == sorted(started_runs)


@pytest.mark.skipif("sys.platform == 'win32'", reason="needs POSIX permissions")
@pytest.mark.parametrize(("path", "expected_mode"), [("web", 0o700), ("web/text/a.txt", 0o600)])
def test_upload_is_private(path, expected_mode):
    start_runs(1)
    assert stat.S_IMODE(Path("checkpoints/model", path).stat().st_mode) == expected_mode


@pytest.mark.parametrize("name", ["..", "../a", "a/b", ".hidden", "Dr.", "a" * 300])
def test_invalid_name_is_rejected(name):
    (error,) = start_runs(1, name=name)
    assert isinstance(error, ApiError | TextgenError)
    assert list(Path().rglob("*")) == [Path("checkpoints")]


def test_job_that_holds_no_lock_yet_is_not_removed():
    start_runs(1, name="mine")
    with pytest.raises(RunInProgressError):
        asyncio.run(remove_run("mine"))
    assert Path("checkpoints/mine/web/text/a.txt").exists()


@pytest.mark.parametrize("is_running", [False, True])
def test_settings_cannot_change_once_a_run_is_training_or_saved(started_runs, is_running):
    start_runs(1, name="mine")
    if not is_running:
        write_file(started_runs.pop() / "last.safetensors", "")
    with pytest.raises(ApiError, match="cannot change"):
        asyncio.run(start_run(TrainingRequest(previous_run="mine", kind="classifier")))


def test_full_disk_leaves_no_upload(monkeypatch):
    monkeypatch.setattr(TrainingJob, "write_request", raise_disk_full)
    (error,) = start_runs(1)
    assert isinstance(error, TextgenError)
    assert "No space left" in error.message
    assert not any(Path("checkpoints").iterdir())
