"""Resuming a run whose data now loads differently."""

from pathlib import Path

import pytest

import textgen
from tests.fixtures.format2.write_fixtures import resume_run
from tests.support.files import FORMAT_2_DIRECTORY, VERSE_TEXT, write_file
from textgen.data.formats import plain_text
from textgen.training.events import LogMessage

OLDER_CHECKPOINT_PATH = FORMAT_2_DIRECTORY / "runs" / "word.last.safetensors"
TEXT = "".join(VERSE_TEXT.splitlines(keepends=True)[30:100])  # not the text of that run


def resume_on_text(text, checkpoint_path, run_directory):
    """Resume a copy of `checkpoint_path` in `run_directory`, and return its messages."""
    events = []
    data_path = write_file(run_directory.with_suffix(".txt"), text)
    resume_run("generator", data_path, checkpoint_path, run_directory, on_event=events.append)
    return " ".join(event.text for event in events if isinstance(event, LogMessage))


@pytest.fixture(scope="module")
def resumed_older_run(tmp_path_factory):
    """The last checkpoint, which now has a checksum of the file's bytes, and the messages."""
    run_directory = tmp_path_factory.mktemp("older") / "run"
    messages = resume_on_text(TEXT, OLDER_CHECKPOINT_PATH, run_directory)
    return run_directory / "last.safetensors", messages


def test_older_run_continues_in_its_saved_vocabulary(resumed_older_run):
    checkpoint_path, messages = resumed_older_run
    assert "read it differently. The run continues" in messages
    saved_model = textgen.load(OLDER_CHECKPOINT_PATH)
    assert textgen.load(checkpoint_path).vocabulary.tokens == saved_model.vocabulary.tokens


def test_new_run_rejects_changed_file(resumed_older_run):
    with pytest.raises(textgen.TextgenError, match="has changed"):
        resume_on_text(TEXT + "One more line\n", resumed_older_run[0], Path("run"))


def test_new_run_accepts_same_text_in_other_bytes(resumed_older_run):
    messages = resume_on_text(TEXT.replace("\n", "\r\n"), resumed_older_run[0], Path("run"))
    assert "differently" not in messages


def test_new_run_continues_if_only_the_reader_changed(resumed_older_run, monkeypatch):
    monkeypatch.setattr(plain_text, "clean_prose", lambda text, report: text.lower())
    assert "The files are the same" in resume_on_text(TEXT, resumed_older_run[0], Path("run"))


def test_classifier_errors_name_no_option_of_generators(invoke_cli):
    table_text = (FORMAT_2_DIRECTORY / "data" / "reviews.csv").read_text("utf-8")
    table_path = write_file("a.csv", table_text)
    resume_run(
        "classifier", table_path, FORMAT_2_DIRECTORY / "runs" / "conv.last.safetensors", Path("run")
    )
    arguments = ("classify", "train", table_path, "--out", "run", "--resume", "--epochs", 100)
    invoke_cli(*arguments, "--precision", "float16", error="to its previous value.\n")

    write_file(table_path, table_text.replace(" the ", " a "))
    result = invoke_cli(*arguments, error="The training data has changed")
    assert result.stderr.endswith("Omit --resume to start a new run.\n")
