"""The text that the live and the plain progress displays share."""

from typing import Any

from textgen.training.events import StepEvent, TrainingStartEvent

_ACCURACY_LABELS = {"accuracy": "accuracy", "valid_accuracy": "held-out accuracy"}


def format_run_heading(event: TrainingStartEvent) -> str:
    """Describe the run that `event` starts: its directory, model size and device."""
    verb = "Resuming" if event.history else "Training"
    return f"{verb} {event.run_directory}: {event.parameter_count:,} parameters on {event.device}"


def format_accuracies(record: dict[str, Any]) -> str:
    """Format the accuracies in `record`, a line of history.jsonl. It may have none."""
    return "  ".join(
        f"{label} {record[key]:.1%}" for key, label in _ACCURACY_LABELS.items() if key in record
    )


def format_remaining_time(step: StepEvent) -> str:
    """Format the time that remains after `step`, or return "" if there is no estimate."""
    if step.fraction == 1:
        return "done"
    if step.remaining_seconds is None:
        return ""
    minutes, seconds = divmod(round(step.remaining_seconds), 60)
    return f"{minutes}:{seconds:02} left"
