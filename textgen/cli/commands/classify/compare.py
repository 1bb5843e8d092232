"""`textgen classify compare`."""

from typing import Any

import click

from textgen.classify import ClassifyOptions, compare
from textgen.classify.cross_validation.comparison import ComparisonResult
from textgen.classify.cross_validation.temporary_model import RUN_DIRECTORY_OPTION_NAMES
from textgen.classify.options import ARCHITECTURES
from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import declare_flag, derive_flags, drop_none, json_flag
from textgen.cli.output import write_json, write_table
from textgen.cli.schemas import serialize_comparison
from textgen.cli.training import monitor_training
from textgen.options import OptionGroup

_TRAIN_ONLY_OPTION_NAMES = (
    "arch",  # declared below as a repeatable flag
    *RUN_DIRECTORY_OPTION_NAMES,
)
_HEADING_BY_METRIC = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "macro_f1": "macro F1",
    "auc": "AUC",
}


@click.command(
    cls=ErrorReportingCommand,
    examples=["textgen classify compare corpora/reviews.csv --arch linear --arch nb"],
)
@click.argument("data", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--test", type=click.Path(), metavar="DATA", help="The test set. [default: a fifth of DATA]"
)
@declare_flag(
    "--arch",
    type=click.Choice(ARCHITECTURES),
    multiple=True,
    help="An architecture to compare. Repeatable. [default: all but encoder]",
    group=OptionGroup.MODEL,
)
@click.option("--folds", type=int, metavar="K", help="Use K-fold cross-validation on DATA.")
@derive_flags(ClassifyOptions, exclude=_TRAIN_ONLY_OPTION_NAMES)
@json_flag
def command(
    data: tuple[str, ...],
    test: str | None,
    arch: tuple[str, ...],
    folds: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train several architectures on the same split, and compare their scores."""
    with monitor_training() as callback:
        results = compare(data, test, arch, folds=folds, on_event=callback, **drop_none(options))
    if as_json:
        for result in results:
            write_json(serialize_comparison(result))
    else:
        _write_comparison(results, folds)


def _write_comparison(results: list[ComparisonResult], fold_count: int | None) -> None:
    title = f"On {results[0].evaluation.examples:,} test examples"
    if fold_count:
        title += f", ± the standard deviation over {fold_count} folds"
        metrics = ["accuracy", "macro_f1"]  # fewer, since each cell is wider
    else:
        metrics = ["accuracy", "precision", "recall", "f1", "macro_f1"]
    if all(result.evaluation.auc is not None for result in results):
        metrics.append("auc")

    rows = [
        (
            result.arch,
            *(_format_metric(result, metric) for metric in metrics),
            f"{result.train_seconds:.1f} s",
            f"{result.predict_seconds:.2f} s",
        )
        for result in sorted(results, key=lambda result: -result.evaluation.accuracy)
    ]
    metric_headings = [_HEADING_BY_METRIC[metric] for metric in metrics]
    write_table(["arch", *metric_headings, "train time", "predict time"], rows, title)


def _format_metric(result: ComparisonResult, metric: str) -> str:
    text = f"{getattr(result.evaluation, metric):.1%}"
    if metric in result.spread:
        text += f" ± {100 * result.spread[metric]:.1f}"
    return text
