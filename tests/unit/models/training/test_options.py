"""Combinations of training options."""

import pytest

from textgen.errors import ParameterError
from textgen.models.training.options import TrainOptions


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"pretokenized": True, "level": "char"}, "level"),
        ({"preset": "textbook", "level": "subword"}, "level"),
        ({"base": "small", "level": "char"}, "level"),
        ({"base": "small", "preset": "textbook"}, "preset"),
        ({"base": "small", "pretokenized": True}, "pretokenized"),
        ({"no_labels": True, "label_column": "author"}, "no_labels"),
        ({"forward_only": True, "window": 3}, "window"),
    ],
)
def test_conflicting_options_are_rejected(options, parameter):
    with pytest.raises(ParameterError) as raised:
        TrainOptions(**options)
    assert raised.value.parameter == parameter
