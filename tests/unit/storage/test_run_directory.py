import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import filelock  # noqa: F401  # it reads `sys.platform` on import, which a test patches
import numpy as np
import pytest

import textgen
from tests.support.files import CORPORA_DIRECTORY, FORMAT_1_DIRECTORY, write_file
from tests.support.full_disk import raise_disk_full
from textgen import TextgenError
from textgen.storage.checkpoint import Checkpoint
from textgen.storage.run_directory import (
    create_run_directory,
    lock_run_directory,
    resolve_output_directory,
)
from textgen.storage.runs import BEST_FILENAME, LAST_FILENAME, REPLACEMENT_DIRECTORY_NAME
from textgen.storage.schema import GENERATOR

RUN_PATH = Path("checkpoints/a")
# A replacement renames each file into its subdirectory at every save, and again when it finishes.
RESUMABLE_RENAME_COUNT = 9
SINGLE_SAVE_RENAME_COUNT = 4
BOTH_TRAIN_COMMANDS = pytest.mark.parametrize("command", [("train",), ("classify", "train")])


class SimulatedKill(BaseException):
    pass


def build_checkpoint(name):
    return Checkpoint(GENERATOR, {"name": name}, {})


def read_checkpoint_name(path):
    return Checkpoint.read(path).header["name"] if path.exists() else None


def read_run_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*.*")}


def overwrite_run(name, is_resumable):
    with lock_run_directory(RUN_PATH, "a.txt", overwrite=True) as directory:
        if is_resumable:
            directory.save([], build_checkpoint("unfinished"), build_checkpoint("unfinished"))
            directory.save([], build_checkpoint(name), build_checkpoint(name))
        else:
            directory.save([], build_checkpoint(name))
        directory.finish()


def overwrite_run_until_killed(kill_index, is_resumable):
    """Replace the run "old" with "new", but stop at a rename. Return the number of renames."""
    rename_indices = count()
    real_replace = os.replace

    def replace_or_kill(*paths):
        if next(rename_indices) == kill_index:
            raise SimulatedKill
        real_replace(*paths)

    with lock_run_directory(RUN_PATH, "a.txt") as directory:
        directory.save([], build_checkpoint("old"), build_checkpoint("old"))
    with pytest.MonkeyPatch.context() as patch, suppress(SimulatedKill):
        patch.setattr(os, "replace", replace_or_kill)
        overwrite_run("new", is_resumable)
    return next(rename_indices)


AT_EACH_RENAME = pytest.mark.parametrize(
    ("kill_index", "is_resumable"),
    [
        *((index, True) for index in range(RESUMABLE_RENAME_COUNT + 1)),
        *((index, False) for index in range(SINGLE_SAVE_RENAME_COUNT + 1)),
    ],
)


@pytest.mark.parametrize(
    ("is_resumable", "expected_count"),
    [(True, RESUMABLE_RENAME_COUNT), (False, SINGLE_SAVE_RENAME_COUNT)],
)
def test_kill_indices_cover_every_rename(is_resumable, expected_count):
    assert overwrite_run_until_killed(None, is_resumable) == expected_count


@AT_EACH_RENAME
def test_killed_replacement_leaves_the_files_of_one_finished_run(kill_index, is_resumable):
    overwrite_run_until_killed(kill_index, is_resumable)
    best_name = read_checkpoint_name(RUN_PATH / BEST_FILENAME)
    assert best_name in ("old", "new")
    assert read_checkpoint_name(RUN_PATH / LAST_FILENAME) in (best_name, None)


@pytest.mark.parametrize("kill_index", range(RESUMABLE_RENAME_COUNT + 1)[-4:])
def test_resuming_completes_a_replacement_that_was_killed_while_finishing(kill_index):
    overwrite_run_until_killed(kill_index, is_resumable=True)
    with lock_run_directory(RUN_PATH, "a.txt", resume=True) as directory:
        assert read_checkpoint_name(directory.save_path / LAST_FILENAME) == "new"
        directory.finish()
    assert read_checkpoint_name(RUN_PATH / BEST_FILENAME) == "new"
    assert read_checkpoint_name(RUN_PATH / LAST_FILENAME) == "new"


@AT_EACH_RENAME
def test_killed_replacement_can_be_overwritten(kill_index, is_resumable):
    overwrite_run_until_killed(kill_index, is_resumable)
    overwrite_run("newer", is_resumable)
    assert read_checkpoint_name(RUN_PATH / BEST_FILENAME) == "newer"
    assert not (RUN_PATH / REPLACEMENT_DIRECTORY_NAME).exists()


def test_resume_selects_the_run_with_the_newest_replacement():
    checkpoint = build_checkpoint("any")
    saves = [("a", False), ("a-2", False), ("a", True)]
    for timestamp, (name, overwrite) in enumerate(saves):
        with lock_run_directory(f"checkpoints/{name}", "a.txt", overwrite=overwrite) as directory:
            directory.save([], checkpoint, checkpoint)
            os.utime(directory.save_path / LAST_FILENAME, (timestamp, timestamp))
    path = resolve_output_directory(None, "a.txt", GENERATOR, resume=True, overwrite=False)
    assert path == Path("checkpoints/a")


