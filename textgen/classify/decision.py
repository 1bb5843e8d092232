"""Turning class probabilities into labels. A plain argmax would never predict a rare class."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from textgen.data.labels import Label, is_number, normalize_label
from textgen.errors import ParameterError, validate_range
from textgen.messages import Message

_MIN_IMBALANCE_RATIO = 1.5  # the size of the largest class divided by that of the smallest
_CLASS_WEIGHT_EXPONENTS = np.linspace(0, 1, 21)
_MIN_MACRO_F1_GAIN = 0.01  # a smaller gain does not justify the loss of accuracy
_MAX_LABELS_IN_MESSAGE = 20


def softmax(logits: np.ndarray) -> np.ndarray:
    """Convert `logits` of shape (texts, classes) to float64 probabilities."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return exponentials / exponentials.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class DecisionRule:
    """Selects a class from each row of probabilities.

    Args:
        class_weights: A multiplier for each class's probability. Empty means a plain argmax.
        threshold: A probability threshold set by the user.
        positive_class: The index of the class that is selected exactly when its probability
            reaches `threshold`. If None, `threshold` only marks predictions as unsure.
    """

    class_weights: tuple[float, ...] = ()
    threshold: float | None = None
    positive_class: int | None = None

    def select_classes(self, probabilities: np.ndarray) -> np.ndarray:
        """Return a class index for each row of `probabilities`, of shape (texts, classes)."""
        scores = probabilities * self.class_weights if self.class_weights else probabilities
        if self.positive_class is None:
            return scores.argmax(axis=1)
        is_positive = probabilities[:, self.positive_class] >= self.threshold
        scores = scores.copy()
        scores[:, self.positive_class] = np.where(is_positive, np.inf, -1)
        return scores.argmax(axis=1)

    def is_unsure(self, confidences: np.ndarray) -> np.ndarray:
        """Return a mask of the `confidences` (selected classes' probabilities) that are too low."""
        if self.threshold is None or self.positive_class is not None:
            return np.zeros(len(confidences), bool)
        return confidences < self.threshold

    def with_threshold(
        self, threshold: float | None, positive: Label | None, labels: list[Label]
    ) -> DecisionRule:
        """Return this rule with the user's overrides applied.

        Args:
            threshold: A probability, or None to leave the rule unchanged.
            positive: The label that `threshold` applies to. Two classes have a default.
            labels: The classifier's labels, in class order.
        """
        _validate_threshold(threshold, positive)
        if threshold is None:
            return self
        if positive is not None:
            positive_class = _find_positive_class(positive, labels)
        elif len(labels) == 2:
            positive_class = self._get_default_positive_class(labels)
        else:
            positive_class = None
        return replace(self, threshold=threshold, positive_class=positive_class)

    def _get_default_positive_class(self, labels: list[Label]) -> int:
        """Return class 1, as for the labels 0 and 1, unless class 0 is rare and not numeric."""
        first_is_rare = bool(self.class_weights) and self.class_weights[0] > self.class_weights[1]
        first_is_word = isinstance(labels[0], str) and not is_number(labels[0])
        return 0 if first_is_rare and first_is_word else 1


def fit_decision_rule(
    logits: np.ndarray, targets: np.ndarray, class_sizes: np.ndarray
) -> DecisionRule:
    """Weight each class by the power of its inverse frequency that maximizes macro F1.

    Args:
        logits: Calibrated logits of the validation texts, of shape (texts, classes).
        targets: The class index of each validation text.
        class_sizes: The number of training examples in each class.
    """
    if class_sizes.max() < _MIN_IMBALANCE_RATIO * class_sizes.min():
        return DecisionRule()
    probabilities = softmax(logits)
    # With few rare examples, F1 is a noisy function of the exponent. Averaging the one-hot targets
    # with the calibrated probabilities smooths it.
    soft_targets = probabilities / 2
    soft_targets[np.arange(len(targets)), targets] += 0.5

    inverse_frequencies = class_sizes.max() / class_sizes
    rules = [
        DecisionRule(tuple((inverse_frequencies**exponent).tolist()))
        for exponent in _CLASS_WEIGHT_EXPONENTS
    ]
    f1_scores = np.array(
        [_compute_soft_macro_f1(soft_targets, rule.select_classes(probabilities)) for rule in rules]
    )
    unweighted_f1 = f1_scores[0]
    if f1_scores.max() >= unweighted_f1 + _MIN_MACRO_F1_GAIN:
        return rules[f1_scores.argmax()]
    return DecisionRule()


def _compute_soft_macro_f1(soft_targets: np.ndarray, y_pred: np.ndarray) -> float:
    text_count, class_count = soft_targets.shape
    credits = soft_targets[np.arange(text_count), y_pred]
    true_positives = np.bincount(y_pred, weights=credits, minlength=class_count)
    predicted_counts = np.bincount(y_pred, minlength=class_count)
    support = soft_targets.sum(axis=0)
    return float(np.mean(2 * true_positives / (support + predicted_counts + 1e-9)))


def _validate_threshold(threshold: float | None, positive: Label | None) -> None:
    if not isinstance(threshold, Real | None):
        message = Message(
            "`threshold` must be a number between 0 and 1, not {value!r:.60}.", value=threshold
        )
        raise ParameterError(message, "threshold", threshold)
    validate_range("threshold", threshold, 0, 1)
    if threshold is None and positive is not None:
        raise ParameterError(Message("`positive` requires `threshold`."), "positive", positive)


def _find_positive_class(positive: Label, labels: list[Label]) -> int:
    class_by_key = {normalize_label(str(label)): index for index, label in enumerate(labels)}
    key = normalize_label(str(positive))
    if key not in class_by_key:
        message = Message(
            "`positive` must be one of {labels}, not {value!r}.",
            labels=", ".join(map(str, labels[:_MAX_LABELS_IN_MESSAGE])),
            value=positive,
        )
        raise ParameterError(message, "positive", positive)
    return class_by_key[key]
