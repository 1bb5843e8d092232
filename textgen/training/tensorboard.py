"""Logging training curves for TensorBoard."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textgen.errors import import_extra
from textgen.training.events import Callback, EvaluationEvent, Event


@contextmanager
def log_to_tensorboard(log_directory: Path, callback: Callback) -> Iterator[Callback]:
    """Yield a callback that logs each evaluation to `log_directory`, then calls `callback`."""
    writer = import_extra("tensorboard.summary", "tensorboard").Writer(str(log_directory))

    def log_event(event: Event) -> None:
        if isinstance(event, EvaluationEvent):
            for name, value in event.record.items():
                if name.endswith(("loss", "accuracy")):
                    writer.add_scalar(name, value, event.record["step"])
            writer.flush()
        callback(event)

    try:
        yield log_event
    finally:
        writer.close()
