import pytest

from tests.support.fake_predictor import LEVELS, build_context, build_resources
from tests.support.words import split_words
from textgen.errors import ParameterError
from textgen.generation.strategies.selection import select_strategies


def generate_sample(level="word", prompt="", **options):
    context = build_context(build_resources(level=level), prompt, **options)
    return select_strategies(context)[0].generate_batch(1)[0]


@pytest.mark.parametrize("level", LEVELS)
def test_sample_contains_included_words(level):
    sample = generate_sample(level, include=["bird", "hat"], length=25)
    assert {"bird", "hat"} <= set(split_words(sample.text))


@pytest.mark.parametrize("level", LEVELS)
def test_final_phrase_ends_last_line(level):
    sample = generate_sample(level, ends_with="sea", num_lines=2)
    assert sample.text.endswith("sea")
    assert sample.ended == "ends_with"


def test_word_in_prompt_does_not_count_as_included():
    sample = generate_sample(prompt="a bird", include="bird", length=4)
    assert split_words(sample.text).count("bird") >= 2


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"include": "xylophone"}, "include"),
        ({"ends_with": "sea", "ban": "Sea"}, "ends_with"),
        ({"include": ["sea", "cat"], "length": 1}, "length"),
    ],
)
def test_unsatisfiable_phrase_error_names_parameter(options, parameter):
    with pytest.raises(ParameterError) as raised:
        generate_sample(**options)
    assert raised.value.parameter == parameter
