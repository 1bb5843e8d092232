import pytest

from textgen.classify.decision import DecisionRule
from textgen.classify.verdict import build_verdict

REPORT = {"valid_accuracy": 0.75, "held_out_by_class": [8, 8], "training_examples": 18}


def describe_report(report, arch="linear"):
    return build_verdict(arch, report, ["no", "yes"], DecisionRule())


def test_the_verdict_gives_the_interval_if_the_model_has_one():
    assert "45.0% to 91.0%" in describe_report(REPORT | {"accuracy_interval": [0.45, 0.91]})
    assert "interval" not in describe_report(REPORT)


@pytest.mark.parametrize(
    ("arch", "report", "expected"),
    [
        ("linear", REPORT, True),
        ("bilstm", {"training_examples": 2}, True),
        ("encoder", REPORT, False),
        ("linear", REPORT | {"training_examples": 5000}, False),
    ],
)
def test_the_verdict_suggests_the_encoder_for_few_examples(arch, report, expected):
    assert ("`arch=encoder`" in describe_report(report, arch)) is expected
