"""Run the chosen benchmark rows, print their metrics and save them under benchmarks/results/.

A row named NAME is the generator function `measure_NAME`. It takes a `BenchmarkContext` and yields
`(case_name, metrics)` pairs.
"""

import importlib
import json
import tempfile
from pathlib import Path

import click

from benchmarks.harness import RESULTS_DIRECTORY, BenchmarkContext

ROWS_BY_MODULE = {
    "language": [
        "lyrics",
        "irish",
        "names",
        "shakespeare",
        "ptb",
        "step",
        "sizes",
        "textbook",
    ],
    "generation": ["generate", "search", "decoder", "first_decoder"],
    "latency": ["commands", "base_commands", "calls"],
    "text_quality": ["form", "blind"],
    "chat": ["replies"],
    "adapter": ["base_verse", "base_prose"],
    "base_speed": ["base_speed"],
    "constraints": ["novelty", "constraints", "labels", "fine_tune"],
    "classifiers": [
        "classifiers",
        "rare_class",
        "many_classes",
        "many_predictions",
        "first_call",
        "one_prediction",
        "architectures",
        "bilstm",
    ],
    "encoder": ["encoder", "encoder_speed"],
    "few_labels": ["zero_shot", "zero_shot_speed", "few_shot", "intervals", "audit", "audit_speed"],
    "serving": ["suggesting", "typing", "crowd"],
    "scale": ["scale", "many_reviews", "kills"],
}
MODULE_BY_ROW = {row: module for module, rows in ROWS_BY_MODULE.items() for row in rows}


def format_metric(name, value):
    return f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"


def run_row(row, context):
    """Run one row, print each of its cases as it finishes, and return their records."""
    module = importlib.import_module(f"benchmarks.{MODULE_BY_ROW[row]}")
    measure = getattr(module, f"measure_{row}")
    click.echo(f"\n{row}: {measure.__doc__.splitlines()[0]}")
    records = []
    for case_name, metrics in measure(context):
        records.append({"name": case_name, **metrics})
        summary = "  ".join(format_metric(name, value) for name, value in metrics.items())
        click.echo(f"  {case_name:34} {summary}")
    return records


@click.command()
@click.option(
    "--data", "data_directory", required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option("--row", "rows", multiple=True, type=click.Choice(list(MODULE_BY_ROW)))
@click.option("--quick", is_flag=True, help="Shorten the runs, to check the set-up.")
@click.option(
    "--work",
    "work_directory",
    type=click.Path(path_type=Path),
    help="Keep the trained models in this directory.",
)
def main(data_directory, rows, quick, work_directory):
    """Run textgen and its peers in turn, and print speed ratios, quality and peak memory."""
    RESULTS_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = work_directory or Path(temporary_directory)
        work_directory.mkdir(parents=True, exist_ok=True)
        context = BenchmarkContext(data_directory.resolve(), work_directory, quick)
        for row in rows or MODULE_BY_ROW:
            records = run_row(row, context)
            if not quick:
                (RESULTS_DIRECTORY / f"{row}.json").write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    main()
