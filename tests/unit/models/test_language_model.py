"""The public methods' signatures, and a model's lifetime."""

import inspect
import weakref
from dataclasses import fields

import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY

MODEL_PATH = FORMAT_2_DIRECTORY / "word.safetensors"


@pytest.mark.parametrize(
    ("function", "options_class"),
    [
        (textgen.LanguageModel.generate, textgen.Sampling),
        (textgen.train, textgen.TrainOptions),
        (textgen.classify.train, textgen.classify.ClassifyOptions),
    ],
)
def test_every_option_is_a_typed_keyword_with_its_default(function, options_class):
    parameters = inspect.signature(function).parameters
    for field in fields(options_class):
        assert parameters[field.name].annotation == field.type
        assert parameters[field.name].default == field.default


@pytest.mark.parametrize(
    ("keyword", "expected_message"),
    [("n", "model.samples"), ("temprature", "Did you mean temperature")],
)
def test_unknown_keyword_is_rejected(keyword, expected_message):
    with pytest.raises(textgen.TextgenError, match=expected_message):
        textgen.load(MODEL_PATH).generate(**{keyword: 3})


def test_model_is_freed_without_garbage_collection():
    model = textgen.load(MODEL_PATH)
    model.generate(length=5)
    rnn_reference = weakref.ref(model.neural_lm.rnn)
    del model
    assert rnn_reference() is None
