import pytest

from textgen.errors import ParameterError
from textgen.generation.config import GenerationConfig


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"temperature": -1}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"min_chars": 10, "max_chars": 9}, "max_chars"),
        ({"form": "ode"}, "form"),
        ({"include": [" "]}, "include"),
        ({"ban": " "}, "ban"),
        ({"stop": ""}, "stop"),
        ({"ends_with": " "}, "ends_with"),
        ({"about": " "}, "about"),
        ({"rhyme": "A1"}, "rhyme"),
        ({"acrostic": "A" * 201}, "acrostic"),
        ({"syllables": "8,x"}, "syllables"),
        ({"syllables": [41]}, "syllables"),
        ({"syllables": [8] * 201}, "syllables"),
        ({"form": "sonnet", "num_lines": 10_000}, "num_lines"),
        ({"allow_copies": True, "copy_length": 9}, "allow_copies"),
        ({"rhyme": "AA", "sentences": 2}, "sentences"),
    ],
)
def test_invalid_option_raises_error_naming_parameter(options, parameter):
    with pytest.raises(ParameterError) as raised:
        GenerationConfig(**options)
    assert raised.value.parameter == parameter


@pytest.mark.parametrize(("parameter", "value"), [("include", "sea"), ("ban", "\n"), ("stop", " ")])
def test_single_phrase_becomes_tuple(parameter, value):
    assert getattr(GenerationConfig(**{parameter: value}), parameter) == (value,)


@pytest.mark.parametrize(
    ("syllables", "expected"), [("8,6", [8, 6]), ("5-7-5", [5, 7, 5]), (8, [8]), ((8, 6), [8, 6])]
)
def test_syllable_counts_are_parsed(syllables, expected):
    assert GenerationConfig(syllables=syllables).syllable_counts == expected


def test_free_form_is_not_a_form_request():
    assert not GenerationConfig(form="free").requests_form
