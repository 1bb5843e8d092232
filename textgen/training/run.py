"""A training run from start to finish: its directory, and the rules for resuming it."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from textgen.data.in_memory import InMemorySource, Source
from textgen.data.inputs.checksum import compute_source_checksum
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions
from textgen.data.report import format_list
from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message, remove_unavailable_advice
from textgen.options import get_option_specs
from textgen.storage.checkpoint import Checkpoint, report_corruption
from textgen.storage.run_directory import (
    RunDirectory,
    lock_run_directory,
    resolve_output_directory,
)
from textgen.storage.runs import CHECKPOINTS_DIRECTORY, LAST_FILENAME, TENSORBOARD_DIRECTORY_NAME
from textgen.storage.schema import GENERATOR
from textgen.storage.schema.training import (
    CHECKSUM_KEY,
    LOAD_OPTIONS_UNKNOWN_KEY,
    OPTIONS_KEY,
    OPTIONS_SCHEMA_BY_KIND,
    SCHEDULE_SCHEMA,
    SOURCE_CHECKSUM_KEY,
    SOURCE_UNKNOWN_KEY,
    TRAINING_KEY,
    TrainingRecord,
)
from textgen.training.device import Device, is_chief
from textgen.training.events import Callback, LogMessage
from textgen.training.options import RunOptions
from textgen.training.schedule import Schedule
from textgen.training.task import Task
from textgen.training.tensorboard import log_to_tensorboard
from textgen.training.trainer import Trainer, TrainerState

_MAX_NAMED_SOURCES = 3


@dataclass(frozen=True)
class Run[OptionsT: RunOptions]:
    """A new or resumed training run. Get an instance from `open_run`.

    Args:
        kind: The kind of model that is trained.
        options: The user's options. For a resumed run, they include the saved ones.
        directory: The locked run directory.
        resume_checkpoint: The contents of `last.safetensors` if the run is resumed, otherwise None.
        start_time: The `time.monotonic()` value from which the time limit counts.
        source_checksum: The checksum of the input files' bytes, if all the data is in files.
    """

    kind: str
    options: OptionsT
    directory: RunDirectory
    resume_checkpoint: Checkpoint | None
    start_time: float
    source_checksum: int | None = None

    @property
    def saved_task_state(self) -> dict[str, Any] | None:
        """The `Task.resume_state` that a resumed run was saved with, or None for a new run."""
        if self.resume_checkpoint is None:
            return None
        return _get_training_record(self.resume_checkpoint)["task"]

    def build_task_state(self, checksum: int, **entries: Any) -> dict[str, Any]:
        """Return a `Task.resume_state` with the options, the data's `checksum` and `entries`."""
        saved_options = OPTIONS_SCHEMA_BY_KIND[self.kind].serialize(self.options)
        return {
            OPTIONS_KEY: saved_options,
            CHECKSUM_KEY: checksum,
            SOURCE_CHECKSUM_KEY: self.source_checksum,
            **entries,
        }

    def resolve_load_options(
        self,
        sources: Sequence[Source],
        load_options: LoadOptions,
        compute_checksum: Callable[[LoadOptions], int],
        callback: Callback,
    ) -> LoadOptions:
        """Return the load options with which a resumed run gets the data that it started with.

        The rules for loading change between releases. So if the data loads differently, the run
        continues with it, unless its files' bytes are known to have changed too.

        Args:
            sources: The training data.
            load_options: The options to verify. They are the result, unless the run did not record
                its encoding and columns, which are then searched for.
            compute_checksum: Loads the data with the options passed, and returns its checksum.
            callback: Receives a message if the run continues on different data.

        Raises:
            TextgenError: If the data has changed since the run started.
        """
        task_state = self.saved_task_state
        assert task_state is not None, "the run is not resumed"

        def matches_checksum(candidate: LoadOptions) -> bool:
            return bool(compute_checksum(candidate) == task_state[CHECKSUM_KEY])

        if task_state.get(LOAD_OPTIONS_UNKNOWN_KEY):
            from textgen.storage.migrations.load_options_search import search_load_options

            matching_options = search_load_options(sources, load_options, matches_checksum)
            if matching_options is not None:
                return matching_options
            is_table = bool(load_documents(sources, load_options).column_names)
            if is_table:
                callback(
                    LogMessage(
                        "The table has changed, or the release that started this run misread it. "
                        "The run continues with the table as it is loaded now."
                    )
                )
                return load_options
        elif matches_checksum(load_options):
            return load_options
        elif explanation := self._explain_load_difference(task_state):
            outcome = "The run continues with the text as it is read now, in its saved vocabulary."
            callback(LogMessage(f"{explanation} {outcome}"))
            return load_options
        message = Message(
            "The training {data} has changed since the run in {path} started, so it cannot be "
            "resumed. Omit `resume` to start a new run, or use `init={path}` to fine-tune its "
            "model on the new text.",
            data=Message("text or `valid`") if self.kind == GENERATOR else "data",
            path=self.directory.path,
        )
        raise TextgenError(self._limit_advice(message))

    def _limit_advice(self, message: str) -> str:
        """Remove from `message` any advice about an option that this kind of run lacks."""
        return remove_unavailable_advice(message, get_option_specs(type(self.options)))

    def _explain_load_difference(self, task_state: dict[str, Any]) -> str | None:
        """Return why the data may load differently, or None if it must have been changed."""
        if task_state.get(SOURCE_UNKNOWN_KEY):
            return "The text has changed, or the release that started this run read it differently."
        saved_checksum = task_state[SOURCE_CHECKSUM_KEY]
        if saved_checksum is not None and saved_checksum == self.source_checksum:
            return "The files are the same, but this release reads them differently."
        return None

    def train(self, task: Task, device: Device, callback: Callback) -> None:
        """Train `task` on `device` to the end of its schedule, and report to `callback`.

        For a resumed run, the saved schedule replaces `task.schedule`.
        """
        state = TrainerState()
        if self.resume_checkpoint is not None:
            record = _get_training_record(self.resume_checkpoint)
            state = TrainerState.from_record(record["position"])
            saved_schedule = SCHEDULE_SCHEMA.deserialize(Schedule, record["schedule"])
            task.schedule, state = apply_resume_options(self.options, saved_schedule, state)
        if state.is_finished:
            callback(LogMessage(Message("This run has finished. To continue, increase `epochs`.")))
        else:
            try:
                self._run_trainer(task, device, state, callback)
            except ParameterError as error:  # the trainer does not know the kind of run
                message = self._limit_advice(error.message)
                raise ParameterError(message, error.parameter, error.value) from None
        self.directory.finish()

    def _run_trainer(
        self, task: Task, device: Device, state: TrainerState, callback: Callback
    ) -> None:
        path = self.directory.path
        if self.directory.is_replacing:
            callback(LogMessage(f"The model in {path} is kept until this run finishes."))
        callback_context: AbstractContextManager[Callback] = nullcontext(callback)
        if self.options.tensorboard and is_chief():
            callback_context = log_to_tensorboard(path / TENSORBOARD_DIRECTORY_NAME, callback)
        with callback_context as trainer_callback:
            trainer = Trainer(
                task=task,
                device=device,
                run_directory=self.directory,
                state=state,
                start_time=self.start_time,
                callback=trainer_callback,
                resume_checkpoint=self.resume_checkpoint,
            )
            trainer.train()


