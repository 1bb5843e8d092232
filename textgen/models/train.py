"""`textgen.train`, which trains a generator."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from textgen.data.documents import Documents
from textgen.data.in_memory import DataArgument, Source, resolve_sources
from textgen.data.labels import Label
from textgen.display.notebook import show_progress_in_notebooks
from textgen.errors import ParameterError
from textgen.messages import Message
from textgen.models.language_model import LanguageModel
from textgen.models.training.options import TrainOptions, create_base_mismatch_error
from textgen.models.variants import deserialize_generator, load_generator, select_model_class
from textgen.options import validate_arguments
from textgen.storage.schema import GENERATOR
from textgen.text.tokenizers import WhitespaceTokenizer
from textgen.training.device import is_chief
from textgen.training.events import Callback, ignore_event
from textgen.training.run import Run, open_run


@validate_arguments(TrainOptions)
@show_progress_in_notebooks
def train(
    paths: DataArgument | None = None,
    *,
    texts: Iterable[str] | None = None,
    labels: Iterable[Label] | None = None,
    on_event: Callback = ignore_event,
    start_time: float | None = None,
    **options: Any,
) -> LanguageModel:
    """Train a generator, save the run, and return its best model.

    Args:
        paths: Files, directories or a data frame.
        texts: Strings to train on instead of `paths`.
        labels: The label of each of `texts`.
        on_event: Receives progress events. In a notebook, the default displays them.
        start_time: The `time.monotonic()` value from which `time` counts. None means now.
        **options: The fields of `textgen.TrainOptions`.
    """
    sources = resolve_sources(paths, texts, labels)
    train_options = TrainOptions(**options)
    validation_sources = []
    if train_options.valid is not None:
        validation_sources = resolve_sources(train_options.valid)
        train_options = replace(train_options, valid=validation_sources)  # it may be an iterator
    with open_run(train_options, sources, GENERATOR, start_time, validation_sources) as run:
        initial_model = _load_initial_model(run)
        if initial_model is None:
            model_class = select_model_class(run.options)
        else:
            model_class = type(initial_model)
            if run.options.base is not None and initial_model.base_name is None:
                raise create_base_mismatch_error(run.options)
            run = replace(run, options=replace(run.options, preset=model_class.preset))
        last_model = model_class.run_training(sources, run, initial_model, on_event)
    if last_model is not None and not is_chief():
        return last_model  # in a cluster, only the chief saves
    return load_generator(run.directory.path)


def load_training_documents(sources: Iterable[Source], options: TrainOptions) -> Documents:
    """Return the text that a new run with `options` would train on, given `sources`."""
    return select_model_class(options).load_training_documents(list(sources), options)


def _load_initial_model(run: Run[TrainOptions]) -> LanguageModel | None:
    """Return the model that `run` resumes or fine-tunes, if any."""
    if run.resume_checkpoint is not None:
        return deserialize_generator(run.resume_checkpoint, run.directory.path)
    if run.options.init is None:
        return None
    model = load_generator(run.options.init)
    if model.path and model.path.resolve().parent == run.directory.path.resolve():
        message = Message("`init` does not modify its model, so `out` must be another directory.")
        raise ParameterError(message, "out", run.options.out)
    _validate_fine_tuning_options(run.options, model)
    return model


def _validate_fine_tuning_options(options: TrainOptions, model: LanguageModel) -> None:
    """Raise `ParameterError` if `options` specify another tokenizer or network than `model` has."""
    config = model.config
    required_values = {
        "level": model.profile.level,
        "units": config.hidden_size,
        "embedding_size": config.embedding_dim,
        "layers": config.layer_count,
        "cell": config.cell_type,
        "window": config.window_size,
        "forward_only": not config.backward_hidden_size,
        "pretokenized": model.tokenizer.name == WhitespaceTokenizer.name,
        "preset": model.preset,
    }
    for name, required_value in required_values.items():
        value = getattr(options, name)
        if value and value != required_value:
            message = Message(
                "`init` keeps the tokenizer and the architecture of its model. Omit `{name}`.",
                name=name,
            )
            raise ParameterError(message, name, value)
