"""Files that release 0.1.0 wrote still open and resume. The fixtures are never regenerated."""

import json
from pathlib import Path

import pytest

import textgen
from tests.fixtures.format2.write_fixtures import resume_run
from tests.support.files import FORMAT_1_DIRECTORY, FORMAT_2_DIRECTORY, write_file
from tests.support.weights import read_history
from textgen.training.events import LogMessage

EXPECTED = json.loads((FORMAT_1_DIRECTORY / "expected.json").read_text("utf-8"))
GENERATOR_NAMES = [name for name, loss in EXPECTED["outputs"].items() if isinstance(loss, float)]
CLASSIFIER_NAMES = [name for name in EXPECTED["outputs"] if name not in GENERATOR_NAMES]
RUNS_DIRECTORY = FORMAT_1_DIRECTORY / "runs"
EXPECTED_RUN_SCORES = json.loads((RUNS_DIRECTORY / "expected.json").read_text("utf-8"))
# The current defaults would redact and clean this data, select other files and columns from it,
# and split it differently.
KIND_AND_DATA_BY_RUN = {
    "diary": ("generator", RUNS_DIRECTORY / "diary"),
    "songs": ("generator", RUNS_DIRECTORY / "songs.csv"),
    "reviews": ("classifier", RUNS_DIRECTORY / "reviews.csv"),
}


def load_fixture(name):
    return textgen.load(FORMAT_1_DIRECTORY / f"{name}.safetensors")


def resume_and_collect_messages(kind, data_path, checkpoint_path, run_directory):
    events = []
    resume_run(kind, data_path, checkpoint_path, run_directory, on_event=events.append)
    return " ".join(event.text for event in events if isinstance(event, LogMessage))


@pytest.fixture(scope="module", params=KIND_AND_DATA_BY_RUN)
def finished_run_directory(request, tmp_path_factory):
    """The directory of a format 1 run that was resumed to its end. It is named after the run."""
    name = request.param
    run_directory = tmp_path_factory.mktemp("runs") / name
    checkpoint_path = RUNS_DIRECTORY / f"{name}.last.safetensors"
    resume_run(*KIND_AND_DATA_BY_RUN[name], checkpoint_path, run_directory)
    return run_directory


@pytest.mark.parametrize("name", GENERATOR_NAMES)
def test_generator_gives_the_recorded_loss(name):
    model = load_fixture(name)
    if model.labels:
        path = write_file("test.csv", f"text,label\n{EXPECTED['text']},negative")
    else:
        path = write_file("test.txt", EXPECTED["text"])
    assert model.evaluate(path).loss == pytest.approx(EXPECTED["outputs"][name], abs=1e-4)


@pytest.mark.parametrize("name", GENERATOR_NAMES)
def test_generator_continues_a_prompt(name):
    assert len(load_fixture(name).generate("The", length=5)) > len("The")


@pytest.mark.parametrize("name", CLASSIFIER_NAMES)
def test_classifier_gives_the_recorded_probabilities(name):
    probabilities = load_fixture(name).predict(EXPECTED["text"]).probabilities
    assert probabilities == pytest.approx(EXPECTED["outputs"][name], abs=1e-4)


@pytest.mark.parametrize(
    ("directory", "version"), [(FORMAT_1_DIRECTORY, 1), (FORMAT_2_DIRECTORY, 2)]
)
def test_info_reports_the_format_version_of_the_file(invoke_cli, directory, version):
    result = invoke_cli("info", directory / "word.safetensors", "--json")
    assert json.loads(result.stdout)["format_version"] == version


def test_run_resumes_to_the_recorded_scores(finished_run_directory):
    expected_scores = EXPECTED_RUN_SCORES[finished_run_directory.name]
    final_record = read_history(finished_run_directory)[-1]
    scores = {key: final_record[key] for key in expected_scores}
    assert scores == pytest.approx(expected_scores, abs=1e-3)


def test_resumed_run_still_recognizes_its_data(finished_run_directory):
    kind, data_path = KIND_AND_DATA_BY_RUN[finished_run_directory.name]
    checkpoint_path = finished_run_directory / "last.safetensors"
    messages = resume_and_collect_messages(kind, data_path, checkpoint_path, Path("run"))
    assert "has finished" in messages
    assert "has changed" not in messages


def test_run_continues_with_a_message_if_no_columns_give_its_checksum():
    data_path = FORMAT_2_DIRECTORY / "data" / "reviews.csv"
    checkpoint_path = RUNS_DIRECTORY / "reviews.last.safetensors"
    messages = resume_and_collect_messages("classifier", data_path, checkpoint_path, Path("run"))
    assert "has changed" in messages


def test_run_rejects_changed_running_text():
    data_path = FORMAT_2_DIRECTORY / "data" / "verse.txt"
    with pytest.raises(textgen.TextgenError, match="has changed"):
        resume_run("generator", data_path, RUNS_DIRECTORY / "diary.last.safetensors", Path("run"))
