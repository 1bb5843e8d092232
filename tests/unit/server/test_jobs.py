"""The files here are literal, because runs that earlier versions started must still be found."""

import json
import stat
import subprocess
import time
from unittest.mock import Mock

import pytest

import textgen
from tests.support.files import write_file
from tests.support.full_disk import raise_disk_full
from textgen.messages import Message
from textgen.server import jobs
from textgen.server.job_runner import ProgressCallback, run_job
from textgen.server.jobs import list_jobs
from textgen.storage import run_directory
from textgen.training.events import EvaluationEvent, LogMessage, StageEvent, StepEvent

PROGRESS_PATH = "checkpoints/mine/web/progress.json"


@pytest.fixture
def job():
    write_file("checkpoints/mine/web/request.json", '{"kind": "generator", "options": {}}')
    return list_jobs()["mine"]


@pytest.mark.parametrize(
    ("progress", "state"),
    [({"finished": True}, "finished"), ({"error": "No"}, "failed"), ({"error": None}, "stopped")],
)
def test_state_of_an_exited_job_comes_from_its_progress(job, progress, state):
    write_file(PROGRESS_PATH, json.dumps(progress))
    assert job.get_status() == {"name": "mine", "kind": "generator", "state": state, **progress}


def test_locked_job_is_training(job):
    with list_jobs()["mine"].lock:
        assert job.get_status()["state"] == "training"


def test_locked_job_with_a_stop_file_is_stopping(job):
    write_file("checkpoints/mine/web/stop", "")
    with list_jobs()["mine"].lock:
        assert job.get_status()["state"] == "stopping"


def test_callback_records_each_event(job):
    progress_path = write_file(PROGRESS_PATH, '{"notes": []}')
    callback = ProgressCallback(job)
    callback(StageEvent("Reading", 0.5))
    callback(LogMessage(Message("Set `encoding` for {path}.", path=job.upload_directory / "a.txt")))
    callback(StepEvent(fraction=0.5, epoch=2.0, loss=3.0, throughput=1.0, remaining_seconds=9.0))
    callback(EvaluationEvent({}, is_best=True, sample="The sea"))
    assert json.loads(progress_path.read_text()) == {
        "stage": None,
        "stage_fraction": 0.5,
        "notes": ["Set “Encoding” for a.txt."],
        "curve": [[2.0, 3.0]],
        "fraction": 0.5,
        "seconds_left": 9.0,
        "sample": "The sea",
    }


def test_last_progress_before_a_stall_is_written(job):
    callback = ProgressCallback(job)
    callback(StageEvent("Downloading", 0.0))
    callback(StageEvent("Downloading", 0.5))
    assert job.read_progress()["stage_fraction"] == 0.5


def test_repeated_steps_replace_their_curve_points(job):
    write_file(PROGRESS_PATH, '{"curve": [[1, 5], [2, 4], [3, 3]], "fraction": 0.75}')
    callback = ProgressCallback(job)
    callback(StepEvent(fraction=0.5, epoch=2.0, loss=4.5, throughput=1.0, remaining_seconds=9.0))
    assert callback.progress["curve"] == [[1, 5], [2, 4.5]]


@pytest.fixture
def started_job(job, monkeypatch):
    """A job with an upload, whose process is a mock that has exited."""
    write_file(job.upload_directory / "a.txt", "private text")
    monkeypatch.setattr(subprocess, "Popen", Mock(return_value=Mock(poll=lambda: 0)))
    monkeypatch.setattr(jobs, "_child_processes", {})
    job.start()
    return job


@pytest.mark.skipif("sys.platform == 'win32'", reason="needs POSIX permissions")
def test_resuming_makes_an_older_job_private(started_job):
    assert stat.S_IMODE(started_job.upload_directory.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("error", "state"),
    [(None, "finished"), (KeyboardInterrupt, "stopped"), (textgen.TextgenError("No"), "failed")],
)
def test_upload_is_kept_only_while_the_run_can_resume(started_job, monkeypatch, error, state):
    monkeypatch.setattr(textgen, "train", Mock(side_effect=error))
    run_job(started_job)
    assert started_job.get_status()["state"] == state
    assert started_job.upload_directory.exists() == (state != "finished")


def test_interrupted_import_is_a_stop(started_job, monkeypatch):
    error = ImportError("initialization failed")
    error.__cause__ = KeyboardInterrupt()
    monkeypatch.setattr(textgen, "train", Mock(side_effect=error))
    run_job(started_job)
    assert started_job.get_status()["state"] == "stopped"


def test_stop_is_repeated_if_its_exception_is_swallowed(started_job, monkeypatch):
    def train(*arguments, on_event, **options):
        with pytest.raises(KeyboardInterrupt):
            started_job.stop_file.touch()
            time.sleep(60)  # emits no event, like a stalled download
        on_event(StageEvent("Reading"))

    monkeypatch.setattr(textgen, "train", train)
    run_job(started_job)
    assert started_job.get_status()["state"] == "stopped"


def test_full_disk_advice_names_the_resume_button(started_job, monkeypatch):
    def train(*arguments, out, **options):
        run_directory.RunDirectory(out, resume=True).save([])

    write_file(started_job.run_directory / "last.safetensors", "")
    monkeypatch.setattr(run_directory, "_write_run_files", raise_disk_full)
    monkeypatch.setattr(textgen, "train", train)
    run_job(started_job)
    assert started_job.get_status()["error"].endswith("then continue with “Resume”.")


@pytest.mark.parametrize("error", [None, textgen.TextgenError("Cannot save: No space left.")])
def test_full_disk_is_reported_until_the_run_resumes(started_job, monkeypatch, error):
    def train(*arguments, on_event, **options):
        on_event(StageEvent("Reading"))
        if error:
            raise error

    monkeypatch.setattr(textgen, "train", train)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "write_atomically", raise_disk_full)
        run_job(started_job)
        with pytest.raises(textgen.TextgenError, match="Cannot start training: No space left"):
            started_job.start()
    status = started_job.get_status()
    assert status["state"] == "failed"
    assert "No space left" in status["error"]
    assert started_job.upload_directory.exists()
    started_job.start()
    assert started_job.get_status()["error"] is None
