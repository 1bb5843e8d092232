"""The speed of generating and evaluating with a trained language model."""

import compileall
import subprocess
import tarfile
from functools import partial
from pathlib import Path
from statistics import median

import textgen
from benchmarks.harness import (
    VERSE_PATH,
    run_baseline_imports,
    run_interleaved,
    run_peer,
    run_python,
    run_textgen,
    time_median_call,
)

TIMED_TOKEN_COUNT = 1000
MANY_SAMPLE_COUNT = 100
FIRST_RELEASE_COMMIT = "cda5a75"
PROJECT_DIRECTORY = Path(__file__).parent.parent

# The first argument of both scripts is the directory from which to import textgen.
_CLI_SCRIPT = """
import sys
sys.path.insert(0, sys.argv.pop(1))
from textgen.cli import main
main()
"""
_SAMPLING_SCRIPT = """
import sys, timeit
_, source_directory, model_path, length = sys.argv
sys.path.insert(0, source_directory)
import textgen
model = textgen.load(model_path)  # it has no form, so neither release searches
times = timeit.repeat(lambda: model.generate(length=int(length)), "gc.enable()", number=1, repeat=5)
print(int(length) / sorted(times)[2])
"""


def measure_generate(context):
    """100 words, as a whole process, against importing numpy, click and rich."""
    char_run = context.get_shakespeare_run()
    word_run = context.train_cached("verse", VERSE_PATH)
    generate_words = partial(
        run_textgen, "generate", "Laurence went to dublin", "--model", word_run
    )
    generate_characters = partial(run_textgen, "generate", "ROMEO:", "--model", char_run)
    medians = run_interleaved(
        {
            "imports": run_baseline_imports,
            "words": generate_words,
            "words, --plain": partial(generate_words, "--plain"),
            "characters": generate_characters,
            "characters, --plain": partial(generate_characters, "--plain"),
            "markovify": partial(run_peer, "markov", VERSE_PATH),
        }
    )
    for name, measurement in medians.items():
        ratio = measurement.seconds / medians["imports"].seconds
        yield name, {"seconds": measurement.seconds, "ratio_to_imports": ratio}


def measure_search(context):
    """One default sample of the bundled verse against the imports, and 100 samples against one."""
    compileall.compile_dir(PROJECT_DIRECTORY / "textgen", quiet=1)  # as installing it does
    word_run = context.train_cached("verse", VERSE_PATH)
    generate = partial(run_textgen, "generate", "--model", word_run)
    medians = run_interleaved({"imports": run_baseline_imports, "one sample": generate})
    seconds = medians["one sample"].seconds
    ratio = seconds / medians["imports"].seconds
    yield "one sample", {"seconds": seconds, "ratio_to_imports": ratio}
    sample_count = 10 if context.quick else MANY_SAMPLE_COUNT
    many_seconds = generate("-n", sample_count).seconds
    metrics = {"seconds": many_seconds, "ratio_to_one_sample": many_seconds / seconds}
    yield f"-n {sample_count}", metrics


def measure_first_decoder(context):
    """Tokens per second for one plain sample, against release 0.1.0 on a model that it trained."""
    release_directory = context.work_directory / FIRST_RELEASE_COMMIT
    archive_path = context.work_directory / f"{FIRST_RELEASE_COMMIT}.tar"
    git_arguments = ["archive", "--output", archive_path.resolve(), FIRST_RELEASE_COMMIT, "textgen"]
    subprocess.run(["git", *git_arguments], cwd=PROJECT_DIRECTORY, check=True)
    with tarfile.open(archive_path) as archive:
        archive.extractall(release_directory)

    for level, hidden_size in {"word": 128, "char": 256}.items():
        run_directory = context.work_directory / f"first_{level}"
        if not run_directory.exists():
            flags = ["--level", level, "--units", hidden_size, "--epochs", 3]
            arguments = ["train", VERSE_PATH, *flags, "--out", run_directory]
            run_python("-c", _CLI_SCRIPT, release_directory, *arguments)
        rates = {PROJECT_DIRECTORY: [], release_directory: []}
        for _ in range(1 if context.quick else 7):
            for directory, values in rates.items():
                arguments = [directory, run_directory, TIMED_TOKEN_COUNT]
                values.append(run_python("-c", _SAMPLING_SCRIPT, *arguments).json)
        rate, release_rate = map(median, rates.values())
        metrics = {
            "tokens/s": round(rate),
            "0.1.0": round(release_rate),
            "speedup": rate / release_rate,
        }
        yield f"{level}, {hidden_size} units", metrics


def measure_decoder(context):
    """Tokens per second for one sample with the default filters, against a PyTorch step loop."""
    runs = {"words": context.get_lyrics_run(), "characters": context.get_shakespeare_run()}
    for name, run_directory in runs.items():
        rates = []
        peer_rates = []
        for _ in range(1 if context.quick else 7):  # interleaved, as the machine's speed drifts
            model = textgen.load(run_directory)
            config = model.config
            dimensions = [config.vocab_size, config.embedding_dim, config.hidden_size]
            peer_rates.append(run_peer("torch_lstm", "sample", *dimensions).json["tokens/s"])
            generate = partial(model.generate, length=TIMED_TOKEN_COUNT, plain=True)
            rates.append(TIMED_TOKEN_COUNT / time_median_call(generate))
        metrics = {
            "tokens/s": round(median(rates)),
            "PyTorch": round(median(peer_rates)),
            "speedup": median(rates) / median(peer_rates),
        }
        yield f"{name}, {config.hidden_size} units", metrics