@contextmanager
def open_run[OptionsT: RunOptions](
    options: OptionsT,
    sources: Sequence[Source],
    kind: str,
    start_time: float | None = None,
    validation_sources: Sequence[Source] = (),
) -> Iterator[Run[OptionsT]]:
    """Lock a run's directory and, if the run is resumed, read its last checkpoint.

    Args:
        options: The user's options.
        sources: The training data. By default, the directory is named after the first.
        kind: `GENERATOR` or `CLASSIFIER`.
        start_time: The `time.monotonic()` value from which the time limit counts. None means now.
        validation_sources: The validation data, if it is separate.
    """
    if start_time is None:
        start_time = time.monotonic()
    with _open_run_directory(options, sources[0], kind) as directory:
        directory.source_description = describe_sources(sources)
        resume_checkpoint = None
        if options.resume:
            checkpoint_path = directory.save_path / LAST_FILENAME
            resume_checkpoint = Checkpoint.read(checkpoint_path)
            with report_corruption(checkpoint_path):
                options_record = _get_training_record(resume_checkpoint)["task"][OPTIONS_KEY]
                options = _merge_saved_options(options, kind, options_record)
        source_checksum = compute_source_checksum([*sources, *validation_sources])
        yield Run(kind, options, directory, resume_checkpoint, start_time, source_checksum)


