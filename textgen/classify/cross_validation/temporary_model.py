"""Training a classifier that is not kept."""

import tempfile
from dataclasses import replace
from typing import Any

from textgen.classify.dataset import Dataset
from textgen.classify.model import Classifier
from textgen.classify.options import ClassifyOptions
from textgen.classify.training import fit_classifier
from textgen.errors import Interrupted, ParameterError
from textgen.messages import Message
from textgen.storage.schema import CLASSIFIER
from textgen.training.events import Callback, Event, StageEvent, StepEvent
from textgen.training.run import open_run

RUN_DIRECTORY_OPTION_NAMES = ("out", "resume", "overwrite", "tensorboard")


def validate_no_run_directory(function_name: str, options: dict[str, Any]) -> None:
    """Raise `ParameterError` if the `options` of `function_name` refer to a run directory."""
    for name in RUN_DIRECTORY_OPTION_NAMES:
        if options.get(name):
            message = Message(
                "{function_name}() saves no model, so `{name}` does not apply. Omit it.",
                function_name=function_name,
                name=name,
            )
            raise ParameterError(message, name, options[name])


def fit_temporary_classifier(
    dataset: Dataset, options: ClassifyOptions, stage_name: str, callback: Callback
) -> Classifier:
    """Train on `dataset` with `options`, and report to `callback` as one stage, `stage_name`."""

    def report_progress(event: Event) -> None:
        if isinstance(event, StageEvent | StepEvent):
            callback(StageEvent(stage_name, event.fraction))

    with (
        tempfile.TemporaryDirectory() as directory,
        open_run(replace(options, out=directory), [directory], CLASSIFIER) as run,
    ):
        try:
            return fit_classifier(run, dataset, report_progress)
        except Interrupted:  # its message offers to resume, but the directory is temporary
            raise KeyboardInterrupt from None
