"""Selecting a command's model by name or by default."""

import shutil

import pytest

from tests.support.files import FORMAT_2_DIRECTORY
from tests.support.runs import create_run

TEXT_PATH = FORMAT_2_DIRECTORY / "data" / "test-verse.txt"
TABLE_PATH = FORMAT_2_DIRECTORY / "data" / "reviews.csv"
GENERATE = ("generate", "--plain", "--length", 2)
# Each command that reads a model, with what it says if it selects the newest one.
COMMANDS = pytest.mark.parametrize(
    ("arguments", "kind", "name"),
    [
        (GENERATE, "generator", "sea"),
        (("next",), "generator", "sea"),
        (("eval", TEXT_PATH), "generator", "sea"),
        (("export", "--out", "a.safetensors", "--allow-reciting"), "generator", "sea"),
        (("info",), "model", "sea"),
        (("plot", "--out", "a.svg"), "model", "sea"),
        (("embeddings", "near", "the"), "model", "sea"),
        (("embeddings", "export"), "model", "sea"),
        (("classify", "predict", "fine"), "classifier", "reviews"),
        (("classify", "eval", TABLE_PATH), "classifier", "reviews"),
    ],
)


@pytest.fixture(autouse=True)
def saved_runs():
    create_run("love", modified_time=1)
    create_run("reviews", "nb", modified_time=2)
    create_run("sea", modified_time=3)


@COMMANDS
def test_command_names_the_newest_model_on_stderr(invoke_cli, arguments, kind, name):
    result = invoke_cli(*arguments)
    assert result.stderr.startswith(f"Using the newest {kind}: {name}\n")
    assert "newest" not in result.stdout


@COMMANDS
def test_command_accepts_a_name(invoke_cli, arguments, kind, name):
    create_run("newer", "nb" if kind != "classifier" else "word")
    assert "newest" not in invoke_cli(*arguments, "--model", name).stderr
    invoke_cli(*arguments, "--model", "missing", error="no model at missing")


@pytest.mark.parametrize("command", ["info", "plot"])
def test_model_argument_and_flag_conflict(invoke_cli, command):
    invoke_cli(command, "love", "--model", "sea", error="cannot be combined")


@pytest.mark.parametrize("command", [GENERATE, ("next",), ("eval",), ("classify", "predict", "a")])
@pytest.mark.parametrize("path", ["checkpoints/love", "checkpoints/love/best.safetensors", "copy"])
def test_model_path_as_the_input_is_rejected(invoke_cli, command, path):
    shutil.copyfile("checkpoints/love/best.safetensors", "copy")
    result = invoke_cli(*command, path, error=f"pass --model {path}\n")
    assert result.stdout == ""


def test_prompt_that_equals_a_name_is_continued_with_a_note(invoke_cli):
    result = invoke_cli(*GENERATE, "love")
    assert result.stdout.startswith("love")
    assert "pass --model love" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [("sea",), ("checkpoints",), ("a/b\0",), ("the " * 2000,), ("checkpoints/love", "--model=sea")],
    ids=["selected name", "directory", "null", "long", "explicit model"],
)
def test_other_prompt_is_continued_without_advice(invoke_cli, arguments):
    assert "--model" not in invoke_cli(*GENERATE, *arguments).stderr
