"""The linear models that `fitting` combines: naive Bayes, an SVM and ridge regression."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from textgen.classify.dataset import Dataset
from textgen.classify.linear.count_matrix import SEGMENTS_PER_ROW, CountMatrix
from textgen.classify.linear.features import CHAR_KIND
from textgen.classify.linear.jit import Kernel
from textgen.classify.linear.vocabulary import NGramVocabulary

_MAX_CLASSES_FOR_UNIFORM_PRIOR = 20

_NAIVE_BAYES_ALPHA = 0.05  # additive smoothing of the smallest class
_NAIVE_BAYES_WEIGHT_SCALE = 0.1

_SVM_EPOCHS = 3
_SVM_REGULARIZATION = 1.0
_SVM_REGULARIZATION_WITH_CHAR_NGRAMS = 3.0  # they overlap, so each carries less information
# The squared value of the constant feature. Every example updates the bias, so at 1 it would
# oscillate too much to converge in so few epochs.
_SVM_BIAS_SCALE = 0.1
_LOG_RATIO_SMOOTHING = 0.5
_LOG_RATIO_FRACTION = 0.85  # of a feature's squared scale; the rest is its squared idf

_RIDGE_PENALTIES_PER_DIMENSION = np.geomspace(0.25, 256, 11)

# Maps (class totals, their row sums, the mask of known n-grams) to the pseudo-counts to add.
type _SmoothingFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class LinearModel(NamedTuple):
    """A model with an output for each class or, if there are two, one output for class 1.

    Attributes:
        weights: Of shape (outputs, features).
        bias: Of shape (outputs,).
    """

    weights: np.ndarray
    bias: np.ndarray


class TfidfTrainer:
    """Fits linear models to the TF-IDF vectors of a subset of a dataset.

    Args:
        vocabulary: The n-grams of the whole dataset.
        matrix: The n-gram counts of the whole dataset.
        dataset: The examples, in the order of the rows of `matrix`.
        train_rows: The indices of the rows to train on.
        min_document_frequency: An n-gram that is in fewer of `train_rows` gets an idf of 0, so
            that validation rows do not influence the features.
    """

    def __init__(
        self,
        vocabulary: NGramVocabulary,
        matrix: CountMatrix,
        dataset: Dataset,
        train_rows: np.ndarray,
        min_document_frequency: int,
    ) -> None:
        self._matrix = matrix
        self._targets = dataset.targets
        self._class_count = dataset.class_count
        self._train_rows = train_rows
        self._has_char_ngrams = vocabulary.config.has_char_ngrams

        # (classes, n-grams)
        class_frequencies = matrix.count_rows_by_class(train_rows, self._targets, self._class_count)
        self._is_known = class_frequencies.sum(axis=0) >= min_document_frequency
        class_frequencies *= self._is_known
        self._class_frequencies = class_frequencies
        self._document_frequencies = class_frequencies.sum(axis=0)
        smoothed_idf = np.log((1 + len(train_rows)) / (1 + self._document_frequencies)) + 1
        self.idf = smoothed_idf * self._is_known
        self._inverse_norms = matrix.compute_inverse_norms(train_rows, self.idf**2)

        # Token n-grams and character n-grams are modelled as separate distributions.
        first_char_column = vocabulary.find_first_column(CHAR_KIND)
        column_groups = slice(first_char_column), slice(first_char_column, None)
        self._column_groups = [group for group in column_groups if self._is_known[group].any()]

    def compute_scores(self, rows: np.ndarray, model: LinearModel) -> np.ndarray:
        """Return the outputs of `model` for the row indices `rows`: (rows, outputs)."""
        return self._matrix.compute_scores(rows, self.idf**2, model.weights * self.idf) + model.bias

    def fit_laplace_naive_bayes(self) -> LinearModel:
        """Fit multinomial naive Bayes with add-one smoothing. The bias omits the class prior."""
        return self._fit_naive_bayes(lambda totals, class_sums, is_known: is_known, weight_scale=1)

    def fit_balanced_naive_bayes(self) -> LinearModel:
        """Fit multinomial naive Bayes with smoothing proportional to the size of each class.

        With equal smoothing, every rare n-gram would be evidence for the smallest class.
        """

        def compute_pseudo_counts(
            totals: np.ndarray, class_sums: np.ndarray, is_known: np.ndarray
        ) -> np.ndarray:
            prior = is_known
            if self._class_count > _MAX_CLASSES_FOR_UNIFORM_PRIOR:
                # Each class has little data, so back off to the frequencies in all classes.
                background = totals.sum(axis=0) * (np.count_nonzero(is_known) / class_sums.sum())
                prior = (is_known + background) / 2
            return prior.astype(np.float32) * (_NAIVE_BAYES_ALPHA * class_sums / class_sums.min())

        return self._fit_naive_bayes(compute_pseudo_counts, _NAIVE_BAYES_WEIGHT_SCALE)

    def _fit_naive_bayes(
        self, compute_pseudo_counts: _SmoothingFunction, weight_scale: float
    ) -> LinearModel:
        # (classes, n-grams): TF-IDF totals, which the loop converts in place to log probabilities
        table = self._matrix.sum_by_class(
            self._train_rows, self._targets, self._class_count, self._inverse_norms
        )
        table *= self.idf
        for group in self._column_groups:
            view = table[:, group]
            is_known = self._is_known[group]
            class_sums = view.sum(axis=1, keepdims=True).clip(1)
            view += compute_pseudo_counts(view, class_sums, is_known)
            view /= view.sum(axis=1, keepdims=True)
            np.log(view, out=view, where=is_known)
        weights = table[1:] - table[:1] if self._class_count == 2 else table - table.mean(axis=0)
        weights *= weight_scale
        return LinearModel(weights, np.zeros(len(weights), np.float32))

    def fit_svm(self, seed: int, should_stop: Callable[[], bool]) -> LinearModel:
        """Fit a one-vs-rest SVM with balanced class weights.

        Args:
            seed: Determines the order of the examples.
            should_stop: Polled before each class. If it returns True, the result is incomplete.
        """
        matrix = self._matrix
        rows = self._train_rows
        rng = np.random.default_rng(seed)
        update_order = np.concatenate([rng.permutation(len(rows)) for _ in range(_SVM_EPOCHS)])
        single_class_targets = np.zeros_like(self._targets)
        mean_squared_features = matrix.sum_by_class(
            rows, single_class_targets, 1, self._inverse_norms**2 / len(rows)
        )[0]
        regularization = (
            _SVM_REGULARIZATION_WITH_CHAR_NGRAMS if self._has_char_ngrams else _SVM_REGULARIZATION
        )

        output_classes = _get_output_classes(self._class_count)
        weights = np.zeros((len(output_classes), matrix.column_count), np.float32)
        bias = np.zeros(len(output_classes), np.float32)
        for output, class_index in enumerate(output_classes):
            if should_stop():
                break
            is_positive = self._targets[rows] == class_index
            positive_fraction = np.float32(is_positive.mean())
            side_fractions = np.where(is_positive, positive_fraction, 1 - positive_fraction)
            bias[output] = _run_dual_coordinate_descent(
                matrix.columns,
                matrix.offsets,
                rows,
                update_order,
                self._inverse_norms,
                self._compute_squared_scales(class_index, mean_squared_features),
                is_positive,
                2 * regularization * side_fractions,
                np.zeros(len(rows), np.float32),
                np.zeros(len(rows), np.float32),
                weights[output],
            )
        weights /= self.idf.clip(1)  # from weights of counts to weights of TF-IDF features
        return LinearModel(weights, bias)

    def _compute_squared_scales(
        self, class_index: int, mean_squared_features: np.ndarray
    ) -> np.ndarray:
        """Return the square of each feature's scale in the SVM for `class_index`.

        It mixes the idf with the naive Bayes log-count ratio of NBSVM (Wang and Manning).
        """
        squared_scales = (1 - _LOG_RATIO_FRACTION) * self.idf**2
        for group in self._column_groups:
            positive_counts = self._class_frequencies[class_index, group]
            negative_counts = self._document_frequencies[group] - positive_counts
            negative_counts *= (positive_counts.sum() + 1) / (negative_counts.sum() + 1)  # balance
            log_ratios = np.log(
                (positive_counts + _LOG_RATIO_SMOOTHING) / (negative_counts + _LOG_RATIO_SMOOTHING)
            )
            squared_ratios = np.square(log_ratios, out=log_ratios)
            # Normalized so that the mean squared norm of a row stays near 1.
            mean_squared_norm = (squared_ratios * mean_squared_features[group]).sum()
            multiplier = _LOG_RATIO_FRACTION / (mean_squared_norm + 1e-9)
            squared_scales[group] += squared_ratios * multiplier
        return squared_scales


def fit_ridge(embeddings: np.ndarray, targets: np.ndarray, class_count: int) -> LinearModel:
    """Fit a ridge classifier, with the penalty selected by generalized cross-validation (GCV).

    Args:
        embeddings: Of shape (texts, dimensions).
        targets: The class index of each text.
        class_count: The number of classes.
    """
    text_count, dimension_count = embeddings.shape
    mean = embeddings.mean(axis=0)
    std = embeddings.std(axis=0) + 1e-6
    x = (embeddings - mean) / std
    one_hot = (targets[:, None] == np.array(_get_output_classes(class_count))).astype(np.float32)
    y = 2 * (one_hot - one_hot.mean(axis=0))  # targets of -1 and 1, centered
    eigenvalues, eigenvectors = np.linalg.eigh((x.T @ x).astype(np.float64))
    projections = eigenvectors.T @ (x.T @ y)  # (dimensions, outputs)

    def compute_gcv_error(penalty: float) -> float:
        shrinkage = (eigenvalues + 2 * penalty) / (eigenvalues + penalty) ** 2
        residual_sum_of_squares = (y**2).sum() - (projections**2).sum(axis=1) @ shrinkage
        degrees_of_freedom = text_count - 1 - (eigenvalues / (eigenvalues + penalty)).sum()
        return float(residual_sum_of_squares / degrees_of_freedom**2)

    penalty = min(dimension_count * _RIDGE_PENALTIES_PER_DIMENSION, key=compute_gcv_error)
    standardized_weights = eigenvectors @ (projections / (eigenvalues + penalty)[:, None])
    weights = (standardized_weights.T / std).astype(np.float32)
    return LinearModel(weights, -weights @ mean)


def _get_output_classes(class_count: int) -> range:
    return range(1, 2) if class_count == 2 else range(class_count)


@Kernel
def _run_dual_coordinate_descent(
    columns: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    update_order: np.ndarray,
    inverse_norms: np.ndarray,
    squared_scales: np.ndarray,
    is_positive: np.ndarray,
    penalties: np.ndarray,
    alphas: np.ndarray,
    hessian_diagonal: np.ndarray,
    weights: np.ndarray,
) -> np.float32:
    """Minimize the squared hinge loss on binary features, as LIBLINEAR does, and return the bias.

    `alphas` (the dual variables), `hessian_diagonal` and `weights` start at zero and are filled.
    """
    bias = np.float32(0)
    for index in update_order:
        first_segment = SEGMENTS_PER_ROW * rows[index]
        score = bias
        for part in range(SEGMENTS_PER_ROW):
            total = np.float32(0)
            for entry in range(offsets[first_segment + part], offsets[first_segment + part + 1]):
                total += weights[columns[entry]]
            score += total * inverse_norms[index, part]
        sign = 1 if is_positive[index] else -1
        negative_gradient = 1 - sign * score - penalties[index] * alphas[index]
        if negative_gradient <= 0 and alphas[index] == 0:
            continue

        if hessian_diagonal[index] == 0:  # computed lazily: most rows are never support vectors
            hessian_diagonal[index] = _SVM_BIAS_SCALE + penalties[index]
            for part in range(SEGMENTS_PER_ROW):
                segment = first_segment + part
                total = np.float32(0)
                for entry in range(offsets[segment], offsets[segment + 1]):
                    total += squared_scales[columns[entry]]
                inverse_norm = inverse_norms[index, part]
                hessian_diagonal[index] += total * inverse_norm * inverse_norm

        step = np.float32(max(negative_gradient / hessian_diagonal[index], -alphas[index]))
        alphas[index] += step
        bias += np.float32(sign * step * _SVM_BIAS_SCALE)
        for part in range(SEGMENTS_PER_ROW):
            update = np.float32(sign * step * inverse_norms[index, part])
            for entry in range(offsets[first_segment + part], offsets[first_segment + part + 1]):
                weights[columns[entry]] += update * squared_scales[columns[entry]]
    return bias
