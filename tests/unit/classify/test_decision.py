import numpy as np
import pytest

from textgen.classify.decision import DecisionRule
from textgen.errors import ParameterError


def test_class_weights_can_select_a_less_probable_class():
    probabilities = np.array([[0.7, 0.3], [0.9, 0.1]])
    assert DecisionRule(class_weights=(1, 4)).select_classes(probabilities).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "class_weights", "expected_class"),
    [
        (["fraud", "ok"], (), 1),
        (["fraud", "ok"], (5, 1), 0),
        (["0", "1"], (5, 1), 1),
        (["a", "b", "c"], (), None),
    ],
)
def test_the_default_positive_class(labels, class_weights, expected_class):
    rule = DecisionRule(class_weights).with_threshold(0.5, None, labels)
    assert rule.positive_class == expected_class


@pytest.mark.parametrize(
    ("threshold", "positive", "parameter"),
    [
        (2, None, "threshold"),
        ("0.5", None, "threshold"),
        (None, "yes", "positive"),
        (0.5, "maybe", "positive"),
    ],
)
def test_an_invalid_override_names_its_parameter(threshold, positive, parameter):
    with pytest.raises(ParameterError) as error_info:
        DecisionRule().with_threshold(threshold, positive, ["no", "yes"])
    assert error_info.value.parameter == parameter
