"""Training the linear classifiers.

The default is a weighted ensemble of linear models of the same TF-IDF vectors, so it is saved as
one linear model. The ensemble weights are fitted to out-of-fold scores, which also calibrates the
probabilities. The members that are saved are trained on all the examples.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from textgen.classify.dataset import Dataset
from textgen.classify.decision import DecisionRule
from textgen.classify.linear.count_matrix import CountMatrix
from textgen.classify.linear.ensemble import (
    BlendFitter,
    BlendSelector,
    Ensemble,
    fit_calibrated_blend,
    fit_stacked_blend,
    fit_temperature_blend,
    fit_uncalibrated_blend,
)
from textgen.classify.linear.estimators import LinearModel, TfidfTrainer, fit_ridge
from textgen.classify.linear.features import FeatureConfig
from textgen.classify.linear.label_names import MAX_FEW_SHOT_EXAMPLES, ZeroShotModel
from textgen.classify.linear.scorer import LinearScorer, expand_binary_scores, load_encoder
from textgen.classify.linear.token_codes import EncodedBatch, map_encoded_batches
from textgen.classify.linear.vocabulary import exceeds_weight_budget, fit_vocabulary
from textgen.classify.metrics import HeldOutPredictions
from textgen.classify.options import ClassifyOptions
from textgen.classify.preprocessing import TextPreprocessor, fit_preprocessor
from textgen.parallel import map_in_threads
from textgen.pretrained.encoder import SentenceEncoder
from textgen.training.events import Callback, LogMessage, StageEvent

# Validation examples over all folds: enough to fit the ensemble weights and to score the result.
_VALIDATION_SIZE = 2500
# With few classes, that size is raised, up to the maximum, to include enough of the rarest class.
_MAX_CLASSES_FOR_RARE_CLASS_VALIDATION = 20
_RARE_CLASS_VALIDATION_SIZE = 100
_MAX_VALIDATION_SIZE = 10_000
_MAX_FOLD_COUNT = 5

# From this size, token trigrams improve accuracy, and an n-gram must be in two texts.
_LARGE_DATASET_EXAMPLES_PER_CLASS = 2500
# Character n-grams improve accuracy below this mean text length, and cost too much time above it.
_MAX_MEAN_LENGTH_FOR_CHAR_NGRAMS = 400
# Character bigrams and trigrams improve accuracy below either of these numbers of characters.
_MAX_MEAN_LENGTH_FOR_SHORT_CHAR_NGRAMS = 40
_MAX_TOTAL_LENGTH_FOR_SHORT_CHAR_NGRAMS = 500_000

_ZERO_SHOT_MEMBER_SCALE = 0.5  # its logits are calibrated alone, and the other members add to them

# Takes a trainer and a `should_stop` function, and returns the ensemble's n-gram members.
type _NGramMemberFactory = Callable[[TfidfTrainer, Callable[[], bool]], list[LinearModel]]
# Takes the embeddings and the targets of the training rows, and returns the embedding members.
type _EmbeddingMemberFactory = Callable[[np.ndarray, np.ndarray], list[LinearModel]]


@dataclass(frozen=True)
class FitResult:
    """The parts of a trained classifier, and its predictions for the `held_out` examples."""

    preprocessor: TextPreprocessor
    scorer: LinearScorer
    decision_rule: DecisionRule
    held_out: HeldOutPredictions


def fit_linear_classifier(
    dataset: Dataset,
    options: ClassifyOptions,
    callback: Callback,
    folds: list[np.ndarray] | None = None,
) -> FitResult:
    """Train a linear classifier.

    Args:
        dataset: The training examples.
        options: Their `arch` is "linear", "nb" or "encoder".
        callback: Receives progress events.
        folds: Disjoint validation masks. By default, their size and number depend on `dataset`.
    """
    encoder = load_encoder(options.encoder, callback) if options.arch == "encoder" else None
    preprocessor = fit_preprocessor(options.standardiser, options.level, dataset.texts)
    shuffled_rows = np.random.default_rng(options.random_seed).permutation(len(dataset))
    dataset = dataset[shuffled_rows]
    if folds is None:
        folds = _select_folds(dataset, options.random_seed)
    else:
        folds = [mask[shuffled_rows] for mask in folds]
    ensembles = _fit_ensembles(dataset, folds, preprocessor, encoder, options, callback)

    _, validation_rows = np.reshape(folds, (len(folds), len(dataset))).nonzero()
    targets = dataset.targets[validation_rows]
    group_ids = dataset.group_ids[validation_rows]
    selector = BlendSelector(ensembles, targets, group_ids, dataset.class_sizes)
    ensemble, blend = selector.select_blend()
    if ensemble is not ensembles[0]:
        callback(
            LogMessage("Saving plain naive Bayes, which scored higher on the held-out examples.")
        )
    logits, y_pred = selector.predict_held_out(ensemble, blend)
    held_out = HeldOutPredictions(shuffled_rows[validation_rows], logits, y_pred)
    scorer = ensemble.build_scorer(blend, encoder)
    return FitResult(preprocessor, scorer, blend.decision_rule, held_out)


def _fit_ensembles(
    dataset: Dataset,
    folds: list[np.ndarray],
    preprocessor: TextPreprocessor,
    encoder: SentenceEncoder | None,
    options: ClassifyOptions,
    callback: Callback,
) -> list[Ensemble]:
    """Return the ensemble of `options.arch`, followed by the baseline if that may replace it."""
    is_char_level = options.level == "char"
    is_large = len(dataset) >= _LARGE_DATASET_EXAMPLES_PER_CLASS * dataset.class_count
    baseline_config = FeatureConfig(max_token_order=3 if is_char_level else 1, binary=False)
    config = _select_features(dataset, is_char_level, is_large)
    with_char_codes = config.has_char_ngrams and options.arch != "nb"

    embeddings = np.zeros((len(dataset), 0), np.float32)
    if encoder:
        embeddings = encoder.encode(
            dataset.texts, lambda fraction: callback(StageEvent("Encoding the texts", fraction))
        )
    callback(StageEvent("Counting n-grams"))
    batches = list(
        map_encoded_batches(lambda batch: batch, dataset.texts, preprocessor, with_char_codes)
    )
    validator = _CrossValidator(dataset, batches, embeddings, folds, callback)
    if options.arch == "nb":
        return [validator.fit_ensemble(baseline_config, fit_uncalibrated_blend, _fit_baseline)]

    min_count = 2 if is_large else 1
    if exceeds_weight_budget(batches, config, min_count, dataset.class_count):
        config = replace(baseline_config, binary=True)
        callback(
            LogMessage("There are too many classes for phrase features. Using single words only.")
        )

    def fit_ngram_members(
        trainer: TfidfTrainer, should_stop: Callable[[], bool]
    ) -> list[LinearModel]:
        svm = trainer.fit_svm(options.random_seed, should_stop)
        return [svm, trainer.fit_balanced_naive_bayes()]

    if encoder is None:
        return [
            validator.fit_ensemble(config, fit_stacked_blend, fit_ngram_members, min_count),
            validator.fit_ensemble(baseline_config, fit_calibrated_blend, _fit_baseline),
        ]

    zero_shot = ZeroShotModel.from_labels(encoder, dataset.labels)
    if len(dataset) <= MAX_FEW_SHOT_EXAMPLES:
        few_shot_ensemble = validator.fit_ensemble(
            baseline_config,
            fit_temperature_blend,
            fit_embedding_members=lambda x, y: [zero_shot.fit_few_shot(x, y)],
        )
        return [few_shot_ensemble]

    weights, bias = zero_shot.to_linear_model()
    names_member = LinearModel(_ZERO_SHOT_MEMBER_SCALE * weights, _ZERO_SHOT_MEMBER_SCALE * bias)
    stacked_ensemble = validator.fit_ensemble(
        config,
        fit_stacked_blend,
        fit_ngram_members,
        min_count,
        fit_embedding_members=lambda x, y: [fit_ridge(x, y, dataset.class_count), names_member],
    )
    return [stacked_ensemble]


def _select_features(dataset: Dataset, is_char_level: bool, is_large: bool) -> FeatureConfig:
    if is_char_level:
        return FeatureConfig(max_token_order=5)
    config = FeatureConfig(max_token_order=3 if is_large else 2)
    total_length = sum(map(len, dataset.texts))
    if total_length >= _MAX_MEAN_LENGTH_FOR_CHAR_NGRAMS * len(dataset):
        return config
    uses_short_ngrams = (
        total_length < _MAX_MEAN_LENGTH_FOR_SHORT_CHAR_NGRAMS * len(dataset)
        or total_length < _MAX_TOTAL_LENGTH_FOR_SHORT_CHAR_NGRAMS
    )
    return replace(config, min_char_order=2 if uses_short_ngrams else 4, max_char_order=5)


def _select_folds(dataset: Dataset, seed: int) -> list[np.ndarray]:
    """Return validation masks. A large dataset gets one small fold, and a small one gets five."""
    validation_size = _VALIDATION_SIZE
    if dataset.class_count <= _MAX_CLASSES_FOR_RARE_CLASS_VALIDATION:
        rarest_class_size = int(dataset.class_sizes.min())
        required_size = _RARE_CLASS_VALIDATION_SIZE * len(dataset) // rarest_class_size
        validation_size = min(max(validation_size, required_size), _MAX_VALIDATION_SIZE)
    fold_fraction = min(1 / _MAX_FOLD_COUNT, validation_size / len(dataset))
    fold_count = min(_MAX_FOLD_COUNT, round(validation_size / fold_fraction / len(dataset)))
    return dataset.build_fold_masks(seed, fold_fraction, fold_count)


def _fit_baseline(trainer: TfidfTrainer, should_stop: Callable[[], bool]) -> list[LinearModel]:
    return [trainer.fit_laplace_naive_bayes()]


def _fit_no_members(*arguments: Any) -> list[LinearModel]:
    return []


class _FullFit(NamedTuple):
    idf: np.ndarray
    ngram_members: list[LinearModel]
    embedding_members: list[LinearModel]


@dataclass(frozen=True)
class _CrossValidator:
    """Trains ensembles on all of `dataset`, and once more without each mask in `folds`."""

    dataset: Dataset
    batches: list[EncodedBatch]  # the dataset's texts
    embeddings: np.ndarray  # (texts, dimensions), with no dimensions if there is no encoder
    folds: list[np.ndarray]
    callback: Callback

    def fit_ensemble(
        self,
        config: FeatureConfig,
        fit_blend: BlendFitter,
        fit_ngram_members: _NGramMemberFactory = _fit_no_members,
        min_count: int = 1,
        *,
        fit_embedding_members: _EmbeddingMemberFactory = _fit_no_members,
    ) -> Ensemble:
        """Run the fits in a thread pool.

        Args:
            config: Which n-grams are features.
            fit_blend: How the members will be combined.
            fit_ngram_members: Fits the models of TF-IDF vectors.
            min_count: The number of texts that an n-gram must be in.
            fit_embedding_members: Fits the models of `embeddings`.
        """
        targets = self.dataset.targets
        class_count = self.dataset.class_count
        vocabulary = fit_vocabulary(self.batches, config, min_count, class_count)
        matrix = CountMatrix.concatenate(
            list(map_in_threads(vocabulary.count_ngrams, self.batches))
        )
        stop_event = threading.Event()

        def fit_fold(is_validation: np.ndarray) -> _FullFit | np.ndarray:
            """Return only the logits of a fold, to free its weights early."""
            train_rows = np.flatnonzero(~is_validation)
            validation_rows = np.flatnonzero(is_validation)
            trainer = TfidfTrainer(vocabulary, matrix, self.dataset, train_rows, min_count)
            ngram_members = fit_ngram_members(trainer, stop_event.is_set)
            embedding_members = fit_embedding_members(
                self.embeddings[train_rows], targets[train_rows]
            )
            if not len(validation_rows):
                return _FullFit(trainer.idf, ngram_members, embedding_members)
            scores = [trainer.compute_scores(validation_rows, member) for member in ngram_members]
            for weights, bias in embedding_members:
                scores.append(self.embeddings[validation_rows] @ weights.T + bias)
            return np.stack([expand_binary_scores(member_scores) for member_scores in scores])

        masks = [np.zeros(len(targets), bool), *self.folds]  # the first fit holds out nothing
        results: list[Any] = []
        self.callback(StageEvent("Fitting", 0))
        try:
            for result in map_in_threads(fit_fold, masks):
                results.append(result)
                self.callback(StageEvent("Fitting", len(results) / len(masks)))
        finally:
            stop_event.set()  # stops the other threads after an exception, such as Ctrl-C
        full_fit, *fold_logits = results
        member_count = len(full_fit.ngram_members) + len(full_fit.embedding_members)
        no_logits = np.zeros((member_count, 0, class_count))  # in case there are no folds
        return Ensemble(
            vocabulary=vocabulary,
            idf=full_fit.idf,
            ngram_members=full_fit.ngram_members,
            embedding_members=full_fit.embedding_members,
            validation_logits=np.concatenate([no_logits, *fold_logits], axis=1),
            fit_blend=fit_blend,
        )
