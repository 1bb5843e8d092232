import inspect
import math
from dataclasses import dataclass

import numpy as np
import pytest

from textgen.errors import ParameterError, TextgenError
from textgen.options import Options, option, validate_arguments


@dataclass(frozen=True, kw_only=True)
class ExampleOptions(Options):
    rate: float = option(0.5, "A rate.", bounds=(0, 1))
    level: str | None = option(None, "A level.", choices=("word", "char"))
    random_seed: int = option(0, "A seed.")


@validate_arguments(ExampleOptions)
def build_options(prompt: str = "", **options):
    return ExampleOptions(**options)


@pytest.mark.parametrize(
    ("parameter", "value", "expected_message"),
    [
        ("rate", 2, "between 0 and 1, not 2"),
        ("rate", math.inf, "between 0 and 1"),
        ("rate", "0.1", "must be a number"),
        ("level", "byte", "one of word, char"),
        ("random_seed", 1.5, "must be an integer"),
        ("seed", 1, "Did you mean random_seed"),
    ],
)
def test_invalid_argument_raises_with_parameter_and_value(parameter, value, expected_message):
    with pytest.raises(ParameterError, match=expected_message) as raised:
        build_options(**{parameter: value})
    assert (raised.value.parameter, raised.value.value) == (parameter, value)


def test_nan_is_out_of_range():
    with pytest.raises(ParameterError, match="not nan"):
        ExampleOptions(rate=math.nan)


def test_extra_positional_argument_suggests_keywords():
    with pytest.raises(TextgenError, match=r"as in rate=\.\.\., level=\.\.\."):
        build_options("prompt", 0.5)


def test_numpy_scalar_becomes_a_python_number():
    assert type(build_options(random_seed=np.int64(3)).random_seed) is int


def test_signature_lists_each_option_with_its_default():
    parameters = inspect.signature(build_options).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    assert defaults == {"prompt": "", "rate": 0.5, "level": None, "random_seed": 0}
