"""Deriving flags from option declarations, and spelling parameters as flags."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import click
import pytest
from click.testing import CliRunner

from textgen.cli.flags import derive_flags, drop_none, format_flag
from textgen.options import Options, option
from textgen.text.files import PathLike


@dataclass(frozen=True, kw_only=True)
class BaseOptions(Options):
    out: PathLike | None = option(None, "The output directory.", metavar="DIR")


@dataclass(frozen=True, kw_only=True)
class ExampleOptions(BaseOptions):
    top_k: int | None = option(None, "The number of candidates.", metavar="N")
    temperature: float = option(0.9, "The temperature.", metavar="X")
    cell: str = option("lstm", "The cell.", choices=("lstm", "gru"))
    plain: bool = option(False, "Disable the search.")
    lower: bool = option(True, "Convert to lower case.")
    include: Sequence[str] = option((), "A required word.")
    stop: Sequence[str] = option((), "A stop sequence.")


def build_command(*args, **kwargs):
    @click.command()
    @derive_flags(ExampleOptions, *args, **kwargs)
    def command(**options):
        click.echo(json.dumps(drop_none(options)))

    return command


def parse_arguments(*arguments):
    return json.loads(CliRunner().invoke(build_command(), arguments).stdout)


def get_parameters(command):
    return {parameter.name: parameter for parameter in command.params}


@pytest.mark.parametrize(
    ("arguments", "name", "expected"),
    [
        (["--top-k", "5"], "top_k", 5),
        (["--temperature", "0.5"], "temperature", 0.5),
        (["--cell", "gru"], "cell", "gru"),
        (["--plain"], "plain", True),
        (["--lower"], "lower", True),
        (["--keep-case"], "lower", False),
        (["--include", "a", "--include", r"b\n"], "include", ["a", r"b\n"]),
        (["--stop", r"a\n"], "stop", ["a\n"]),
    ],
)
def test_flag_is_parsed_as_the_declared_type(arguments, name, expected):
    assert parse_arguments(*arguments)[name] == expected


def test_omitted_flags_do_not_override_defaults():
    assert parse_arguments() == {"plain": False, "include": [], "stop": []}


@pytest.mark.parametrize("arguments", [["--top-k", "1.5"], ["--cell", "transformer"]])
def test_invalid_value_is_a_usage_error(arguments):
    assert CliRunner().invoke(build_command(), arguments).exit_code == 2


def test_path_option_is_a_click_path():
    assert isinstance(get_parameters(build_command())["out"].type, click.Path)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("top_k", "The number of candidates."),
        ("temperature", "The temperature. [default: 0.9]"),
        ("plain", "Disable the search."),
        ("lower", "Convert to lower case. [default: lower]"),
        ("include", "A required word. Repeatable."),
    ],
)
def test_help_is_derived_from_the_declaration(name, expected):
    assert get_parameters(build_command())[name].help == expected


def test_default_description_replaces_the_declared_default():
    command = build_command(default_descriptions={"cell": "the model's"})
    assert get_parameters(command)["cell"].help == "The cell. [default: the model's]"


def test_names_select_and_order_the_flags():
    assert list(get_parameters(build_command(["plain", "top_k"]))) == ["plain", "top_k"]


def test_flags_default_to_the_options_not_excluded_with_inherited_ones_last():
    command = build_command(exclude=["temperature", "cell", "lower", "include", "stop"])
    assert list(get_parameters(command)) == ["top_k", "plain", "out"]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("top_k", None, "--top-k"),
        ("top_k", "5", "--top-k 5"),
        ("overwrite", "True", "--overwrite"),
        ("lower", "False", "--keep-case"),
        ("plain", "False", "no --plain"),
        ("n", None, "-n"),
    ],
)
def test_format_flag_without_a_running_command(name, value, expected):
    assert format_flag(name, value) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("n", "--top"), ("texts", "TEXT"), ("top_k", "--top-k")]
)
def test_format_flag_prefers_the_running_command(name, expected):
    parameters = [
        click.Option(["--top", "n"]),
        click.Argument(["texts"], nargs=-1, metavar="[TEXT]..."),
    ]
    with click.Context(click.Command("example", params=parameters)):
        assert format_flag(name, None) == expected
