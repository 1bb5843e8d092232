"""Measuring the wall time and peak memory of subprocesses, and the time of function calls."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

CORPORA_DIRECTORY = Path(__file__).parent.parent / "corpora"
VERSE_PATH = CORPORA_DIRECTORY / "irish.txt"
REVIEWS_PATH = CORPORA_DIRECTORY / "reviews.csv"
RESULTS_DIRECTORY = Path(__file__).parent / "results"
BYTES_PER_MB = 2**20
CLASSIFY_TRAIN_COMMAND = ("classify", "train")

_BYTES_PER_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
# A child's peak memory starts from its parent's, and this process may have trained a model.
# So a minimal process launches and times each command. Its arguments are REPORT_PATH COMMAND...
_LAUNCHER_SCRIPT = """
import os, sys, time
report_path, *command = sys.argv[1:]
start_time = time.perf_counter()
process_id = os.posix_spawn(command[0], command, os.environ)
_, status, usage = os.wait4(process_id, 0)
with open(report_path, "w") as report:
    print(time.perf_counter() - start_time, usage.ru_maxrss, file=report)
sys.exit(status != 0)
"""


@dataclass
class Measurement:
    """The wall time, peak resident memory and output of one finished process."""

    seconds: float
    peak_megabytes: float
    stdout: str

    @property
    def json(self):
        """The last line of `stdout`, parsed."""
        return json.loads(self.stdout.splitlines()[-1])

    @property
    def cost(self):
        """The time and the memory, as a row's metrics."""
        return {"seconds": round(self.seconds, 2), "MB": round(self.peak_megabytes)}


@dataclass
class BenchmarkContext:
    """What every row receives.

    Args:
        data_directory: Holds the data sets, under generate/ and classify/.
        work_directory: Receives temporary files and trained models.
        quick: Whether to shorten the runs.
    """

    data_directory: Path
    work_directory: Path
    quick: bool

    def get_corpus_path(self, file_name):
        return self.data_directory / "generate" / file_name

    def read_corpus(self, file_name):
        return self.get_corpus_path(file_name).read_text("utf-8")

    def find_table(self, stem):
        """Return the path of the CSV file named `stem`, which may be gzipped."""
        return next((self.data_directory / "classify").glob(f"{stem}.csv*"))

    def write_text(self, file_name, text):
        """Write `text` to `file_name` in the work directory, and return its path."""
        path = self.work_directory / file_name
        path.write_text(text, "utf-8")
        return path

    def train(self, run_name, *arguments, command=("train",)):
        """Run `textgen COMMAND ARGUMENTS`. Return the run's directory and its `Measurement`."""
        run_directory = self.work_directory / run_name
        measurement = run_textgen(*command, *arguments, "--out", run_directory, "--overwrite")
        return run_directory, measurement

    def train_cached(self, run_name, *arguments, command=("train",)):
        """Return the directory of a run that rows share. It is trained on first use."""
        run_directory = self.work_directory / run_name
        if not run_directory.exists():
            self.train(run_name, *arguments, command=command)
        return run_directory

    def get_lyrics_run(self):
        """Return the directory of the shared word-level model."""
        return self.train_cached("lyrics", self.get_corpus_path("irish-lyrics.txt"))

    def get_shakespeare_run(self):
        """Return the directory of the shared character-level model."""
        corpus_path = self.get_corpus_path("shakespeare.train.txt")
        seconds = 20 if self.quick else 120
        return self.train_cached("shakespeare", corpus_path, "--level", "char", "--time", seconds)


def run_python(*arguments, executable=sys.executable):
    """Run the Python `executable` with `arguments`, and return its `Measurement`."""
    command = [str(executable), *map(str, arguments)]
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER_SCRIPT, report.name]
        result = subprocess.run([*launcher, *command], capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{result.stderr[-2000:]}")
        seconds, max_rss = map(float, report.read().split())
    return Measurement(seconds, max_rss * _BYTES_PER_MAXRSS_UNIT / BYTES_PER_MB, result.stdout)


def run_textgen(*arguments):
    return run_python("-m", "textgen", *arguments)


def run_peer(module_name, *arguments, executable=sys.executable):
    return run_python("-m", f"benchmarks.peers.{module_name}", *arguments, executable=executable)


def run_baseline_imports():
    """Measure the imports that any command needs, which are a lower bound on start-up time."""
    return run_python("-c", "import numpy, click, rich")


def run_interleaved(commands, repeat_count=9):
    """Return the median `Measurement` of each callable in the dictionary `commands`, by name.

    The commands alternate, so that drift in the machine's speed affects them equally.
    """
    measurements = {name: [] for name in commands}
    for _ in range(repeat_count):
        for name, command in commands.items():
            measurements[name].append(command())
    return {
        name: sorted(repeats, key=lambda measurement: measurement.seconds)[repeat_count // 2]
        for name, repeats in measurements.items()
    }


def evaluate_generator(model_path, text_path):
    """Return the JSON output of `textgen eval`."""
    return run_textgen("eval", text_path, "--model", model_path, "--json").json


def time_call(function, *args, **kwargs):
    """Call `function`, and return the seconds that it took and its result."""
    start_time = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start_time, result


def time_median_call(function, repeat_count=5):
    """Return the median seconds of `repeat_count` calls of `function`."""
    return median(time_call(function)[0] for _ in range(repeat_count))
