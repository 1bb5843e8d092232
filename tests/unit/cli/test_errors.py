"""Reporting errors with the running command's flags."""

import click
import pytest
from click.testing import CliRunner

from tests.support.commands import list_commands
from tests.support.files import FORMAT_1_DIRECTORY, write_file
from textgen.cli.errors import ErrorReportingCommand
from textgen.errors import TextgenError
from textgen.messages import Message

GENERATOR_FLAG = f"--model={FORMAT_1_DIRECTORY / 'word.safetensors'}"
CLASSIFIER_FLAG = f"--model={FORMAT_1_DIRECTORY / 'linear.safetensors'}"


def test_every_command_reports_errors():
    assert all(isinstance(command, ErrorReportingCommand) for command in list_commands().values())


@pytest.mark.parametrize(
    ("error", "expected_stderr"),
    [
        (TextgenError(Message("Set `overwrite=True`.")), "Error: Set --overwrite.\n"),
        (TextgenError("No file `a_b` \x1b[2J"), "Error: No file `a_b` \\x1b[2J\n"),
        (MemoryError(), "Error: Out of memory. Use less text or a smaller model.\n"),
    ],
    ids=["parameter", "plain string", "out of memory"],
)
def test_expected_error_is_printed_with_exit_status_1(error, expected_stderr):
    @click.command(cls=ErrorReportingCommand)
    def command():
        raise error

    result = CliRunner().invoke(command, catch_exceptions=False)
    assert result.stderr == expected_stderr
    assert result.exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["generate", GENERATOR_FLAG, "-n", 0], "Error: -n must be between"),
        (["generate", GENERATOR_FLAG, "--top-k", 0], "Error: --top-k must be between"),
        (["next", GENERATOR_FLAG, "--top", 0], "Error: --top must be between"),
        (["embeddings", "near", "the", GENERATOR_FLAG, "-n", 0], "Error: -n must be between"),
        (["tokenize", "a.txt", "--hash", 1], "Error: --hash must be between"),
        (["tokenize", "a.txt", "--pad", 0], "Error: --pad must be between"),
        (["tokenize", "a.txt", "--pad-value", 2**31], "Error: --pad-value must be between"),
        (["classify", "eval", "a.txt", CLASSIFIER_FLAG, "--plot", "a.txt"], "Error: --plot must"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_error_names_the_flag_of_the_running_command(invoke_cli, arguments, expected):
    write_file("a.txt", "the sea")
    invoke_cli(*arguments, error=expected)
