"""The groups and the examples in `--help`."""

import re
import shlex

import click
import pytest

from tests.support.commands import list_commands
from textgen.classify import ClassifyOptions
from textgen.generation.config import GenerationConfig
from textgen.models.training.options import TrainOptions
from textgen.options import get_option_specs

COMMANDS = list_commands()
EVERY_COMMAND = pytest.mark.parametrize("names", COMMANDS, ids=" ".join)


def parse_flags_by_heading(help_text):
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_text, re.MULTILINE)
    return {heading: re.findall(r"^  (-[\w-]+)", body, re.MULTILINE) for heading, body in sections}


@pytest.mark.parametrize("options_class", [GenerationConfig, TrainOptions, ClassifyOptions])
def test_every_option_declares_a_group(options_class):
    specs = get_option_specs(options_class).values()
    assert [spec.name for spec in specs if spec.group is None] == []


@EVERY_COMMAND
def test_help_lists_each_flag_once_in_a_short_section(invoke_cli, names):
    sections = parse_flags_by_heading(invoke_cli(*names, "--help").stdout).values()
    expected_flags = [
        parameter.opts[0]
        for parameter in COMMANDS[names].params
        if isinstance(parameter, click.Option)
    ]
    assert sorted(flag for flags in sections for flag in flags) == sorted([*expected_flags, "-h"])
    assert max(map(len, sections)) <= 12


def test_flag_is_listed_under_its_declared_group(invoke_cli):
    flags_by_heading = parse_flags_by_heading(invoke_cli("generate", "--help").stdout)
    assert flags_by_heading["Verse form"] == ["--form", "--rhyme", "--syllables", "--acrostic"]


@pytest.mark.parametrize("names", [(), ("classify",), ("embeddings",), ("models",)])
def test_list_of_commands_truncates_no_summary(invoke_cli, names):
    assert "..." not in invoke_cli(*names, "--help").stdout.partition("Commands:")[2]


def test_short_command_has_no_groups(invoke_cli):
    help_text = invoke_cli("next", "--help").stdout
    assert list(parse_flags_by_heading(help_text)) == ["Options", "Examples"]


@EVERY_COMMAND
def test_help_shows_examples_that_the_command_accepts(invoke_cli, names):
    command = COMMANDS[names]
    help_lines = invoke_cli(*names, "--help").stdout.splitlines()
    assert command.examples
    for example in command.examples:
        assert f"  {example}" in help_lines
        arguments = shlex.split(example)
        assert arguments[: len(names) + 1] == ["textgen", *names]
        command.make_context(names[-1], arguments[len(names) + 1 :])  # or UsageError


def test_compare_has_every_training_flag_that_needs_no_run_directory():
    train_names, compare_names = (
        {parameter.name for parameter in COMMANDS["classify", name].params}
        for name in ("train", "compare")
    )
    assert train_names - compare_names == {"out", "resume", "overwrite", "tensorboard"}
