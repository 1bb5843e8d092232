"""The latency of each command, Python call and endpoint, on a small and a large input."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.datasets import read_columns, read_review_paragraphs
from benchmarks.harness import CLASSIFY_TRAIN_COMMAND, run_textgen, time_median_call
from benchmarks.serving import open_connection, serve_runs
from textgen.models.suggestions import suggest
from textgen.pretrained.loading import load_pretrained_lm

TRAINING_SECONDS = 30  # the cost of using a model does not depend on its quality
MAX_REQUEST_CHARACTERS = 1_500_000  # below the server's limit on a JSON body
SUBJECT = "the music"
SUFFIX = " And that was the end of it."
MESSAGE = "Where is the king?"
BASE_COMMAND_NAMES = ("info", "next", "generate", "generate --plain", "generate --about", "export")


class LatencyInputs(NamedTuple):
    """The files and the models of one size."""

    text_path: Path
    table_path: Path
    prompt: str
    generator_run: Path
    play_run: Path  # a generator that has speakers
    classifier_run: Path


def prepare_inputs(context, size, character_count, prompt_length, dataset):
    """Train the models named after `size`, on `character_count` characters or on `dataset`."""
    text = read_review_paragraphs(context, character_count)
    text_path = context.write_text(f"{size}-reviews.txt", text)
    play = context.read_corpus("shakespeare.train.txt")[:character_count]
    play_path = context.write_text(f"{size}-play.txt", play)
    table_path = context.find_table(f"{dataset}.train")
    return LatencyInputs(
        text_path=text_path,
        table_path=context.find_table(f"{dataset}.test"),
        prompt=text[-prompt_length:].rpartition(" ")[0],
        generator_run=context.train_cached(f"{size}-prose", text_path, "--time", TRAINING_SECONDS),
        play_run=context.train_cached(f"{size}-play", play_path, "--time", TRAINING_SECONDS),
        classifier_run=context.train_cached(
            f"{dataset}-linear", table_path, command=CLASSIFY_TRAIN_COMMAND
        ),
    )


def prepare_inputs_by_size(context):
    inputs_by_size = {"small": prepare_inputs(context, "small", 50_000, 40, "yelp")}
    if not context.quick:
        inputs_by_size["large"] = prepare_inputs(context, "large", 1_000_000, 10_000, "imdb")
    return inputs_by_size


def list_commands(inputs, output_directory):
    """Return the arguments of each command for `inputs`, by name."""
    generator = ["--model", inputs.generator_run]
    classifier = ["--model", inputs.classifier_run]
    generate = ["generate", inputs.prompt, *generator]
    predict = ["classify", "predict", *classifier]

    def get_output_flags(file_name):
        return ["--out", output_directory / file_name, "--overwrite"]

    return {
        "read": ["read", inputs.text_path],
        "tokenize": ["tokenize", inputs.text_path, "--json"],
        "info": ["info", inputs.generator_run],
        "next": ["next", inputs.prompt, *generator],
        "generate": generate,
        "generate --plain": [*generate, "--plain"],
        "generate --plain -n 100": [*generate, "--plain", "-n", 100],
        "generate --beam 8": [*generate, "--beam", 8],
        "generate --include": [*generate, "--include", "story"],
        "generate --about": [*generate, "--about", SUBJECT],
        "generate --suffix": [*generate, "--suffix", SUFFIX],
        "generate --form limerick": ["generate", *generator, "--form", "limerick"],
        "eval": ["eval", inputs.text_path, *generator],
        "export": ["export", *generator, "--allow-reciting", *get_output_flags("a.safetensors")],
        "plot": ["plot", inputs.generator_run, *get_output_flags("curves.png")],
        "embeddings near": ["embeddings", "near", "film", *generator],
        "embeddings export": ["embeddings", "export", *generator, *get_output_flags("vectors")],
        "classify predict --explain": [*predict, "--explain", inputs.prompt],
        "classify predict --csv": [*predict, "--file", inputs.table_path, "--csv"],
        "classify eval": ["classify", "eval", inputs.table_path, *classifier],
        "classify audit": ["classify", "audit", inputs.table_path],
    }


def time_commands(commands_by_size, names):
    """Run each of `names` at each size, and yield the name with its seconds and peak memory."""
    for name in names:
        metrics = {}
        for size, commands in commands_by_size.items():
            measurement = run_textgen(*commands[name])
            metrics |= {size: measurement.seconds, f"{size}_MB": round(measurement.peak_megabytes)}
        yield name, metrics


def measure_commands(context):
    """The seconds that each command takes, as a whole process."""
    commands_by_size = {
        size: list_commands(inputs, context.work_directory)
        for size, inputs in prepare_inputs_by_size(context).items()
    }
    yield from time_commands(commands_by_size, commands_by_size["small"])


def measure_base_commands(context):
    """The seconds that training and generating take with `--base small`, as whole processes."""
    load_pretrained_lm("small")  # so that the download is not timed
    commands_by_size = {}
    for size, inputs in prepare_inputs_by_size(context).items():
        run_directory = context.work_directory / f"{size}-base"
        train = ["train", inputs.text_path, "--base=small", "--out", run_directory, "--overwrite"]
        base_inputs = inputs._replace(generator_run=run_directory)
        commands_by_size[size] = list_commands(base_inputs, context.work_directory)
        commands_by_size[size]["train"] = train
    yield from time_commands(commands_by_size, ["train", *BASE_COMMAND_NAMES])


def list_calls(inputs, post_json, generator, play, classifier):
    """Return a Python call and the equivalent request for each feature, by name."""
    prompt = inputs.prompt
    texts, _ = read_columns(inputs.table_path)
    texts = texts[: MAX_REQUEST_CHARACTERS * len(texts) // sum(map(len, texts))]
    messages = [{"role": "user", "content": MESSAGE}]
    generate = partial(generator.generate, prompt, random_seed=0)
    complete = partial(post_json, "/v1/completions", model="generator", prompt=prompt, seed=0)
    classify = partial(post_json, "/v1/classify", model="classifier")
    return {
        "a sample": (generate, complete),
        "a plain sample": (partial(generate, plain=True), partial(complete, plain=True)),
        "a gap": (partial(generate, suffix=SUFFIX), partial(complete, suffix=SUFFIX)),
        "a reply": (
            partial(play.reply, messages, random_seed=0),
            partial(post_json, "/v1/chat/completions", model="play", messages=messages, seed=0),
        ),
        "five suggestions": (
            partial(suggest, generator, prompt, random_seed=0),
            partial(post_json, "/api/suggestions", model="generator", text=prompt, seed=0),
        ),
        "the next tokens": (
            partial(generator.next_tokens, prompt),
            partial(post_json, "/api/next", model="generator", text=prompt),
        ),
        "labels": (lambda: list(classifier.predict_all(texts)), partial(classify, input=texts)),
        "an explanation": (
            partial(classifier.explain, prompt),
            partial(classify, input=prompt, explain=True),
        ),
    }


def measure_calls(context):
    """The milliseconds that each feature takes in Python and over HTTP, with its model loaded."""
    for size, inputs in prepare_inputs_by_size(context).items():
        serving = serve_runs(
            generator=inputs.generator_run, play=inputs.play_run, classifier=inputs.classifier_run
        )
        with serving as (server, models), open_connection(server) as post_json:
            for name, (call, request) in list_calls(inputs, post_json, **models).items():
                metrics = {
                    "Python": 1000 * time_median_call(call),
                    "HTTP": 1000 * time_median_call(request),
                }
                yield f"{name}, {size}", metrics
