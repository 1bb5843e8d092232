"""`textgen models` and `textgen models remove`."""

import os

import pytest

from tests.support.files import parse_json_lines, write_file
from tests.support.runs import create_run


def test_json_has_an_object_for_each_model(invoke_cli):
    create_run("textbook", "textbook", modified_time=0)
    create_run("reviews", "nb")
    newest, oldest = parse_json_lines(invoke_cli("models", "--json").stdout)
    assert list(newest) == ["name", "kind", "source", "size", "score", "modified"]
    assert (oldest["score"], oldest["modified"]) == (None, "1970-01-01T00:00:00+00:00")


def test_table_names_each_score_and_reports_a_corrupt_model(invoke_cli):
    create_run("poems", modified_time=3)
    create_run("reviews", "nb", modified_time=2)
    write_file("checkpoints/bad\x1b[2J/best.safetensors", "data")
    result = invoke_cli("models")
    corrupt_row, generator_row, classifier_row = result.stdout.splitlines()[2:]
    assert corrupt_row.split()[:2] == [r"bad\x1b[2J", "unreadable"]
    assert "perplexity" in generator_row
    assert "accuracy" in classifier_row
    assert "is corrupt" in result.stderr


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_empty_list_prints_only_a_note(invoke_cli, flags):
    result = invoke_cli("models", *flags)
    assert result.stdout == ""
    assert "There are no models" in result.stderr


@pytest.mark.parametrize(("flags", "answer"), [((), "y\n"), (("--yes",), "")])
def test_remove_deletes_each_model_once_confirmed(invoke_cli, flags, answer):
    for name in "abc":
        create_run(name)
    invoke_cli("models", "remove", "a", "b", "a", *flags, stdin=answer)
    assert os.listdir("checkpoints") == ["c"]


@pytest.mark.parametrize("answer", ["n\n", "\n", ""], ids=["no", "default", "end of input"])
def test_remove_deletes_nothing_without_confirmation(invoke_cli, answer):
    directory = create_run("a")
    write_file(directory / "notes.txt", "mine")
    result = invoke_cli("models", "remove", "a", stdin=answer, error="Nothing was removed")
    assert "To keep: notes.txt" in result.stderr
    assert (directory / "best.safetensors").exists()


def test_remove_deletes_nothing_if_one_name_is_unknown(invoke_cli):
    create_run("a")
    invoke_cli("models", "remove", "a", "b", "--yes", error="no model named 'b'")
    assert os.listdir("checkpoints") == ["a"]
