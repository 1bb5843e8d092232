"""Listing the saved models."""

import math
from datetime import UTC, datetime

import pytest

import textgen
from tests.support.files import FORMAT_1_DIRECTORY, FORMAT_2_DIRECTORY, write_file
from tests.support.runs import create_run
from textgen.storage.checkpoint import Checkpoint
from textgen.storage.run_directory import lock_run_directory
from textgen.storage.schema import GENERATOR

FIXTURE_PATHS = [
    *FORMAT_1_DIRECTORY.glob("*.safetensors"),
    *FORMAT_2_DIRECTORY.glob("*.safetensors"),
]


def test_summary_has_the_scores_of_the_loaded_models_newest_first():
    directory = create_run("poems", modified_time=1000)
    create_run("reviews", "nb", modified_time=2000)
    classifier, generator = textgen.list_models()
    assert (classifier.name, classifier.kind) == ("reviews", "classifier")
    assert classifier.score == textgen.load("reviews").report["valid_accuracy"]
    assert generator.score == math.exp(textgen.load("poems").report["valid_loss"])
    assert generator.size == sum(path.stat().st_size for path in directory.iterdir())
    assert generator.modified == datetime.fromtimestamp(1000, UTC)


def test_every_older_model_is_listed_without_a_source():
    for index, path in enumerate(FIXTURE_PATHS):
        write_file(f"checkpoints/{index}.safetensors", path.read_bytes())
    summaries = textgen.list_models()
    assert len(summaries) == len(FIXTURE_PATHS)
    assert {(summary.source, summary.error) for summary in summaries} == {(None, None)}


def test_listing_does_not_read_the_weights():
    path = create_run("poems") / "best.safetensors"
    path.write_bytes(path.read_bytes()[:-8] + b"overflow")
    with pytest.raises(textgen.TextgenError, match="checksum"):
        textgen.load("poems")
    assert textgen.list_models()[0].kind == "generator"


@pytest.mark.parametrize(
    "write_model",
    [
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        Checkpoint(GENERATOR, {}, {}).write,
        Checkpoint(GENERATOR, {"report": {"valid_loss": "low"}}, {}).write,
    ],
    ids=["truncated", "no report", "invalid score"],
)
def test_corrupt_model_is_listed_as_unreadable(write_model):
    create_run("intact", modified_time=1)
    write_model(create_run("corrupt") / "best.safetensors")
    corrupt, intact = textgen.list_models()
    assert (corrupt.kind, intact.kind) == ("unreadable", "generator")
    assert "is corrupt" in corrupt.error


def test_source_is_kept_by_save_and_omitted_by_export():
    with lock_run_directory(None, "poems.txt") as directory:
        directory.source_description = "private diary.txt"
        directory.save([], Checkpoint.read(FORMAT_2_DIRECTORY / "word.safetensors"))
    textgen.load("poems").save("checkpoints/copy.safetensors")
    export = textgen.export("poems", out="checkpoints/export.safetensors", allow_reciting=True)
    assert {summary.name: summary.source for summary in textgen.list_models()} == {
        "poems": "private diary.txt",
        "copy.safetensors": "private diary.txt",
        "export.safetensors": None,
    }
    assert b"private diary" not in export.path.read_bytes()
