"""Plots of a run's training curves and of a classifier's confusion matrix."""

import importlib
import io
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from textgen.data.labels import Label
from textgen.display.notebook import is_notebook
from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message
from textgen.storage.files import validate_output_paths, write_atomically
from textgen.storage.runs import (
    CONFUSION_FILENAME,
    CURVES_FILENAME,
    find_newest_model,
    is_run_directory,
    read_history,
    read_model,
    resolve_model,
)
from textgen.text.escapes import escape_to_single_line
from textgen.text.files import PathLike, convert_to_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
_FILE_DPI = 120
_NOTEBOOK_DPI = 90

# For each subplot's y-axis label: the legend label of each key of history.jsonl.
_CURVES_BY_AXIS_LABEL = {
    "loss (nats)": {
        "loss": "training",
        "valid_loss": "held out",
        "valid_network_loss": "held out, the network alone",
    },
    "accuracy": {"accuracy": "training", "valid_accuracy": "held out"},
}

_MAX_PLOTTED_CLASSES = 40
_MAX_ANNOTATED_CLASSES = 20  # with more classes, the cells are too small for their counts
_MAX_LABEL_LENGTH = 24
_MATRIX_BASE_INCHES = 3.5
_MATRIX_INCHES_PER_CLASS = 0.35
_MAX_MATRIX_INCHES = 11
_COLORBAR_INCHES = 1.2


def plot(run: Any = None, out: PathLike | None = None, *, overwrite: bool = False) -> Path:
    """Plot a run's training curves, and return the image's path. A notebook also shows the image.

    A classifier that is not trained in epochs has no curves, so the confusion matrix of its
    validation set is plotted instead.

    Args:
        run: A model, or its name, file or run directory. The default is the newest run.
        out: A .png, .svg or .pdf path. The default is curves.png or confusion.png beside the model.
        overwrite: Whether to replace an existing file. The default file in a run directory is
            always replaced.
    """
    run_path = find_newest_model(None) if run is None else resolve_model(getattr(run, "path", run))
    directory = run_path.parent if run_path.is_file() else run_path
    output_path = None if out is None else validate_image_path(out, overwrite)

    history = _read_epoch_records(run_path, directory)
    if history:
        figure = _draw_curves(history, title=directory.resolve().name)
        default_path = directory / CURVES_FILENAME
    else:
        figure = _draw_saved_confusion_matrix(run_path, directory)
        default_path = directory / CONFUSION_FILENAME
    if output_path is None:
        # Outside a run directory, an existing file with the default name belongs to the user.
        output_path = validate_image_path(default_path, overwrite or is_run_directory(directory))
    _save_and_show(figure, output_path)
    return output_path


def plot_confusion_matrix(
    confusion: list[list[int]], labels: Sequence[Label], out: PathLike | None, *, overwrite: bool
) -> Path | None:
    """Plot a confusion matrix, and return the image's path if it is saved.

    Args:
        confusion: Counts, with a row for each true label and a column for each predicted label.
        labels: The label of each class.
        out: A .png, .svg or .pdf path. It may be None in a notebook, which shows the image.
        overwrite: Whether to replace an existing file.
    """
    if out is None and not is_notebook():
        message = Message('Outside a notebook, `out` is required, as in plot("confusion.png").')
        raise ParameterError(message, "out", out)
    output_path = None if out is None else validate_image_path(out, overwrite)
    _save_and_show(_draw_confusion_matrix(confusion, labels), output_path)
    return output_path


def validate_image_path(out: PathLike, overwrite: bool) -> Path:
    """Return `out` as a path, if it has an image suffix and is either new or `overwrite` is set."""
    path = convert_to_path(out)
    if path.suffix.lower() not in _IMAGE_SUFFIXES:
        message = Message("`out` must end in .png, .svg or .pdf, but it is {path}.", path=path)
        raise ParameterError(message, "out", out)
    validate_output_paths(path, overwrite=overwrite)
    return path


def _read_epoch_records(run_path: Path, directory: Path) -> list[dict[str, Any]]:
    if is_run_directory(directory):
        history = read_history(directory)
    else:
        _, checkpoint = read_model(run_path)
        history = checkpoint.header.get("history") or []
    return [record for record in history if "epoch" in record]


