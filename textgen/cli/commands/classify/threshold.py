"""The decision threshold flags, which `classify predict` and `classify eval` share."""

from textgen.classify import Classifier
from textgen.cli.flags import declare_flag
from textgen.cli.output import write_note
from textgen.options import OptionGroup

threshold_flag = declare_flag(
    "--threshold",
    type=float,
    metavar="X",
    help="Predict the positive label if its probability is at least X. With more than two classes "
    "and no --positive, mark any prediction below X as unsure.",
    group=OptionGroup.PREDICTION,
)
positive_flag = declare_flag(
    "--positive",
    metavar="LABEL",
    help="The label that --threshold applies to. [default: the second of two]",
    group=OptionGroup.PREDICTION,
)


def report_threshold(classifier: Classifier, threshold: float | None, positive: str | None) -> None:
    """Validate `threshold` and `positive` for `classifier`, and name the positive label if any."""
    rule = classifier.decision_rule.with_threshold(threshold, positive, classifier.labels)
    if rule.positive_class is not None:
        label = classifier.labels[rule.positive_class]
        write_note(f"The label is {label} if its probability is at least {threshold:.1%}.")
