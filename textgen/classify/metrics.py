"""Classification metrics."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textgen.classify.dataset import Dataset
from textgen.classify.decision import softmax
from textgen.classify.verdict import describe_unpredicted_labels
from textgen.data.labels import Label
from textgen.text.files import PathLike

DEFAULT_MISTAKE_COUNT = 5
_MAX_CLASSES_IN_SAVED_CONFUSION = 100
_NORMAL_QUANTILE = 1.96  # for a two-sided 95% interval
# In cross-validation each example also trains the models that predict the others, so the errors
# are correlated, and their mean varies more than a binomial's. Without this factor, the interval
# held the true accuracy in as few as 80% of random samples.
_VARIANCE_INFLATION = 2


class HeldOutPredictions(NamedTuple):
    """Predictions by models that were not trained on the examples.

    Attributes:
        rows: The index of each example in its dataset.
        logits: Calibrated logits, of shape (examples, classes).
        y_pred: The class that the decision rule selects for each example.
    """

    rows: np.ndarray
    logits: np.ndarray
    y_pred: np.ndarray


@dataclass(frozen=True)
class Mistake:
    """A `text` whose true `label` differs from the `predicted` one, which had `probability`."""

    text: str
    label: Label
    predicted: Label
    probability: float


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A classifier's scores on labelled examples.

    Attributes:
        examples: The number of examples.
        accuracy: The fraction of correct predictions.
        precision: Averaged over the classes, weighted by support.
        recall: Averaged in the same way.
        f1: Averaged in the same way.
        labels: The label of each row and column of `confusion`.
        confusion: A row for each true label and a column for each predicted label.
        per_class: "precision", "recall", "f1" and "examples" for each label.
        most_wrong: The most confident mistakes, in descending order of probability.
        macro_f1: The unweighted mean F1 of the classes that occur or were predicted.
        auc: The area under the ROC curve, if there are two classes and both occur.
        notes: Messages about the input data and the predictions.
    """

    examples: int
    accuracy: float
    precision: float
    recall: float
    f1: float
    labels: list[Label]
    confusion: list[list[int]]
    per_class: dict[Label, dict[str, float]]
    most_wrong: list[Mistake]
    macro_f1: float
    auc: float | None = None
    notes: list[str] = field(default_factory=list)

    def plot(self, out: PathLike | None = None, *, overwrite: bool = False) -> Path | None:
        """Draw the confusion matrix.

        Args:
            out: The image file to write. It is optional in a notebook, which displays the plot.
            overwrite: Whether to replace `out` if it exists.
        """
        from textgen.plotting import plot_confusion_matrix

        return plot_confusion_matrix(self.confusion, self.labels, out, overwrite=overwrite)


def build_evaluation(
    confusion: np.ndarray, labels: list[Label], mistakes: list[Mistake], auc: float | None = None
) -> Evaluation:
    """Derive the metrics from the `confusion` matrix of `labels`. Store `mistakes` and `auc`."""
    true_positives = confusion.diagonal()
    support = confusion.sum(axis=1)
    predicted_counts = confusion.sum(axis=0)
    example_count = int(support.sum())

    precision = true_positives / np.maximum(predicted_counts, 1)
    recall = true_positives / np.maximum(support, 1)
    f1 = 2 * true_positives / np.maximum(support + predicted_counts, 1)
    per_class = {
        label: {
            "precision": precision[index].item(),
            "recall": recall[index].item(),
            "f1": f1[index].item(),
            "examples": support[index].item(),
        }
        for index, label in enumerate(labels)
    }
    unpredicted_classes = np.flatnonzero((support > 0) & (predicted_counts == 0))
    return Evaluation(
        examples=example_count,
        accuracy=float(true_positives.sum() / example_count),
        precision=float(precision @ support / example_count),
        recall=float(recall @ support / example_count),
        f1=float(f1 @ support / example_count),
        labels=labels,
        confusion=confusion.tolist(),
        per_class=per_class,
        most_wrong=mistakes,
        macro_f1=float(f1[support + predicted_counts > 0].mean()),
        auc=auc,
        notes=describe_unpredicted_labels([labels[index] for index in unpredicted_classes]),
    )


