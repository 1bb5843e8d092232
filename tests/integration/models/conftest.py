"""Fixtures for the tests of the generator variants."""

from contextlib import chdir

import pytest
from click.testing import CliRunner

from textgen.cli import cli
from textgen.training.backends import initialize_device


@pytest.fixture(scope="session")
def cpu():
    return initialize_device("cpu", "float32")


@pytest.fixture(scope="session")
def invoke_cli_in():
    """Like `invoke_cli`, for a fixture that several tests share. It takes a working directory."""

    def invoke(directory, *arguments):
        with chdir(directory):
            result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return invoke