def describe_sources(sources: Sequence[Source]) -> str:
    """Name the files or the directories in `sources`, without the paths that lead to them."""
    return format_list(map(_get_source_name, sources), _MAX_NAMED_SOURCES)


def _get_source_name(source: Source) -> str:
    if isinstance(source, InMemorySource):
        return f"in-memory {source.name}"
    if not (os.path.isfile(source) or os.path.isdir(source)):
        return "a pipe"
    return os.path.basename(os.path.abspath(source))


def apply_resume_options(
    options: RunOptions, schedule: Schedule, state: TrainerState
) -> tuple[Schedule, TrainerState]:
    """Apply `epochs`, `time` and `learning_rate` of `options` to a saved `schedule` and `state`."""
    if options.epochs:
        total_steps = options.epochs * schedule.steps_per_epoch
        if total_steps <= state.step:
            state = replace(state, is_finished=True)
        elif total_steps != schedule.total_steps:
            schedule = replace(
                schedule,
                total_steps=total_steps,
                early_stopping_patience=None,
                time_limit_seconds=None,
            )
            state = replace(
                state,
                is_finished=False,
                time_fraction=0.0,
                evaluation_index=state.step * schedule.evaluation_count // total_steps,
            )
    if options.time and options.time != schedule.time_limit_seconds and state.time_fraction < 1:
        # A new `time` is for the remainder of the run, but the limit covers the whole run.
        schedule = replace(schedule, time_limit_seconds=options.time / (1 - state.time_fraction))
    if options.learning_rate:
        schedule = replace(schedule, learning_rate=options.learning_rate)
    return schedule, state


def _open_run_directory(
    options: RunOptions, source: Source, kind: str
) -> AbstractContextManager[RunDirectory]:
    source_name = source.name if isinstance(source, InMemorySource) else source
    path = resolve_output_directory(
        options.out, source_name, kind, options.resume, options.overwrite
    )
    if is_chief():
        return lock_run_directory(path, source_name, options.resume, options.overwrite)
    read_only_directory = RunDirectory(
        path or CHECKPOINTS_DIRECTORY, options.resume, options.overwrite, is_writable=False
    )
    return nullcontext(read_only_directory)


def _get_training_record(checkpoint: Checkpoint) -> TrainingRecord:
    return checkpoint.header[TRAINING_KEY]


def _merge_saved_options[OptionsT: RunOptions](
    options: OptionsT, kind: str, options_record: dict[str, Any]
) -> OptionsT:
    """Return `options` with the saved values applied. The user must not have changed any."""
    saved_options: dict[str, Any] = OPTIONS_SCHEMA_BY_KIND[kind].deserialize(dict, options_record)
    options_class: type = type(options)
    specs = get_option_specs(options_class)
    for name, saved_value in saved_options.items():
        value = getattr(options, name)
        if value not in (specs[name].default, saved_value):
            message = Message(
                "`{name}` cannot change in a resumed run. Omit it, or start a new run.", name=name
            )
            raise ParameterError(message, name, value)
    return replace(options, **saved_options)
