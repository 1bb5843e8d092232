"""Training a classifier of any architecture."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from textgen.classify.dataset import Dataset, load_dataset
from textgen.classify.explanation import count_candidate_words
from textgen.classify.metrics import build_validation_report
from textgen.classify.model import Classifier, load
from textgen.classify.options import NEURAL_ARCHITECTURES, ClassifyOptions
from textgen.data.in_memory import DataArgument, Source, resolve_sources
from textgen.data.labels import Label
from textgen.data.options import LoadOptions
from textgen.display.notebook import show_progress_in_notebooks
from textgen.options import validate_arguments
from textgen.storage.schema import CLASSIFIER
from textgen.storage.schema.classifier import EXACT_DUPLICATES_ONLY_KEY, LOAD_OVERRIDES_KEY
from textgen.training.backends import initialize_device
from textgen.training.device import is_chief
from textgen.training.events import Callback, LogMessage, StageEvent, ignore_event
from textgen.training.run import Run, open_run
from textgen.training.task import select_validation_metrics

# The number of frequent words from which `Classifier.strongest_words` is selected.
_LINEAR_CANDIDATE_WORD_COUNT = 2000
_ENCODER_CANDIDATE_WORD_COUNT = 500  # fewer, because each must be encoded


@validate_arguments(ClassifyOptions)
@show_progress_in_notebooks
def train(
    data: DataArgument | None = None,
    *,
    texts: Iterable[str] | None = None,
    labels: Iterable[Label] | None = None,
    on_event: Callback = ignore_event,
    start_time: float | None = None,
    **options: Any,
) -> Classifier:
    """Train a classifier, save it in a run directory, and return it.

    Args:
        data: Paths (tables, or a directory per class), a data frame, or (text, label) pairs.
        texts: The texts, instead of `data`.
        labels: The label of each of `texts`: a string, a number or a boolean.
        on_event: Receives progress events and messages.
        start_time: The `time.monotonic()` value from which `time` counts. The default is now.
        **options: The fields of `ClassifyOptions`.
    """
    sources = resolve_sources(data, texts, labels)
    with open_run(ClassifyOptions(**options), sources, CLASSIFIER, start_time) as run:
        dataset = _load_training_data(run, sources, on_event)
        return fit_classifier(run, dataset, on_event)


def fit_classifier(run: Run[ClassifyOptions], dataset: Dataset, callback: Callback) -> Classifier:
    """Train on `dataset` with the options of `run`, save the model, and report to `callback`."""
    options = run.options
    if options.fraction < 1:
        total_count = len(dataset)
        dataset = dataset.sample_stratified(options.random_seed, options.fraction)
        callback(LogMessage(f"Using {len(dataset):,} of the {total_count:,} examples."))
    if options.arch in NEURAL_ARCHITECTURES:
        return _fit_neural(run, dataset, callback)
    return _fit_linear(run, dataset, callback)


def _load_training_data(
    run: Run[ClassifyOptions], sources: Sequence[Source], callback: Callback
) -> Dataset:
    """Load `sources`. For a resumed run, verify that they have not changed."""
    options = run.options
    task_state = run.saved_task_state
    if task_state is None:
        return load_dataset(sources, options.load_options, options.standardiser, callback)

    def load_with(load_options: LoadOptions, load_callback: Callback) -> Dataset:
        return load_dataset(
            sources,
            load_options,
            options.standardiser,
            load_callback,
            exact_duplicates_only=task_state.get(EXACT_DUPLICATES_ONLY_KEY, False),
        )

    def compute_checksum(load_options: LoadOptions) -> int:
        dataset = load_with(load_options, ignore_event)
        return dataset.sample_stratified(options.random_seed, options.fraction).compute_checksum()

    load_options = replace(options.load_options, **task_state.get(LOAD_OVERRIDES_KEY, {}))
    load_options = run.resolve_load_options(sources, load_options, compute_checksum, callback)
    return load_with(load_options, callback)


def _fit_neural(run: Run[ClassifyOptions], dataset: Dataset, callback: Callback) -> Classifier:
    from textgen.classify.neural.task import ClassifierTask

    task = ClassifierTask(run, dataset, callback)
    callback(StageEvent("Starting Keras"))
    device = initialize_device(run.options.device, run.options.precision)
    task.configure_training(device)
    run.train(task, device, callback)
    if not is_chief() and task.latest_model is not None:
        return task.latest_model  # only the chief of a cluster saves
    return load(run.directory.path)


def _fit_linear(run: Run[ClassifyOptions], dataset: Dataset, callback: Callback) -> Classifier:
    from textgen.classify.linear.fitting import fit_linear_classifier

    options = run.options
    result = fit_linear_classifier(dataset, options, callback)
    report = build_validation_report(dataset, result.held_out)
    model = Classifier(
        arch=options.arch,
        labels=dataset.labels,
        preprocessor=result.preprocessor,
        scorer=result.scorer,
        decision_rule=result.decision_rule,
        report=report | {"training_examples": len(dataset)},
        load_record=dataset.load_record,
        training_fingerprints=dataset.fingerprints,
    )
    has_encoder = options.arch == "encoder"
    candidate_word_count = (
        _ENCODER_CANDIDATE_WORD_COUNT if has_encoder else _LINEAR_CANDIDATE_WORD_COUNT
    )
    word_counts = count_candidate_words(dataset.texts, dataset.class_count, candidate_word_count)
    model.update_strongest_words(word_counts)
    elapsed_seconds = time.monotonic() - run.start_time
    model.history = [{"seconds": elapsed_seconds, **select_validation_metrics(model.report)}]
    run.directory.save(model.history, model.to_checkpoint())
    return load(run.directory.path) if is_chief() else model