def _draw_curves(history: list[dict[str, Any]], title: str) -> Figure:
    figure = _create_figure(width=10, height=4)
    figure.suptitle(escape_to_single_line(title), parse_math=False)
    epochs = [record["epoch"] for record in history]
    subplots = figure.subplots(1, len(_CURVES_BY_AXIS_LABEL))
    for axes, (axis_label, curves) in zip(subplots, _CURVES_BY_AXIS_LABEL.items(), strict=True):
        for key, legend_label in curves.items():
            if key in history[0]:
                values = [record[key] for record in history]
                axes.plot(epochs, values, marker=".", label=legend_label)
        axes.set(xlabel="epoch", ylabel=axis_label)
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def _draw_saved_confusion_matrix(run_path: Path, directory: Path) -> Figure:
    _, checkpoint = read_model(run_path)
    confusion = checkpoint.header.get("report", {}).get("held_out_confusion")
    if not confusion:
        raise TextgenError(
            f"{directory} has no curves to plot. If it is a classifier, the command "
            "textgen classify eval can plot its confusion matrix on labelled data."
        )
    return _draw_confusion_matrix(confusion, checkpoint.header["labels"])


def _draw_confusion_matrix(confusion: list[list[int]], labels: Sequence[Label]) -> Figure:
    counts = np.array(confusion)  # (true class, predicted class)
    title = f"{counts.trace() / counts.sum():.1%} of {counts.sum():,} correct"
    # Shade by the fraction of each row, so that a rare class is as visible as a frequent one.
    row_fractions = counts / counts.sum(axis=1, keepdims=True).clip(min=1)

    class_ids = _select_most_confused_classes(counts)
    class_count = len(class_ids)
    if class_count < len(labels):
        title += f": the {class_count} most confused of {len(labels):,} classes"
    counts = counts[np.ix_(class_ids, class_ids)]
    row_fractions = row_fractions[np.ix_(class_ids, class_ids)]
    tick_labels = [_format_tick_label(labels[class_id]) for class_id in class_ids]

    height = min(_MATRIX_BASE_INCHES + _MATRIX_INCHES_PER_CLASS * class_count, _MAX_MATRIX_INCHES)
    figure = _create_figure(width=height + _COLORBAR_INCHES, height=height)
    axes = figure.subplots()
    image = axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="fraction of the true label", shrink=0.8)
    axes.set(title=title, xlabel="predicted", ylabel="true")
    ticks = range(class_count)
    axes.set_xticks(
        ticks, tick_labels, parse_math=False, rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(ticks, tick_labels, parse_math=False)
    if class_count <= _MAX_ANNOTATED_CLASSES:
        for row, column in np.argwhere(counts):
            color = "white" if row_fractions[row, column] > 0.5 else "black"
            count_text = f"{counts[row, column]:,}"
            axes.text(column, row, count_text, ha="center", va="center", color=color)
    return figure


def _select_most_confused_classes(counts: np.ndarray) -> np.ndarray:
    """Return the sorted ids of the classes with the most false positives and false negatives."""
    error_counts = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    ranked_class_ids = np.argsort(-error_counts, kind="stable")
    return np.sort(ranked_class_ids[:_MAX_PLOTTED_CLASSES])


def _format_tick_label(label: Label) -> str:
    text = escape_to_single_line(label)
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def _create_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def _save_and_show(figure: Figure, path: Path | None) -> None:
    """Save `figure` if there is a `path`, and show it if this is a notebook."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the font lacks a character of a label
        if path is not None:
            try:
                save_figure = partial(figure.savefig, format=path.suffix[1:].lower(), dpi=_FILE_DPI)
                write_atomically(path, save_figure)
            except OSError as error:
                message = Message(
                    "Cannot write {path}: {cause}. Change `out`.", path=path, cause=error.strerror
                )
                raise TextgenError(message) from None
        if is_notebook():
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png", dpi=_NOTEBOOK_DPI)
            ipython_display = importlib.import_module("IPython.display")
            ipython_display.display(ipython_display.Image(buffer.getvalue()))
