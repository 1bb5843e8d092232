"""Large inputs, and runs that are killed."""

import gzip
import tempfile
from pathlib import Path
from typing import NamedTuple

import textgen
from benchmarks.datasets import read_review_text
from benchmarks.harness import (
    CLASSIFY_TRAIN_COMMAND,
    REVIEWS_PATH,
    VERSE_PATH,
    run_python,
    run_textgen,
)

IMDB_ROW_COUNT = 25_000
BLOCK_MEGABYTES = 25  # a larger corpus repeats a block of this size

# Trains until the third step, saves as on Ctrl-C, and prints the seconds until the first step.
# The first step has no event, so its time is extrapolated from those of the next two.
_FIRST_STEP_SCRIPT = """
import signal, sys, time, textgen
from textgen.training.events import StepEvent
from textgen.training.fast_imports import enable_fast_imports

enable_fast_imports()
corpus_path, level, run_directory = sys.argv[1:]
step_times = []

def record_step(event):
    if isinstance(event, StepEvent):
        step_times.append(time.monotonic() - textgen.IMPORTED_AT)
        if len(step_times) == 2:
            signal.raise_signal(signal.SIGINT)

try:
    textgen.train(corpus_path, level=level, out=run_directory, overwrite=True, on_event=record_step)
except textgen.Interrupted:
    print(2 * step_times[0] - step_times[1])
"""


class CorpusCase(NamedTuple):
    name: str
    megabytes: int
    levels: tuple[str, ...]
    line_separator: str = "\n"


CORPUS_CASES = [
    CorpusCase("10 MB", 10, ("word", "char")),
    CorpusCase("100 MB", 100, ("word", "char")),
    CorpusCase("50 MB on one line", 50, ("word",), line_separator=" "),
    CorpusCase("1000 MB", 1000, ("word",)),
]


def measure_scale(context):
    """Seconds until the first step, and peak memory up to the first save."""
    corpus_path = context.work_directory / "large.txt"
    run_directory = context.work_directory / "large"
    for case in CORPUS_CASES[:1] if context.quick else CORPUS_CASES:
        block_megabytes = min(case.megabytes, BLOCK_MEGABYTES)
        block = read_review_text(context, block_megabytes * 1_000_000)
        block = block.replace("\n", case.line_separator)
        with corpus_path.open("w", encoding="utf-8") as file:
            file.writelines([block] * (case.megabytes // block_megabytes))
        for level in case.levels:
            measurement = run_python("-c", _FIRST_STEP_SCRIPT, corpus_path, level, run_directory)
            metrics = {"first_step": measurement.json, "MB": round(measurement.peak_megabytes)}
            yield f"{case.name}, {level}", metrics
    corpus_path.unlink()


def measure_many_reviews(context):
    """The default classifier on 250,000 reviews (ten copies of IMDB): training and predicting."""
    imdb_path = context.find_table("imdb.train")
    with gzip.open(imdb_path) as file:
        header = file.readline()
        body = file.read()
    copy_count = 2 if context.quick else 10
    row_count = IMDB_ROW_COUNT * copy_count
    large_path = context.work_directory / "reviews.csv"
    with large_path.open("wb") as file:
        file.write(header)
        file.writelines([body] * copy_count)

    model_path, training = context.train("many", large_path, command=CLASSIFY_TRAIN_COMMAND)
    yield f"training on {row_count:,}", training.cost
    for input_count, input_path in {IMDB_ROW_COUNT: imdb_path, row_count: large_path}.items():
        prediction = run_textgen(
            "classify", "predict", "--file", input_path, "--model", model_path, "--csv"
        )
        yield f"predicting {input_count:,}", prediction.cost
    large_path.unlink()


def measure_kills(context):
    """SIGKILL at 50 random points for each kind of model, resuming after each."""
    from benchmarks.fault_injection import train_with_kills

    kill_count = 4 if context.quick else 50
    cases = {
        "generator": (textgen.train, VERSE_PATH, {"units": 16, "epochs": 4, "max_vocabulary": 300}),
        "classifier": (textgen.classify.train, REVIEWS_PATH, {"arch": "conv", "epochs": 12}),
    }
    for name, (train, data_path, options) in cases.items():
        with tempfile.TemporaryDirectory() as directory:
            finished_count, matching_count = train_with_kills(
                train, data_path, Path(directory), kill_count, **options
            )
        metrics = {
            "kills": kill_count,
            "finished_runs": finished_count,
            "runs_with_expected_weights": matching_count,
        }
        yield name, metrics
