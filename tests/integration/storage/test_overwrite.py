"""With `--overwrite`, the previous model stays in place until its replacement is complete."""

import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

import textgen
from tests.support.files import CORPORA_DIRECTORY, FORMAT_1_DIRECTORY, VERSE_TEXT, write_file
from tests.support.full_disk import raise_disk_full
from tests.support.weights import read_tensor_bytes
from textgen.storage.runs import REPLACEMENT_DIRECTORY_NAME
from textgen.training.backends import import_keras

REVIEWS_PATH = CORPORA_DIRECTORY / "reviews.csv"
NEURAL_CLASSIFIER_PATH = FORMAT_1_DIRECTORY / "bilstm.safetensors"


def read_run_files(directory):
    return {
        path.name: path.read_bytes() for path in Path(directory).glob("[!.]*") if path.is_file()
    }


def interrupt_each_training_step(patch):
    import_keras()
    from textgen.training.backends.base import TrainStep

    run_step = TrainStep.__call__

    def run_step_and_interrupt(*arguments):
        result = run_step(*arguments)
        signal.raise_signal(signal.SIGINT)
        return result

    patch.setattr(TrainStep, "__call__", run_step_and_interrupt)


@pytest.fixture
def saved_neural_classifier():
    write_file("run/last.safetensors", "previous run")
    return Path(shutil.copy(NEURAL_CLASSIFIER_PATH, "run/best.safetensors"))


def test_interrupted_replacement_keeps_the_previous_model_until_it_is_resumed(
    invoke_cli, monkeypatch
):
    corpus_path = write_file("a.txt", VERSE_TEXT[:6000])
    command = ["train", str(corpus_path), "--units", "16", "--epochs", "3"]
    command += ["--forward-only", "--optimizer", "adam"]  # the fastest to compile, for five runs
    invoke_cli(*command)
    previous_files = read_run_files("checkpoints/a")

    for seed in ("1", "2"):  # the second replacement also replaces the first
        arguments = [*command, "--random-seed", seed, "--overwrite"]
        with monkeypatch.context() as patch:
            interrupt_each_training_step(patch)
            patch.setattr(sys, "argv", ["textgen", *arguments])
            result = invoke_cli(*arguments, error="--resume")
        assert read_run_files("checkpoints/a") == previous_files
        assert textgen.load().path == Path("checkpoints/a/best.safetensors")

    _, *resume_arguments = shlex.split(result.stderr.splitlines()[-1])
    invoke_cli(*resume_arguments)
    invoke_cli(*command, "--random-seed", 2, "--out", "uninterrupted")
    for stem in ("best", "last"):
        assert read_tensor_bytes("checkpoints/a", stem) == read_tensor_bytes("uninterrupted", stem)
    assert not Path("checkpoints/a", REPLACEMENT_DIRECTORY_NAME).exists()


def test_full_disk_keeps_the_previous_model(invoke_cli, monkeypatch):
    command = ["classify", "train", REVIEWS_PATH, "--out", "run"]
    invoke_cli(*command, "--arch", "nb")
    previous_files = read_run_files("run")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    invoke_cli(*command, "--overwrite", error="No space left")
    assert read_run_files("run") == previous_files
    assert [path for path in Path("run").iterdir() if path.is_dir()] == []


def test_missing_data_keeps_the_previous_model(invoke_cli, saved_neural_classifier):
    command = ["classify", "train", "missing.csv", "--out", "run", "--overwrite"]
    invoke_cli(*command, error="does not exist")
    assert saved_neural_classifier.read_bytes() == NEURAL_CLASSIFIER_PATH.read_bytes()


def test_overwrite_replaces_only_the_files_of_the_run(invoke_cli, saved_neural_classifier):
    user_file = write_file("run/notes.txt", "original")
    invoke_cli("classify", "train", REVIEWS_PATH, "--out", "run", "--overwrite")
    assert textgen.load("run").arch == "linear"
    assert not Path("run/last.safetensors").exists()
    assert user_file.read_text() == "original"
