"""The mapping between the library's parameters and command-line flags.

`derive_flags` turns option declarations into click options, and `format_flag` spells a parameter
that a message refers to. A flag that is declared by hand is named after the library's parameter,
as in `click.option("--hash", "hash_size")`, so that `format_flag` finds it too.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click

from textgen.cli.completion import ModelType
from textgen.cli.help import GroupedOption
from textgen.options import OptionGroup, Options, OptionSpec, get_option_specs

Decorator = Callable[[Any], Any]

# The fields of `RunOptions` that select how an input file is read.
INPUT_OPTION_NAMES = ("encoding", "text_column", "label_column", "delimiter", "sheet")

# The boolean options that have a second flag, which sets them to False.
_NEGATIVE_FLAGS = {
    "lower": "--keep-case",
    "strip_punctuation": "--keep-punctuation",
    "strip_html": "--keep-html",
}
# The repeatable options in whose values the two characters \n stand for a line break.
_OPTIONS_WITH_NEWLINE_ESCAPES = ("ban", "stop")
# The options whose value is a saved model's name or path.
_MODEL_OPTION_NAMES = ("init",)

model_flag = click.option(
    "--model",
    type=ModelType(),
    metavar="MODEL",
    help="A name from `textgen models`, a run directory or a model file. [default: the newest]",
)
# `info` and `plot` also take their model as an argument.
model_argument = click.argument("model_path", required=False, type=ModelType(), metavar="[MODEL]")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def declare_flag(*names: str, group: OptionGroup | None, **settings: Any) -> Decorator:
    """Like `click.option`, for a flag that `--help` lists under `group`."""
    return click.option(*names, cls=GroupedOption, group=group, **settings)


def derive_flags(
    options_class: type[Options],
    names: Sequence[str] | None = None,
    *,
    exclude: Collection[str] = (),
    default_descriptions: Mapping[str, str] | None = None,
) -> Decorator:
    """Return a decorator that adds a flag to a command for each option of `options_class`.

    An omitted flag is passed to the command as None (False for a switch, and empty if it is
    repeatable). Filter with `drop_none`, so that the library applies its own default.

    Args:
        options_class: Declares the type, choices, default and help of each option.
        names: The options to add. The default is all of them.
        exclude: The options to leave out.
        default_descriptions: For `--help`, the defaults that the command overrides, by name.
    """
    specs = get_option_specs(options_class)
    if names is None:
        names = sorted(specs, key=lambda name: name not in vars(options_class))  # inherited last
    descriptions = default_descriptions or {}
    flags = [
        _derive_flag(specs[name], descriptions.get(name)) for name in names if name not in exclude
    ]

    def add_flags(function: Any) -> Any:
        for flag in reversed(flags):  # stacked decorators are applied from the bottom up
            function = flag(function)
        return function

    return add_flags


def drop_none(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `values` whose value is not None."""
    return {name: value for name, value in values.items() if value is not None}


def format_flag(name: str, value: str | None) -> str:
    """Spell a parameter as the running command does. This is a `ParameterFormatter`.

    For example, `top_k=5` is "--top-k 5", `overwrite=True` is "--overwrite" and `lower=False` is
    "--keep-case".

    Args:
        name: The parameter's Python name. It may belong to another command.
        value: The text of its value, or None to spell the name alone.
    """
    parameter = _find_parameter(name)
    if isinstance(parameter, click.Argument):
        return parameter.human_readable_name.strip("[].")  # as in the usage line: [TEXT]...
    flag = parameter.opts[0] if parameter else _get_default_flag(name)
    if value is None or value == "True":
        return flag
    if value == "False":
        return _NEGATIVE_FLAGS.get(name, f"no {flag}")
    return f"{flag} {value}"


def _find_parameter(name: str) -> click.Parameter | None:
    context = click.get_current_context(silent=True)
    parameters = context.command.params if context else []
    return next((parameter for parameter in parameters if parameter.name == name), None)


def _get_default_flag(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def _derive_flag(spec: OptionSpec, default_description: str | None) -> Decorator:
    flag = _get_default_flag(spec.name)
    value_types = _get_value_types(spec.annotation)
    help_sentences = [spec.help]
    settings: dict[str, Any] = {}
    if spec.name in _NEGATIVE_FLAGS:
        flag = f"{flag}/{_NEGATIVE_FLAGS[spec.name]}"
        settings["default"] = None
    elif value_types == {bool}:
        settings["is_flag"] = True
    elif Sequence[str] in value_types:
        settings["multiple"] = True
        help_sentences.append("Repeatable.")
    else:
        settings["type"] = _select_click_type(spec, value_types)
    if spec.name in _OPTIONS_WITH_NEWLINE_ESCAPES:
        settings["callback"] = _unescape_newlines
        help_sentences.append(r"\n is a line break.")
    default_description = default_description or _describe_default(spec)
    if default_description:
        help_sentences.append(f"[default: {default_description}]")
    help_text = " ".join(help_sentences)
    return declare_flag(flag, group=spec.group, metavar=spec.metavar, help=help_text, **settings)


def _get_value_types(annotation: Any) -> set[Any]:
    """Return the members of a union other than None, or else the single type `annotation`."""
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return set(members) - {NoneType}


def _select_click_type(spec: OptionSpec, value_types: set[Any]) -> click.ParamType[Any]:
    # The library validates `spec.bounds`, so that its error is the same in every front end.
    if spec.choices is not None:
        return click.Choice(list(spec.choices))
    if spec.name in _MODEL_OPTION_NAMES:
        return ModelType()
    if value_types == {int}:
        return click.INT
    if value_types == {float}:
        return click.FLOAT
    if any(get_origin(value_type) is os.PathLike for value_type in value_types):
        return click.Path()
    return click.STRING


def _describe_default(spec: OptionSpec) -> str | None:
    if spec.name in _NEGATIVE_FLAGS:
        flag = _get_default_flag(spec.name) if spec.default else _NEGATIVE_FLAGS[spec.name]
        return flag.removeprefix("--")
    if spec.default is None or spec.default is False or spec.default == ():
        return None
    return str(spec.default)


def _unescape_newlines(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> list[str]:
    return [text.replace(r"\n", "\n") for text in texts]
