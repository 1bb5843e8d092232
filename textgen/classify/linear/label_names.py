"""Classifying sentence embeddings by the names of the labels, with no examples or with a few."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from textgen.classify.decision import softmax
from textgen.classify.linear.estimators import LinearModel
from textgen.data.labels import Label, is_number
from textgen.pretrained.encoder import SentenceEncoder

# Up to this many examples, `fit_few_shot` is about as accurate as the stacked ensemble, or more.
MAX_FEW_SHOT_EXAMPLES = 64

# On training rows of agnews, this sentence scores 73%, and the name alone 64%.
_LABEL_TEMPLATE = "This text is about {}."
# Model-written texts on varied subjects, with balanced sentiment, one on each line.
_REFERENCE_TEXTS_PATH = Path(__file__).with_name("reference_texts.txt")
# The standard deviation of the reference texts' logits. The best value for the log loss was
# between 1.2 and 2.5 on three sentiment sets and agnews.
_REFERENCE_LOGIT_STD = 1.7

# If the names alone reach this mean recall on a few examples, fitting those examples gains less
# than the noise that it adds.
_SUFFICIENT_ZERO_SHOT_RECALL = 0.9
# The hyperparameters that `fit_few_shot` averages over.
_ZERO_SHOT_MULTIPLIERS = (0, 0.5, 1, 1.5, 2)
_RIDGE_PENALTIES = (0.3, 1, 3)


@dataclass(frozen=True, eq=False)
class ZeroShotModel:
    """Scores an embedding by its similarity to each label's name.

    Some names are close to every text. So a score is relative to the mean of fixed reference
    texts, which also makes it independent of the other texts in a batch.

    Args:
        weights: Of shape (classes, dimensions). All zero if the labels are numbers.
        reference_embeddings: Of shape (reference texts, dimensions).
    """

    weights: np.ndarray
    reference_embeddings: np.ndarray

    @classmethod
    def from_labels(cls, encoder: SentenceEncoder, labels: Sequence[Label]) -> ZeroShotModel:
        """Embed the names of `labels` and the reference texts with `encoder`."""
        reference_embeddings = encoder.encode(_REFERENCE_TEXTS_PATH.read_text("utf-8").splitlines())
        weights = np.zeros((len(labels), encoder.embedding_dim), np.float32)
        if has_named_label(labels):
            names = [str(label).replace("_", " ") for label in labels]
            weights = encoder.encode([_LABEL_TEMPLATE.format(name) for name in names])
            weights -= weights[0]  # so that the differences of identical embeddings are exactly 0
            weights -= weights.mean(axis=0)
        if weights.any():
            weights *= _REFERENCE_LOGIT_STD / (reference_embeddings @ weights.T).std(axis=0).mean()
        return cls(weights, reference_embeddings)

    def to_linear_model(self) -> LinearModel:
        """Return the model from embeddings to zero-shot logits."""
        return self._build_linear_model(self.weights)

    def fit_few_shot(self, embeddings: np.ndarray, targets: np.ndarray) -> LinearModel:
        """Correct the zero-shot logits with ridge regression on their residuals.

        The fits for all hyperparameters are weighted by their marginal likelihood, so names that
        the examples contradict are ignored.

        Args:
            embeddings: Of shape (texts, dimensions).
            targets: The class index of each text.
        """
        class_count = len(self.weights)
        centered_embeddings = embeddings - self.reference_embeddings.mean(axis=0)
        zero_shot_logits = centered_embeddings @ self.weights.T
        is_correct = zero_shot_logits.argmax(axis=1) == targets
        recalls = [is_correct[targets == target].mean() for target in np.unique(targets)]
        if np.mean(recalls) >= _SUFFICIENT_ZERO_SHOT_RECALL:
            return self.to_linear_model()

        reference_variance = self.reference_embeddings.var(axis=0).sum()
        gram_matrix = centered_embeddings @ centered_embeddings.T / reference_variance
        target_logits = 2 * (class_count * np.eye(class_count)[targets] - 1)
        candidate_weights = []
        log_likelihoods = []
        for multiplier, penalty in product(_ZERO_SHOT_MULTIPLIERS, _RIDGE_PENALTIES):
            residuals = target_logits - multiplier * zero_shot_logits
            covariance = gram_matrix + penalty * np.eye(len(targets))
            coefficients = np.linalg.solve(covariance, residuals)  # (texts, classes)
            correction = coefficients.T @ centered_embeddings / reference_variance
            candidate_weights.append(multiplier * self.weights + correction)
            # Of a Gaussian process, up to a constant, at the most likely noise variance.
            misfit = len(targets) * np.log((residuals * coefficients).sum())
            complexity = np.linalg.slogdet(covariance).logabsdet
            log_likelihoods.append(-(class_count - 1) / 2 * (misfit + complexity))
        posterior = softmax(np.array([log_likelihoods]))[0]
        return self._build_linear_model(np.tensordot(posterior, candidate_weights, 1))

    def _build_linear_model(self, class_weights: np.ndarray) -> LinearModel:
        is_binary = len(class_weights) == 2
        weights = class_weights[1:] - class_weights[:1] if is_binary else class_weights
        weights = weights.astype(np.float32)
        return LinearModel(weights, -weights @ self.reference_embeddings.mean(axis=0))


def has_named_label(labels: Sequence[Label]) -> bool:
    """Return whether any of `labels` is a string other than a number."""
    return any(isinstance(label, str) and not is_number(label) for label in labels)
