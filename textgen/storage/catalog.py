"""Summarising the models in `checkpoints/` from their headers, without reading any weights."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from textgen.errors import TextgenError
from textgen.storage.checkpoint import read_header, report_corruption
from textgen.storage.runs import CHECKPOINTS_DIRECTORY, list_saved_models, measure_size
from textgen.storage.schema import GENERATOR

UNREADABLE = "unreadable"


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """One model in `checkpoints/`.

    Attributes:
        name: The name that `textgen.load` accepts.
        kind: "generator", "classifier" or "unreadable".
        source: The name of the training data. Exports and older models have none.
        size: The bytes in the run directory, or in a model file that has none.
        score: A generator's held-out perplexity or a classifier's held-out accuracy, if known.
        modified: When the model was last saved.
        error: Why the model is unreadable.
    """

    name: str
    kind: str
    source: str | None = None
    size: int
    score: float | None = None
    modified: datetime
    error: str | None = None


def list_models() -> list[ModelSummary]:
    """Return a summary of each model in `checkpoints/`, newest first."""
    summaries = []
    for name, path in list_saved_models().items():
        try:
            summaries.append(_summarize_model(name, path))
        except FileNotFoundError:  # another process has just removed it
            continue
    return summaries


def _summarize_model(name: str, path: Path) -> ModelSummary:
    modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    size = measure_size((CHECKPOINTS_DIRECTORY / name).resolve())
    try:
        kind, header = read_header(path)
        with report_corruption(path):
            report = header["report"]
            source = report.get("source")
            score = _compute_score(kind, report)
    except TextgenError as error:
        return ModelSummary(
            name=name, kind=UNREADABLE, size=size, modified=modified, error=error.message
        )
    return ModelSummary(
        name=name, kind=kind, source=source, size=size, score=score, modified=modified
    )


def _compute_score(kind: str, report: dict[str, float]) -> float | None:
    if "valid_loss" not in report:
        return None
    return math.exp(report["valid_loss"]) if kind == GENERATOR else float(report["valid_accuracy"])
