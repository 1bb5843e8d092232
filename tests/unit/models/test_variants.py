"""Choosing the class of a generator."""

import pytest

from tests.support.files import FORMAT_2_DIRECTORY
from textgen.models.adapter.model import AdapterModel
from textgen.models.bilstm.model import BiLSTMModel
from textgen.models.textbook.model import TextbookModel
from textgen.models.training.options import TrainOptions
from textgen.models.variants import load_generator, select_model_class


@pytest.mark.parametrize(
    ("options", "expected_class"),
    [({}, BiLSTMModel), ({"preset": "textbook"}, TextbookModel), ({"base": "small"}, AdapterModel)],
)
def test_options_select_the_variant(options, expected_class):
    assert select_model_class(TrainOptions(**options)) is expected_class


@pytest.mark.parametrize(
    ("name", "expected_class"),
    [("word", BiLSTMModel), ("textbook", TextbookModel), ("base", AdapterModel)],
)
def test_file_loads_as_its_variant(name, expected_class):
    assert type(load_generator(FORMAT_2_DIRECTORY / f"{name}.safetensors")) is expected_class
