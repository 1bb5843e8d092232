"""A summary in sentences of a classifier's validation scores."""

import math
from typing import Any

import numpy as np

from textgen.classify.decision import DecisionRule
from textgen.classify.options import ZERO_SHOT_ARCH
from textgen.data.labels import Label
from textgen.data.report import format_count, format_list
from textgen.messages import Message

_MIN_GAIN_OVER_BASELINE = 0.01
# The encoder gains over 15 points on yelp, which has 400, and about 2 on sets that have thousands.
_SUFFICIENT_EXAMPLES_PER_CLASS = 500


def build_verdict(
    arch: str, report: dict[str, Any], labels: list[Label], decision_rule: DecisionRule
) -> str:
    """Describe a classifier's scores and, if it had few examples, what would improve them.

    Args:
        arch: The name of the classifier's architecture.
        report: See `metrics.build_validation_report`.
        labels: The classifier's labels, in class order.
        decision_rule: The classifier's rule. If it has class weights, macro F1 is compared too.
    """
    if arch == ZERO_SHOT_ARCH:
        return "The classifier was not trained on examples, so there is no score."
    summary = _describe_scores(report, labels, decision_rule)
    example_count = report.get("training_examples", math.inf)
    if arch == "encoder" or example_count >= _SUFFICIENT_EXAMPLES_PER_CLASS * len(labels):
        return summary
    return Message(
        "{summary} With so few examples, `arch=encoder` is usually much more accurate. "
        "It downloads a pretrained model.",
        summary=summary,
    )


def _describe_scores(
    report: dict[str, Any], labels: list[Label], decision_rule: DecisionRule
) -> str:
    """Compare a classifier with the baseline that always predicts the majority class."""
    if "valid_accuracy" not in report:
        return "There were too few examples for a validation set, so there is no score."
    support = report["held_out_by_class"]
    accuracy = report["valid_accuracy"]
    baseline_accuracy = max(support) / sum(support)
    gain = accuracy - baseline_accuracy
    sentences = [f"Accuracy is {accuracy:.1%} on {sum(support):,} held-out examples."]
    if "accuracy_interval" in report:  # older models have none
        lower_bound, upper_bound = report["accuracy_interval"]
        sentences.append(f"Its 95% confidence interval is {lower_bound:.1%} to {upper_bound:.1%}.")
    sentences.append(f"Always predicting the most frequent label gives {baseline_accuracy:.1%}.")
    if decision_rule.class_weights:
        macro_f1 = report["valid_macro_f1"]
        baseline_macro_f1 = 2 * baseline_accuracy / (1 + baseline_accuracy) / len(labels)
        gain = macro_f1 - baseline_macro_f1
        sentences.append(
            "The classes are imbalanced, so compare macro F1: "
            f"{macro_f1:.2f}, against {baseline_macro_f1:.2f}."
        )
        sentences.append(_describe_class_weights(decision_rule.class_weights, labels))
    if gain < _MIN_GAIN_OVER_BASELINE:
        sentences.append("The model is no better than that baseline. Train on more examples.")

    predicted_counts = zip(labels, report.get("predicted_by_class", []), strict=False)
    unpredicted_labels = [label for label, count in predicted_counts if count == 0]
    return " ".join(sentences + describe_unpredicted_labels(unpredicted_labels))


def describe_unpredicted_labels(labels: list[Label]) -> list[str]:
    """Return a sentence that says that `labels` were never predicted, or none if it is empty."""
    if not labels:
        return []
    return [f"The model never predicted {format_list([str(label) for label in labels])}."]


def describe_training_overlap(
    is_in_training: np.ndarray, is_correct: np.ndarray, report: dict[str, Any]
) -> str:
    """Say that an evaluation includes training examples, and give an accuracy that does not.

    Args:
        is_in_training: Whether the model was trained on each example.
        is_correct: Whether it predicted each example's label.
        report: See `metrics.build_validation_report`.
    """
    description = (
        f"The model was trained on {is_in_training.sum():,} of the "
        f"{format_count(len(is_in_training), 'example{s}')}, which inflates the scores."
    )
    is_new_correct = is_correct[~is_in_training]
    if len(is_new_correct):
        new_accuracy = is_new_correct.mean()
        return f"{description} Accuracy on the other {len(is_new_correct):,} is {new_accuracy:.1%}."
    if "valid_accuracy" in report:
        return f"{description} Its held-out accuracy was {report['valid_accuracy']:.1%}."
    return description


def _describe_class_weights(class_weights: tuple[float, ...], labels: list[Label]) -> str:
    if len(labels) > 2:
        return "Predictions are weighted towards the rarer classes."
    rare_class = int(class_weights[1] > class_weights[0])
    threshold = class_weights[1 - rare_class] / sum(class_weights)
    return f"The model predicts {labels[rare_class]} at a probability of {threshold:.1%} or more."