def merge_evaluations(evaluations: list[Evaluation]) -> Evaluation:
    """Pool `evaluations` that have the same labels, such as those of cross-validation folds."""
    confusion = np.sum([evaluation.confusion for evaluation in evaluations], axis=0)
    mistakes = [mistake for evaluation in evaluations for mistake in evaluation.most_wrong]
    mistakes.sort(key=lambda mistake: -mistake.probability)
    # AUC is averaged, because probabilities from different models cannot be ranked together.
    aucs = [evaluation.auc for evaluation in evaluations if evaluation.auc is not None]
    mean_auc = float(np.mean(aucs)) if aucs else None
    labels = evaluations[0].labels
    return build_evaluation(confusion, labels, mistakes[:DEFAULT_MISTAKE_COUNT], mean_auc)


def score_predictions(y_true: np.ndarray, y_pred: np.ndarray, class_count: int) -> Evaluation:
    """Return the metrics of the class indices `y_pred`, with those indices as the labels."""
    confusion = compute_confusion_matrix(y_true, y_pred, class_count)
    return build_evaluation(confusion, list(range(class_count)), mistakes=[])


def build_validation_report(dataset: Dataset, held_out: HeldOutPredictions) -> dict[str, Any]:
    """Return the metrics of `held_out` rows of `dataset`, under the keys that model files use."""
    if not len(held_out.rows):
        return {}
    targets = dataset.targets[held_out.rows]
    evaluation = score_predictions(targets, held_out.y_pred, dataset.class_count)
    confusion = np.array(evaluation.confusion)
    group_ids = dataset.group_ids[held_out.rows]
    saves_confusion = dataset.class_count <= _MAX_CLASSES_IN_SAVED_CONFUSION
    return {
        "valid_loss": compute_cross_entropy(held_out.logits, targets),
        "valid_accuracy": evaluation.accuracy,
        "accuracy_interval": compute_accuracy_interval(evaluation.accuracy, group_ids),
        "valid_macro_f1": evaluation.macro_f1,
        "held_out_by_class": confusion.sum(axis=1).tolist(),
        "right_by_class": confusion.diagonal().tolist(),
        "predicted_by_class": confusion.sum(axis=0).tolist(),
        "held_out_confusion": evaluation.confusion if saves_confusion else None,
    }


def compute_accuracy_interval(accuracy: float, group_ids: np.ndarray) -> list[float]:
    """Return the bounds of a 95% Wilson score interval.

    Args:
        accuracy: The fraction of the held-out examples that were predicted correctly.
        group_ids: The group of each of them. Duplicates are not independent observations.
    """
    _, group_sizes = np.unique(group_ids, return_counts=True)
    effective_size = group_sizes.sum() ** 2 / (group_sizes**2).sum() / _VARIANCE_INFLATION
    pseudo_count_ratio = _NORMAL_QUANTILE**2 / effective_size
    center = accuracy + pseudo_count_ratio / 2
    radius = np.sqrt(pseudo_count_ratio * (accuracy * (1 - accuracy) + pseudo_count_ratio / 4))
    bounds = np.array([center - radius, center + radius]) / (1 + pseudo_count_ratio)
    return list(map(float, bounds.clip(0, 1)))


def compute_cross_entropy(logits: np.ndarray, targets: np.ndarray) -> float:
    """Return the mean loss in nats of `logits` (texts, classes) for the class indices `targets`."""
    target_probabilities = softmax(logits)[np.arange(len(targets)), targets]
    return float(-np.log(target_probabilities + 1e-300).mean())


def compute_confusion_matrix(
    y_true: np.ndarray, y_pred: np.ndarray, class_count: int
) -> np.ndarray:
    """Count pairs of class indices, with `y_true` as the row and `y_pred` as the column."""
    counts = np.bincount(y_true * class_count + y_pred, minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def compute_roc_auc(is_positive: np.ndarray, scores: np.ndarray) -> float | None:
    """Return the area under the ROC curve of `scores`, or None if `is_positive` is constant."""
    if is_positive.all() or not is_positive.any():
        return None
    negative_scores = np.sort(scores[~is_positive])
    positive_scores = scores[is_positive]
    # The probability that a positive outranks a negative, with ties counted as one half.
    lower_counts = negative_scores.searchsorted(positive_scores, "left")
    lower_or_equal_counts = negative_scores.searchsorted(positive_scores, "right")
    return float((lower_counts + lower_or_equal_counts).mean() / 2 / len(negative_scores))