@pytest.mark.parametrize("output_flags", [(), ("--out", RUN_PATH)])
@pytest.mark.parametrize(
    ("saved_model", "command"), [("word", ("classify", "train")), ("linear", ("train",))]
)
def test_overwrite_keeps_a_model_of_the_other_kind(invoke_cli, saved_model, command, output_flags):
    write_file(RUN_PATH / "history.jsonl", '{"epoch": 1, "loss": 2, "accuracy": 0}\n')
    shutil.copy(FORMAT_1_DIRECTORY / f"{saved_model}.safetensors", RUN_PATH / BEST_FILENAME)
    files_before = read_run_files(RUN_PATH)
    shutil.copy(CORPORA_DIRECTORY / "reviews.csv", "a.csv")
    invoke_cli(*command, "a.csv", *output_flags, "--overwrite", error="does not replace")
    assert read_run_files(RUN_PATH) == files_before


@BOTH_TRAIN_COMMANDS
def test_unwritable_directory_is_reported_before_the_data_is_loaded(invoke_cli, command):
    output_directory = write_file("file", "x") / "run"
    invoke_cli(*command, "missing.txt", "--out", output_directory, error="Cannot write")


@BOTH_TRAIN_COMMANDS
def test_locked_directory_is_reported_before_the_data_is_loaded(invoke_cli, command):
    with lock_run_directory("run", "a.txt"):
        invoke_cli(*command, "missing.txt", "--out", "run", error="Another run")


def test_concurrent_reader_always_loads_a_complete_model():
    checkpoints = [
        Checkpoint.read(FORMAT_1_DIRECTORY / f"{level}.safetensors") for level in ("word", "char")
    ]

    def save_repeatedly(directory):
        for checkpoint in checkpoints * 40:
            directory.save([], checkpoint)

    with lock_run_directory("run", "a.txt") as directory:
        directory.save([], checkpoints[0])
        writer_thread = threading.Thread(target=save_repeatedly, args=(directory,))
        writer_thread.start()
        levels = {textgen.load("run").tokenizer.level}
        while writer_thread.is_alive():
            levels.add(textgen.load("run").tokenizer.level)
    assert levels <= {"word", "char"}
    assert textgen.load("run").tokenizer.level == "char"


def simulate_windows_reader(monkeypatch, open_seconds):
    """Make renames fail, as Windows does while a reader has the target open, on a fake clock."""
    sleep_durations = []
    real_replace = os.replace

    def replace_unless_open(source, target):
        if sum(sleep_durations) < open_seconds:
            raise PermissionError(13, "Access is denied")
        real_replace(source, target)

    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(time, "sleep", sleep_durations.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(sleep_durations))


def test_save_on_windows_waits_for_a_reader(monkeypatch):
    with lock_run_directory(RUN_PATH, "a.txt") as directory:
        simulate_windows_reader(monkeypatch, open_seconds=3)
        directory.save([], build_checkpoint("new"))
    assert read_checkpoint_name(RUN_PATH / BEST_FILENAME) == "new"


def test_save_on_windows_times_out_and_keeps_the_previous_model(monkeypatch):
    with lock_run_directory(RUN_PATH, "a.txt") as directory:
        directory.save([], build_checkpoint("old"))
        simulate_windows_reader(monkeypatch, open_seconds=1000)
        with pytest.raises(TextgenError, match="Access is denied"):
            directory.save([], build_checkpoint("new"))
    assert read_checkpoint_name(RUN_PATH / BEST_FILENAME) == "old"


@pytest.mark.parametrize(
    ("has_saved_run", "options", "expected_advice"),
    [
        (False, {}, "Nothing was saved.*train again"),
        (True, {"overwrite": True}, "previous model is intact.*train again"),
        (True, {"resume": True}, "last checkpoint is intact.*resume"),
    ],
)
def test_failed_save_reports_what_is_saved(monkeypatch, has_saved_run, options, expected_advice):
    if has_saved_run:
        overwrite_run("old", is_resumable=True)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with (
        pytest.raises(TextgenError, match=f"No space left.*{expected_advice}"),
        lock_run_directory(RUN_PATH, "a.txt", **options) as directory,
    ):
        directory.save([], build_checkpoint("new"), build_checkpoint("new"))


def test_resumed_run_without_a_best_model_finishes_with_its_last_model():
    tensors = dict.fromkeys(["network/a", "training/optimizer/0", "training/carry/0"], np.zeros(1))
    RUN_PATH.mkdir(parents=True)
    with lock_run_directory(RUN_PATH, "a.txt", resume=True) as directory:
        directory.save([], last=Checkpoint(GENERATOR, {"name": "last"}, tensors))
        directory.finish()
    best = Checkpoint.read(RUN_PATH / BEST_FILENAME)
    assert best.header["name"] == "last"
    assert list(best.tensors) == ["network/a"]


def test_create_run_directory_keeps_the_dots_in_a_name():
    Path("checkpoints").mkdir()
    names = [create_run_directory("Dr. Seuss v1.2").name for _ in range(2)]
    assert names == ["Dr. Seuss v1.2", "Dr. Seuss v1.2-2"]
