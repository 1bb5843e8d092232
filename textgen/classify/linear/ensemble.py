"""Blending linear models into one, with weights that are fitted to their out-of-fold logits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textgen.classify.calibration import fit_ensemble_weights, fit_inverse_temperature
from textgen.classify.decision import DecisionRule, fit_decision_rule, softmax
from textgen.classify.linear.estimators import LinearModel
from textgen.classify.linear.scorer import EncoderScorer, LinearScorer, expand_binary_scores
from textgen.classify.linear.vocabulary import NGramVocabulary
from textgen.classify.metrics import score_predictions
from textgen.pretrained.encoder import SentenceEncoder

# Scoring a blend on the rows that it was fitted to overstates its accuracy by 8 to 10 points on 20
# rows, and by less than 1 on 200. Above this many, a blend for each fold is not worth its time.
_MAX_CROSS_FITTED_ROWS = 1000
_BLEND_FOLD_COUNT = 5


class Blend(NamedTuple):
    """The `member_weights` and `bias` that combine an ensemble's logits, and a `decision_rule`."""

    member_weights: np.ndarray
    bias: np.ndarray
    decision_rule: DecisionRule = DecisionRule()

    def predict(self, member_logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits and the class of each text. The input is (members, texts, classes)."""
        logits = np.tensordot(self.member_weights, member_logits, 1) + self.bias
        return logits, self.decision_rule.select_classes(softmax(logits))


# Takes out-of-fold logits (members, texts, classes), their targets, and the size of each class.
type BlendFitter = Callable[[np.ndarray, np.ndarray, np.ndarray], Blend]


def fit_stacked_blend(logits: np.ndarray, targets: np.ndarray, class_sizes: np.ndarray) -> Blend:
    """Fit a weight for each member, a bias for each class, and a decision rule."""
    member_weights, bias = fit_ensemble_weights(logits, targets, _compute_log_prior(class_sizes))
    return _add_decision_rule(Blend(member_weights, bias), logits, targets, class_sizes)


def fit_uncalibrated_blend(
    logits: np.ndarray, targets: np.ndarray, class_sizes: np.ndarray
) -> Blend:
    """Add the members and the log prior. The result predicts the most probable class."""
    return Blend(np.ones(len(logits)), _compute_log_prior(class_sizes))


def fit_calibrated_blend(logits: np.ndarray, targets: np.ndarray, class_sizes: np.ndarray) -> Blend:
    """Add the log prior to a single member, and fit a temperature and a decision rule."""
    log_prior = _compute_log_prior(class_sizes)
    inverse_temperature = fit_inverse_temperature(logits[0] + log_prior, targets)
    blend = Blend(np.array([inverse_temperature]), inverse_temperature * log_prior)
    return _add_decision_rule(blend, logits, targets, class_sizes)


def fit_temperature_blend(
    logits: np.ndarray, targets: np.ndarray, class_sizes: np.ndarray
) -> Blend:
    """Calibrate a single member without changing the class that it predicts."""
    inverse_temperature = fit_inverse_temperature(logits[0], targets)
    return Blend(np.array([inverse_temperature]), np.zeros(len(class_sizes)))


def _compute_log_prior(class_sizes: np.ndarray) -> np.ndarray:
    return np.log(class_sizes / class_sizes.sum())


def _add_decision_rule(
    blend: Blend, member_logits: np.ndarray, targets: np.ndarray, class_sizes: np.ndarray
) -> Blend:
    logits, _ = blend.predict(member_logits)
    return blend._replace(decision_rule=fit_decision_rule(logits, targets, class_sizes))


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble:
    """Members that are trained on all the examples, and their estimators' out-of-fold logits.

    Args:
        vocabulary: The features of `ngram_members`.
        idf: Of shape (n-grams,).
        ngram_members: Models of TF-IDF vectors.
        embedding_members: Models of sentence embeddings.
        validation_logits: Of shape (members, validation texts, classes), n-gram members first.
        fit_blend: How the members are combined.
    """

    vocabulary: NGramVocabulary
    idf: np.ndarray
    ngram_members: list[LinearModel]
    embedding_members: list[LinearModel]
    validation_logits: np.ndarray
    fit_blend: BlendFitter

    def build_scorer(self, blend: Blend, encoder: SentenceEncoder | None) -> LinearScorer:
        """Sum the members with the weights of `blend`. `encoder` is that of `embedding_members`."""
        members = self.ngram_members + self.embedding_members
        member_biases = [member.bias for member in members]  # (members, outputs)
        bias = blend.bias + expand_binary_scores(blend.member_weights[None] @ member_biases)[0]
        matrices = [
            weight * member.weights
            for weight, member in zip(blend.member_weights.astype(np.float32), members, strict=True)
        ]
        zeros = np.zeros((len(matrices[0]), len(self.vocabulary)), np.float32)
        ngram_weights = sum(matrices[: len(self.ngram_members)], zeros)
        if encoder is None:
            return LinearScorer(self.vocabulary, self.idf, ngram_weights, bias)
        weights = np.hstack([ngram_weights, sum(matrices[len(self.ngram_members) :])])
        return EncoderScorer(self.vocabulary, self.idf, weights, bias, encoder)


@dataclass(frozen=True, eq=False)
class BlendSelector:
    """Fits the blend of each of `ensembles`, and selects the best. The first wins a tie.

    Args:
        ensembles: The candidates, which were validated on the same texts.
        targets: The class index of each validation text.
        group_ids: The fingerprint of each validation text, which duplicates share.
        class_sizes: The number of training examples in each class.
    """

    ensembles: Sequence[Ensemble]
    targets: np.ndarray
    group_ids: np.ndarray
    class_sizes: np.ndarray

    def select_blend(self) -> tuple[Ensemble, Blend]:
        """Return the best ensemble and its blend."""
        return self._select_blend_without(np.zeros(len(self.targets), bool))

    def _select_blend_without(self, is_excluded: np.ndarray) -> tuple[Ensemble, Blend]:
        targets = self.targets[~is_excluded]
        excluded_sizes = np.bincount(self.targets[is_excluded], minlength=len(self.class_sizes))
        class_sizes = (self.class_sizes - excluded_sizes).clip(1)
        member_logits = [ensemble.validation_logits[:, ~is_excluded] for ensemble in self.ensembles]
        blends = [
            ensemble.fit_blend(logits, targets, class_sizes)
            for ensemble, logits in zip(self.ensembles, member_logits, strict=True)
        ]
        if len(blends) == 1 or not len(targets):
            return self.ensembles[0], blends[0]
        # Accuracy would reward a model that ignores a rare class.
        is_imbalanced = any(blend.decision_rule.class_weights for blend in blends)
        scores = []
        for blend, logits in zip(blends, member_logits, strict=True):
            _, y_pred = blend.predict(logits)
            evaluation = score_predictions(targets, y_pred, len(self.class_sizes))
            scores.append(evaluation.macro_f1 if is_imbalanced else evaluation.accuracy)
        best_index = scores.index(max(scores))
        return self.ensembles[best_index], blends[best_index]

    def predict_held_out(self, ensemble: Ensemble, blend: Blend) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits and the class of each validation text, for an unbiased score.

        Each text is predicted with a blend that is fitted and selected without it. If there are
        many, they use `ensemble` and `blend`, which `select_blend` returned for all of them.
        """
        if not 0 < len(self.targets) <= _MAX_CROSS_FITTED_ROWS:
            return blend.predict(ensemble.validation_logits)
        # These folds are not stratified. A stratified fold has the class proportions of the others,
        # so it would reward a blend for learning an imbalance that is only sampling noise.
        fold_indices = self.group_ids % _BLEND_FOLD_COUNT
        logits = np.zeros((len(self.targets), len(self.class_sizes)))
        y_pred = np.zeros(len(self.targets), int)
        for fold_index in np.unique(fold_indices):
            is_in_fold = fold_indices == fold_index
            fold_ensemble, fold_blend = self._select_blend_without(is_in_fold)
            member_logits = fold_ensemble.validation_logits[:, is_in_fold]
            logits[is_in_fold], y_pred[is_in_fold] = fold_blend.predict(member_logits)
        return logits, y_pred
