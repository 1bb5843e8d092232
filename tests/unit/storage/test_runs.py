"""Finding a model by its name or path."""

import shutil
from pathlib import Path

import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY, write_file
from tests.support.runs import create_run
from textgen.storage.runs import ModelNotFoundError


@pytest.mark.parametrize("name", ["poems", "Dr. Seuss v1.2"])
def test_load_accepts_the_name_of_a_run(name):
    directory = create_run(name, modified_time=1)
    create_run("newer")
    assert textgen.load(name).path == directory / "best.safetensors"


def test_load_accepts_the_name_of_a_standalone_model():
    model_bytes = (FORMAT_2_DIRECTORY / "nb.safetensors").read_bytes()
    path = write_file("checkpoints/a.safetensors", model_bytes)
    assert textgen.classify.load("a.safetensors").path == path


def test_path_takes_precedence_over_a_name():
    shutil.copytree(create_run("poems"), "poems")
    assert textgen.load("poems").path == Path("poems/best.safetensors")


def test_directory_of_training_texts_does_not_hide_the_run_that_is_named_after_it():
    directory = create_run("poems")
    write_file("poems/a.txt", "the sea")
    assert textgen.load("poems").path == directory / "best.safetensors"


@pytest.mark.parametrize("model", ["poem", "./poems", "other/poems"])
def test_missing_model_error_lists_the_names(model):
    create_run("poems")
    with pytest.raises(ModelNotFoundError, match=r"in checkpoints/ are: poems\."):
        textgen.load(model)


def test_newest_model_ignores_a_dangling_link():
    directory = create_run("poems")
    Path("checkpoints/moved").mkdir()
    Path("checkpoints/moved/best.safetensors").symlink_to("missing")
    assert textgen.load().path.parent == directory
