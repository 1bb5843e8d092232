"""Removing a model deletes textgen's files, and nothing else."""

import os
import shutil
from pathlib import Path

import filelock
import numpy as np
import pytest
import safetensors.numpy

from tests.support.files import FORMAT_2_DIRECTORY, write_file
from tests.support.runs import create_run
from textgen import TextgenError
from textgen.storage.removal import RunInProgressError, plan_removal, remove_model
from textgen.storage.run_directory import lock_run_directory
from textgen.storage.runs import ModelNotFoundError

WORD_MODEL = FORMAT_2_DIRECTORY / "word.safetensors"
OWNED_FILENAMES = (
    "last.safetensors",
    "curves.png",
    "confusion.png",
    "embeddings/vectors.tsv",
    "embeddings/metadata.tsv",
    "tensorboard/events.out.tfevents.1.host",
    "unfinished-replacement/last.safetensors",
    ".textgen-partial/best.safetensors",
    "web/request.json",
    "web/text/poems/a.txt",
)


def list_tree(directory="."):
    return sorted(path.relative_to(directory).as_posix() for path in Path(directory).rglob("*"))


def create_full_run(name):
    directory = create_run(name)
    for filename in OWNED_FILENAMES:
        write_file(directory / filename, "data")
    return directory


def test_remove_deletes_the_whole_run_and_no_other():
    directory = create_full_run("a")
    create_run("a-2")
    expected_size = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    removal = remove_model("a")
    assert os.listdir("checkpoints") == ["a-2"]
    assert removal.size == expected_size
    assert removal.kept_paths == []


def test_plan_changes_nothing():
    create_full_run("a")
    expected_tree = list_tree()
    plan_removal("a")
    assert list_tree() == expected_tree


def test_remove_keeps_and_reports_other_files():
    directory = create_full_run("a")
    kept_names = ["embeddings/mine.tsv", "notes.txt", "shared.safetensors"]
    for name in kept_names:
        write_file(directory / name, WORD_MODEL.read_bytes())
    assert remove_model("a").kept_paths == [directory / name for name in kept_names]
    assert list_tree(directory) == ["embeddings", *kept_names]


def test_remove_keeps_directories_that_only_have_the_name_of_an_owned_path():
    directory = create_run("a")
    write_file(directory / "web/index.html", "mine")
    write_file(directory / "curves.png/a.txt", "mine")
    remove_model("a")
    assert list_tree(directory) == ["curves.png", "curves.png/a.txt", "web", "web/index.html"]


def test_remove_deletes_only_the_model_from_a_directory_that_is_not_a_run():
    directory = write_file("checkpoints/a/curves.png", "mine").parent
    shutil.copyfile(WORD_MODEL, directory / "best.safetensors")
    remove_model("a")
    assert list_tree(directory) == ["curves.png"]


@pytest.mark.parametrize(
    ("name", "filenames"),
    [
        ("failed", ["failed/web/request.json", "failed/web/text/a.txt"]),
        ("corrupt", ["corrupt/best.safetensors", "corrupt/history.jsonl"]),
    ],
)
def test_remove_deletes_a_run_without_a_usable_model(name, filenames):
    for filename in filenames:
        write_file(Path("checkpoints", filename), "data")
    remove_model(name)
    assert os.listdir("checkpoints") == []


def test_remove_deletes_a_standalone_model():
    write_file("checkpoints/a.safetensors", WORD_MODEL.read_bytes())
    remove_model("a.safetensors")
    assert os.listdir("checkpoints") == []


@pytest.mark.parametrize("name", ["a.safetensors", "a", "notes.txt"])
def test_remove_rejects_the_files_of_another_program(name):
    foreign_bytes = safetensors.numpy.save({"weight": np.zeros(2)})
    write_file("checkpoints/a.safetensors", foreign_bytes)
    write_file("checkpoints/a/best.safetensors", foreign_bytes)
    write_file("checkpoints/a/history.jsonl", "{}")
    write_file("checkpoints/notes.txt", "mine")
    expected_tree = list_tree()
    with pytest.raises(TextgenError, match="not recognizable as a textgen model"):
        remove_model(name)
    assert list_tree() == expected_tree


@pytest.mark.parametrize("name", ["b", "", ".", "..", "*", "../outside", "a/best.safetensors"])
def test_name_is_never_used_as_a_path(name):
    shutil.copytree(create_run("a"), "outside")
    expected_tree = list_tree()
    with pytest.raises(ModelNotFoundError, match=r"are: a\."):
        remove_model(name)
    assert list_tree() == expected_tree


@pytest.mark.parametrize(
    "link_name", ["", "best.safetensors", "embeddings", "web", "web/text", ".textgen-partial"]
)
def test_remove_never_follows_a_link(link_name):
    directory = create_full_run("a")
    outside_directory = shutil.copytree(directory, Path("outside").absolute())
    link_path = directory / link_name
    link_path.rename("replaced")
    link_path.symlink_to(outside_directory / link_name)
    expected_tree = list_tree(outside_directory)
    remove_model("a")
    assert list_tree(outside_directory) == expected_tree
    assert not (directory / "best.safetensors").exists()


@pytest.mark.parametrize("name", ["a", "link"])
def test_remove_rejects_a_run_that_is_training(name):
    directory = create_run("a")
    Path("checkpoints/link").symlink_to("a")
    with lock_run_directory(directory, "a.txt", resume=True), pytest.raises(RunInProgressError):
        remove_model(name)
    assert Path("checkpoints", name, "best.safetensors").exists()


def test_remove_rejects_a_job_that_is_starting():
    request_path = write_file("checkpoints/a/web/request.json", "{}")
    with filelock.FileLock("checkpoints/a/web/.lock"), pytest.raises(RunInProgressError):
        remove_model("a")
    assert request_path.exists()


def test_failed_removal_is_reported_and_can_be_repeated(monkeypatch):
    def raise_permission_error(path):
        raise PermissionError(13, "Permission denied")

    create_full_run("a")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", raise_permission_error)
        with pytest.raises(TextgenError, match="Cannot remove a: Permission denied"):
            remove_model("a")
    remove_model("a")
    assert os.listdir("checkpoints") == []
