"""Finding the rows of a table that are probably mislabelled, from out-of-fold predictions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from textgen.classify.cross_validation.temporary_model import (
    fit_temporary_classifier,
    validate_no_run_directory,
)
from textgen.classify.dataset import Dataset, load_dataset
from textgen.classify.decision import softmax
from textgen.classify.metrics import HeldOutPredictions, Mistake
from textgen.classify.options import NEURAL_ARCHITECTURES, ClassifyOptions
from textgen.data.in_memory import DataArgument, InMemorySource, Source, resolve_sources
from textgen.data.labels import Label
from textgen.display.notebook import show_progress_in_notebooks
from textgen.errors import ParameterError, TextgenError, validate_range
from textgen.messages import Message
from textgen.options import validate_arguments
from textgen.training.events import Callback, LogMessage, ignore_event

DEFAULT_TOP_COUNT = 20
_MAX_TOP_COUNT = 1_000_000
_FOLD_COUNT = 5
_MIN_DISTINCT_TEXTS = 2 * _FOLD_COUNT
_MAX_ROWS_TIMES_CLASSES = 20_000_000  # the logits of every row are in memory


@dataclass(frozen=True)
class SuspectRow(Mistake):
    """A row whose `label` differs from the `predicted` one, which had `probability`.

    Attributes:
        row: Its position in the table. The first row after the header is 1.
    """

    row: int


@validate_arguments(ClassifyOptions)
@show_progress_in_notebooks
def audit(
    data: DataArgument | None = None,
    *,
    texts: Iterable[str] | None = None,
    labels: Iterable[Label] | None = None,
    top: int = DEFAULT_TOP_COUNT,
    on_event: Callback = ignore_event,
    **options: Any,
) -> list[SuspectRow]:
    """Return the rows that are most likely mislabelled, the most likely first.

    Each row is predicted by a model that was trained without it. The models are not saved.

    Args:
        data: One labelled table: a path, a data frame, or (text, label) pairs.
        texts: The texts, instead of `data`.
        labels: The label of each of `texts`.
        top: The maximum number of rows to return.
        on_event: Receives progress events and messages.
        **options: The fields of `ClassifyOptions`, such as `arch`.
    """
    validate_range("top", top, 1, _MAX_TOP_COUNT)
    validate_no_run_directory("audit", options)
    sources = resolve_sources(data, texts, labels)
    _validate_single_table(sources)
    # The result quotes the rows unchanged, and no model is kept that could reveal them.
    classify_options = replace(ClassifyOptions(**options), keep_private=True)
    dataset = load_dataset(
        sources, classify_options.load_options, classify_options.standardiser, on_event
    )
    if classify_options.fraction < 1:
        dataset = dataset.sample_stratified(classify_options.random_seed, classify_options.fraction)
        classify_options = replace(classify_options, fraction=1)
    _validate_size(dataset)

    held_out = _predict_out_of_fold(dataset, classify_options, on_event)
    targets = dataset.targets[held_out.rows]
    probabilities = softmax(held_out.logits)
    wrong_indices = np.flatnonzero(held_out.y_pred != targets)
    on_event(LogMessage(_describe_disagreement(len(wrong_indices), len(dataset))))
    # Ranking by the given label's probability finds 71% of the flipped labels in agnews, and
    # ranking by the predicted label's finds 65%.
    label_probabilities = probabilities[wrong_indices, targets[wrong_indices]]
    wrong_indices = wrong_indices[np.argsort(label_probabilities, kind="stable")]
    return [
        SuspectRow(
            row=int(dataset.row_numbers[held_out.rows[index]]),
            text=dataset.texts[held_out.rows[index]],
            label=dataset.labels[targets[index]],
            predicted=dataset.labels[held_out.y_pred[index]],
            probability=float(probabilities[index, held_out.y_pred[index]]),
        )
        for index in wrong_indices[:top]
    ]


def _validate_single_table(sources: list[Source]) -> None:
    has_directory = any(
        not isinstance(source, InMemorySource) and Path(source).is_dir() for source in sources
    )
    if has_directory or len(sources) > 1:
        message = Message("`data` must be one table, because an audit lists rows by number.")
        raise ParameterError(message, "data", sources)


def _validate_size(dataset: Dataset) -> None:
    distinct_count = len(dataset.fingerprints)
    if distinct_count < _MIN_DISTINCT_TEXTS:
        raise TextgenError(
            f"An audit needs at least {_MIN_DISTINCT_TEXTS} distinct texts, not {distinct_count}."
        )
    max_row_count = _MAX_ROWS_TIMES_CLASSES // dataset.class_count
    if len(dataset) > max_row_count:
        raise TextgenError(
            Message(
                "An audit of {class_count:,} classes is limited to {limit:,} rows, not {count:,}. "
                "Split the table, or set `fraction`.",
                class_count=dataset.class_count,
                limit=max_row_count,
                count=len(dataset),
            )
        )


def _predict_out_of_fold(
    dataset: Dataset, options: ClassifyOptions, callback: Callback
) -> HeldOutPredictions:
    folds = dataset.partition_rows(options.random_seed, _FOLD_COUNT)
    if options.arch not in NEURAL_ARCHITECTURES:
        from textgen.classify.linear.fitting import fit_linear_classifier

        # It cross-validates by itself, and encodes each text only once.
        return fit_linear_classifier(dataset, options, callback, folds).held_out

    results = []
    for fold_number, is_held_out in enumerate(folds, start=1):
        stage_name = f"Training {options.arch}, fold {fold_number} of {len(folds)}"
        model = fit_temporary_classifier(dataset[~is_held_out], options, stage_name, callback)
        logits, _ = model.scorer.score_texts(dataset[is_held_out].texts, model.preprocessor)
        y_pred = model.decision_rule.select_classes(softmax(logits))
        results.append((np.flatnonzero(is_held_out), logits, y_pred))
    return HeldOutPredictions(*map(np.concatenate, zip(*results, strict=True)))


def _describe_disagreement(wrong_count: int, row_count: int) -> str:
    return (
        f"The predicted label differs in {wrong_count:,} of {row_count:,} rows "
        f"({wrong_count / row_count:.1%}). That count includes the model's own errors."
    )
