import copy
import pickle

import pytest

from textgen.errors import ParameterError
from textgen.messages import Message, render_message


def format_upper_case(name, value):
    return name.upper() if value is None else f"{name.upper()}:{value}"


def test_message_is_a_string_with_python_keywords():
    message = Message("Set `top_k={count}` or `beam`.", count=3)
    assert message == "Set `top_k=3` or `beam`."


def test_render_message_respells_parameters_in_nested_messages():
    message = Message("Lower `beam`. {advice}", advice=Message("Or set `plain=True`."))
    assert render_message(message, format_upper_case) == "Lower BEAM. Or set PLAIN:True."


def test_field_values_are_never_parsed():
    message = Message("Cannot read {path}.", path="`epochs` {x}")
    assert render_message(message, format_upper_case) == "Cannot read `epochs` {x}."


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_parameter_error_survives_copying(clone):
    error = clone(ParameterError(Message("`units` is {value}.", value="{9}"), "units", 9))
    assert (error.parameter, error.value) == ("units", 9)
    assert render_message(error.message, format_upper_case) == "UNITS is {9}."
