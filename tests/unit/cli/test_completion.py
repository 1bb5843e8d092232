"""Completing model names in the shell."""

import pytest
from click.testing import CliRunner

from tests.support.runs import create_run
from textgen.cli import cli


def complete_line(line, shell="bash"):
    env = {
        "_TEXTGEN_COMPLETE": f"{shell}_complete",
        "COMP_WORDS": f"textgen {line}",
        "COMP_CWORD": str(len(line.split(" "))),
    }
    return CliRunner().invoke(cli, prog_name="textgen", env=env).stdout.splitlines()


@pytest.mark.parametrize(
    "arguments",
    ["generate --model", "classify eval --model", "train --init", "info", "plot", "models remove"],
)
def test_model_name_is_completed(arguments):
    for index, name in enumerate(["irish", "irish-2", "reviews"]):
        create_run(name, modified_time=index)
    assert complete_line(f"{arguments} ir") == ["plain,irish-2", "plain,irish"]


def test_path_is_completed_if_no_name_matches():
    create_run("irish")
    assert complete_line("generate --model ./ir") == ["file,./ir"]


def test_name_is_quoted_for_bash_only():
    create_run("Dr. Seuss $(date)")
    assert complete_line("info Dr") == ["plain,'Dr. Seuss $(date)'"]
    assert "Dr. Seuss $(date)" in complete_line("info Dr", shell="zsh")
