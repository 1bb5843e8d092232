"""Commands that write files replace only those of their own run, unless `--overwrite` is given."""

import shutil
from pathlib import Path

import pytest

from tests.support.files import FORMAT_1_DIRECTORY, write_file
from tests.support.full_disk import write_partial_file
from textgen.storage.files import write_atomically

RUN_PATH = Path("checkpoints/a")
EMBEDDING_FILES = pytest.mark.parametrize("filename", ["vectors.tsv", "metadata.tsv"])


@pytest.fixture
def saved_run():
    write_file(RUN_PATH / "history.jsonl", '{"epoch": 1, "loss": 2, "accuracy": 0}\n')
    shutil.copy(FORMAT_1_DIRECTORY / "word.safetensors", RUN_PATH / "best.safetensors")


@pytest.fixture(params=[("--out", "embeddings"), ("--model", "best.safetensors")], ids=str)
def export_flags(request, saved_run):
    """Flags with which the export goes to `embeddings/`, outside any run directory."""
    shutil.copy(RUN_PATH / "best.safetensors", "best.safetensors")
    return request.param


def test_failed_atomic_write_keeps_the_existing_file():
    def write_and_fail(staged_path):
        staged_path.write_text("partial")
        raise OSError("No space left on device")

    path = write_file("file", "original")
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, write_and_fail)
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"file": "original"}


def test_plot_keeps_an_existing_output_file(invoke_cli, saved_run):
    path = write_file("a.svg", "original")
    invoke_cli("plot", "--out", path, error="--overwrite")
    assert path.read_text() == "original"


def test_plot_replaces_an_existing_output_file_with_overwrite(invoke_cli, saved_run):
    path = write_file("a.svg", "original")
    invoke_cli("plot", "--out", path, "--overwrite")
    assert "<svg" in path.read_text()


def test_plot_replaces_its_default_file_in_the_run_directory(invoke_cli, saved_run):
    path = write_file(RUN_PATH / "curves.png", "stale")
    invoke_cli("plot")
    assert b"PNG" in path.read_bytes()


@EMBEDDING_FILES
def test_embeddings_export_writes_nothing_if_a_file_exists(invoke_cli, export_flags, filename):
    path = write_file(f"embeddings/{filename}", "original")
    invoke_cli("embeddings", "export", *export_flags, error="--overwrite")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "original"


@EMBEDDING_FILES
def test_embeddings_export_replaces_a_file_with_overwrite(invoke_cli, export_flags, filename):
    path = write_file(f"embeddings/{filename}", "original")
    invoke_cli("embeddings", "export", *export_flags, "--overwrite")
    assert path.read_bytes() != b"original"


@EMBEDDING_FILES
def test_embeddings_export_replaces_its_files_in_the_run_directory(invoke_cli, saved_run, filename):
    invoke_cli("embeddings", "export", "--out", "expected")
    path = write_file(RUN_PATH / "embeddings" / filename, "stale")
    invoke_cli("embeddings", "export")
    assert path.read_bytes() == Path("expected", filename).read_bytes()


@pytest.mark.parametrize("function_name", ["numpy.savetxt", "pathlib.Path.write_text"])
def test_full_disk_leaves_no_embeddings_file(invoke_cli, saved_run, monkeypatch, function_name):
    monkeypatch.setattr(function_name, write_partial_file)
    invoke_cli("embeddings", "export", "--out", "embeddings", error="No space left")
    assert not any(Path("embeddings").iterdir())


def test_full_disk_keeps_the_previous_plot(invoke_cli, saved_run, monkeypatch):
    path = write_file("a.png", "original")
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, path, **_: write_partial_file(path)
    )
    invoke_cli("plot", "--out", path, "--overwrite", error="No space left")
    assert path.read_text() == "original"
