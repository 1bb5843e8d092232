"""Comparing architectures on the same train/test splits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import mean, stdev
from typing import Any, NamedTuple

from textgen.classify.cross_validation.temporary_model import (
    fit_temporary_classifier,
    validate_no_run_directory,
)
from textgen.classify.dataset import Dataset, load_dataset
from textgen.classify.metrics import Evaluation, merge_evaluations
from textgen.classify.options import (
    ARCHITECTURES,
    NEURAL_ARCHITECTURES,
    ClassifyOptions,
    select_applicable_options,
)
from textgen.data.in_memory import DataArgument, resolve_sources
from textgen.data.labels import Label
from textgen.data.loader import load_documents
from textgen.data.options import ColumnNames, LoadOptions
from textgen.display.notebook import show_progress_in_notebooks
from textgen.errors import ParameterError, TextgenError, validate_range
from textgen.messages import Message
from textgen.options import validate_arguments
from textgen.training.backends import initialize_device
from textgen.training.events import Callback, LogMessage, StageEvent, ignore_event

_DEFAULT_ARCHITECTURES = tuple(arch for arch in ARCHITECTURES if arch != "encoder")  # no downloads
_DEFAULT_TEST_FRACTION = 0.2
_MAX_FOLD_COUNT = 20
_PER_FOLD_METRICS = ("accuracy", "macro_f1", "auc")


@dataclass(frozen=True)
class ComparisonResult:
    """The scores of one architecture.

    Attributes:
        arch: The name of the architecture.
        evaluation: The metrics, pooled over the folds.
        train_seconds: The mean time to train a model.
        predict_seconds: The mean time to evaluate a model.
        folds: With several folds, the value of each metric in each fold.
        spread: With several folds, the standard deviation of each metric.
    """

    arch: str
    evaluation: Evaluation
    train_seconds: float
    predict_seconds: float
    folds: dict[str, list[float]] = field(default_factory=dict)
    spread: dict[str, float] = field(default_factory=dict)


class _Split(NamedTuple):
    train_dataset: Dataset
    test_texts: Sequence[str]
    test_labels: Sequence[Label]


@validate_arguments(ClassifyOptions)
@show_progress_in_notebooks
def compare(
    data: DataArgument,
    test: DataArgument | None = None,
    architectures: Sequence[str] = (),
    *,
    folds: int | None = None,
    on_event: Callback = ignore_event,
    **options: Any,
) -> list[ComparisonResult]:
    """Train and evaluate several architectures. The models are not saved.

    Args:
        data: Labelled examples, as in `train`.
        test: Labelled examples to evaluate on. The default is a fifth of `data`.
        architectures: Values of `arch`. The default is all except "encoder".
        folds: The number of cross-validation folds of `data`, instead of `test`.
        on_event: Receives progress events and messages.
        **options: The fields of `ClassifyOptions`. Each architecture gets those that apply to it.
            `arch` selects one architecture, instead of `architectures`.
    """
    validate_range("folds", folds, 2, _MAX_FOLD_COUNT)
    if folds and test is not None:
        message = Message("`folds` and `test` cannot be combined. Omit one of them.")
        raise ParameterError(message, "folds", folds)
    validate_no_run_directory("compare", options)
    if "arch" in options:
        if architectures:
            message = Message("`arch` and `architectures` cannot be combined. Omit one of them.")
            raise ParameterError(message, "arch", options["arch"])
        architectures = options.pop("arch")
    if isinstance(architectures, str):
        architectures = [architectures]
    options_by_arch = {
        arch: ClassifyOptions(arch=arch, **select_applicable_options(options, arch))
        for arch in architectures or _DEFAULT_ARCHITECTURES
    }
    # The options that affect loading and splitting are the same for every architecture.
    shared_options = next(iter(options_by_arch.values()))
    load_options = shared_options.load_options
    sources = resolve_sources(data)
    dataset = load_dataset(sources, load_options, shared_options.standardiser, on_event)
    if test is None:
        splits = _split_dataset(dataset, shared_options.random_seed + 1, folds)
    else:
        splits = [_load_test_split(dataset, test, load_options, on_event)]
    if any(arch in NEURAL_ARCHITECTURES for arch in options_by_arch):
        on_event(StageEvent("Starting Keras"))
        initialize_device()  # here, so that it does not count as the first network's training time

    results = []
    for arch, arch_options in options_by_arch.items():
        fold_results = []
        for fold_number, split in enumerate(splits, start=1):
            stage_name = f"Training {arch}"
            if len(splits) > 1:
                stage_name += f", fold {fold_number} of {len(splits)}"
            fold_results.append(_train_and_evaluate(arch_options, split, stage_name, on_event))
        result = _merge_results(fold_results)
        on_event(LogMessage(f"{arch}: accuracy {result.evaluation.accuracy:.1%}"))
        results.append(result)
    return results


def _load_test_split(
    dataset: Dataset, test: DataArgument, load_options: LoadOptions, callback: Callback
) -> _Split:
    training_columns = ColumnNames(*dataset.load_record["usual_columns"])
    load_options = replace(load_options, default_columns=training_columns)
    documents = load_documents(resolve_sources(test), load_options)
    for message in documents.messages:
        callback(LogMessage(message))
    return _Split(dataset, documents.texts, documents.labels or [])


def _split_dataset(dataset: Dataset, seed: int, folds: int | None) -> list[_Split]:
    fold_count = folds or 1
    test_fraction = 1 / folds if folds else _DEFAULT_TEST_FRACTION
    test_masks = dataset.build_fold_masks(seed, test_fraction, fold_count)
    if not test_masks:
        raise TextgenError(Message("There are too few examples to hold any out. Provide `test`."))
    if len(test_masks) < fold_count:
        message = Message("There are too few examples for `folds={folds}`. Reduce it.", folds=folds)
        raise ParameterError(message, "folds", folds)
    splits = []
    for is_test in test_masks:
        test_dataset = dataset[is_test]
        test_labels = [dataset.labels[target] for target in test_dataset.targets]
        splits.append(_Split(dataset[~is_test], test_dataset.texts, test_labels))
    return splits


def _train_and_evaluate(
    options: ClassifyOptions, split: _Split, stage_name: str, callback: Callback
) -> ComparisonResult:
    start_time = time.monotonic()
    model = fit_temporary_classifier(split.train_dataset, options, stage_name, callback)
    training_end_time = time.monotonic()
    evaluation = model.evaluate_texts(split.test_texts, split.test_labels)
    return ComparisonResult(
        arch=options.arch,
        evaluation=evaluation,
        train_seconds=training_end_time - start_time,
        predict_seconds=time.monotonic() - training_end_time,
    )


def _merge_results(fold_results: list[ComparisonResult]) -> ComparisonResult:
    if len(fold_results) == 1:
        return fold_results[0]
    evaluations = [result.evaluation for result in fold_results]
    values_by_metric = {}
    for metric in _PER_FOLD_METRICS:
        values = [getattr(evaluation, metric) for evaluation in evaluations]
        if None not in values:
            values_by_metric[metric] = values
    return ComparisonResult(
        arch=fold_results[0].arch,
        evaluation=merge_evaluations(evaluations),
        train_seconds=mean(result.train_seconds for result in fold_results),
        predict_seconds=mean(result.predict_seconds for result in fold_results),
        folds=values_by_metric,
        spread={metric: stdev(values) for metric, values in values_by_metric.items()},
    )
