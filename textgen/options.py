"""Declaring an option once, with its type, default, valid values and help text.

    @dataclass(frozen=True, kw_only=True)
    class GenerationConfig(Options):
        top_p: float = option(1.0, "Nucleus sampling threshold.", bounds=(0, 1))

Python keyword arguments, command-line flags and HTTP fields are all derived from the declaration.
"""

import inspect
import numbers
import os
from annotationlib import Format
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import wraps
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from textgen.errors import ParameterError, TextgenError, validate_choice, validate_range
from textgen.messages import Message

# For each annotation that is checked: the class that an argument must have, and its description.
_CHECKED_TYPES: dict[Any, tuple[type, str]] = {
    bool: (numbers.Integral, "True or False"),
    int: (numbers.Integral, "an integer"),
    float: (numbers.Real, "a number"),
    str: (str, "a string"),
    os.PathLike: (os.PathLike, "a path"),
    NoneType: (NoneType, "None"),
}
_MIN_SUGGESTION_SIMILARITY = 0.5  # low enough that "seed" suggests "random_seed"


class OptionGroup(StrEnum):
    """The headings under which `--help` lists options, in order."""

    # Generation
    CONTENT = "Content"
    FORM = "Verse form"
    LENGTH = "Length"
    SAMPLING = "Sampling and search"
    REPETITION = "Copying and repetition"
    # Training and classification
    RUN = "The run"
    MODEL = "The model"
    PREDICTION = "Prediction"
    INPUT = "Reading the input"
    TOKENS = "Tokens"
    STANDARDISATION = "Standardising the text"
    PADDING = "Padding"
    NETWORK = "The network"
    OPTIMIZATION = "Optimization and hardware"


@dataclass(frozen=True, kw_only=True)
class OptionSpec:
    """The declaration of one option. See `option` for the fields."""

    name: str
    annotation: Any
    default: Any
    help: str
    bounds: tuple[float, float] | None
    choices: Collection[str] | None
    metavar: str | None
    group: OptionGroup | None


def option(
    default: Any,
    help: str,
    *,
    bounds: tuple[float, float] | None = None,
    choices: Collection[str] | None = None,
    metavar: str | None = None,
    group: OptionGroup | None = None,
) -> Any:
    """Declare a field of an `Options` dataclass, in the manner of `dataclasses.field`.

    Args:
        default: The default value. None usually means that it is derived from the data.
        help: One or two sentences for `--help`.
        bounds: The inclusive minimum and maximum of a number.
        choices: The valid values of a string.
        metavar: The placeholder for the value in `--help`.
        group: The heading under which a command with many options lists this one.
    """
    metadata = {
        "help": help,
        "bounds": bounds,
        "choices": choices,
        "metavar": metavar,
        "group": group,
    }
    return field(default=default, metadata=metadata)


def get_option_specs(options_class: type[Options]) -> dict[str, OptionSpec]:
    """Return the declaration of each field of `options_class`, by name."""
    return {
        item.name: OptionSpec(
            name=item.name, annotation=item.type, default=item.default, **item.metadata
        )
        for item in fields(options_class)
    }


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base class for a set of options. It validates each field's bounds and choices.

    A subclass extends `__post_init__` with the rules that involve several options.
    """

    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            if (bounds := item.metadata["bounds"]) is not None:
                validate_range(item.name, value, *bounds)
            if (choices := item.metadata["choices"]) is not None:
                validate_choice(item.name, value, choices)


def validate_arguments[**Parameters, Result](
    options_class: type[Options] | None = None,
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Decorate a public function so that a misnamed or mistyped argument raises `TextgenError`.

    Args:
        options_class: If given, its fields replace the function's final `**options` parameter in
            the signature, so that `help()` and notebooks list them.
    """

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        signature = _build_signature(function, options_class)

        @wraps(function)
        def call_validated(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            bound = _bind_arguments(function.__name__, signature, args, kwargs)
            for name, value in bound.arguments.items():
                bound.arguments[name] = _validate_type(signature.parameters[name], value)
            return function(*bound.args, **bound.kwargs)

        call_validated.__signature__ = signature  # type: ignore[attr-defined]
        return call_validated

    return decorate


def _build_signature(
    function: Callable[..., Any], options_class: type[Options] | None
) -> inspect.Signature:
    # FORWARDREF, because an annotation may name a type that is imported only for type checkers.
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    if options_class is None:
        return signature
    explicit_parameters = list(signature.parameters.values())[:-1]
    option_parameters = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=spec.default, annotation=spec.annotation
        )
        for name, spec in get_option_specs(options_class).items()
    ]
    return signature.replace(parameters=explicit_parameters + option_parameters)


def _bind_arguments(
    function_name: str, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    for name, value in kwargs.items():
        if name not in signature.parameters:
            advice = _suggest_parameter(name, signature, args)
            message = f"{function_name}() has no parameter {name!r}. {advice}"
            raise ParameterError(message, name, value)
    try:
        return signature.bind(*args, **kwargs)
    except TypeError as error:
        keywords = [
            f"{name}=..."
            for name, parameter in signature.parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        ]
        example = f", as in {', '.join(keywords[:2])}" if keywords else ""
        raise TextgenError(f"{function_name}(): {error}. Pass them by keyword{example}.") from None


def _suggest_parameter(name: str, signature: inspect.Signature, args: tuple[Any, ...]) -> str:
    """Name the model's other methods that accept `name`, or else a similar parameter."""
    from difflib import get_close_matches

    if "self" in signature.parameters:
        methods = inspect.getmembers(type(args[0]), lambda item: hasattr(item, "__signature__"))
        alternatives = [
            f"model.{method_name}()"
            for method_name, method in methods
            if name in method.__signature__.parameters
        ]
        if alternatives:
            return f"It belongs to {' and '.join(alternatives)}."
    matches = get_close_matches(name, signature.parameters, 1, _MIN_SUGGESTION_SIMILARITY)
    return f"Did you mean {matches[0]}?" if matches else "help() lists its parameters."


def _validate_type(parameter: inspect.Parameter, value: Any) -> Any:
    """Return `value`, with a NumPy scalar converted to Python's. Only scalar types are checked."""
    annotation = parameter.annotation
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    types = [get_origin(member) or member for member in members]
    if not all(member in _CHECKED_TYPES for member in types):
        return value
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, tuple(_CHECKED_TYPES[member][0] for member in types)):
        return value
    descriptions = [_CHECKED_TYPES[member][1] for member in types if member is not NoneType]
    message = Message(
        "`{name}` must be {expected}, not {value!r:.60}.",
        name=parameter.name,
        expected=" or ".join(descriptions),
        value=value,
    )
    raise ParameterError(message, parameter.name, value)
