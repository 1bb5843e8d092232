"""The overhead of `textgen serve` over library calls, and its behaviour under concurrent load."""

import http.client
import json
import operator
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http import HTTPStatus
from statistics import median

import psutil

import textgen
from benchmarks.harness import (
    BYTES_PER_MB,
    CLASSIFY_TRAIN_COMMAND,
    REVIEWS_PATH,
    VERSE_PATH,
    time_call,
)
from tests.support.serving import launch_chromium, start_server
from textgen.language.suggestions import suggest

VERSE_TEXT = VERSE_PATH.read_text("utf-8")
KEY_INTERVAL_MS = 120
CLIENT_COUNT = 20
SEEDS_PER_ROUND = 100
# For each seed, a client requests these completions and one classification.
COMPLETION_OPTIONS = [{"plain": True}, {"num_lines": 1, "effort": 0.2}]
REQUESTS_PER_SEED = len(COMPLETION_OPTIONS) + 1

# Records the milliseconds from each key press to the end of the frame that shows it.
RECORD_LATENCIES_SCRIPT = """() => {
    window.latencies = [];
    addEventListener("keydown", ({ timeStamp }) => {
        const recordLatency = () => latencies.push(performance.now() - timeStamp);
        requestAnimationFrame(() => setTimeout(recordLatency));
    });
}"""


def serve_default_models(context):
    """Serve the default models of the bundled verse and reviews, as `serve_runs` does."""
    return serve_runs(
        verse=context.train_cached("verse", VERSE_PATH),
        reviews=context.train_cached("reviews", REVIEWS_PATH, command=CLASSIFY_TRAIN_COMMAND),
    )


@contextmanager
def serve_runs(**run_directories):
    """Yield a running server, and the same models, loaded in this process, by name."""
    models = {name: textgen.load(directory) for name, directory in run_directories.items()}
    model_paths = {name: model.path for name, model in models.items()}
    with tempfile.TemporaryDirectory() as directory, start_server(directory, model_paths) as server:
        yield server, models


@contextmanager
def open_connection(server):
    """Yield a function that posts its keyword arguments as JSON, and returns the response's."""

    def post_json(path, **body):
        connection.request("POST", path, json.dumps(body), {"content-type": "application/json"})
        response = connection.getresponse()
        if response.status != HTTPStatus.OK:
            raise RuntimeError(f"{path} returned status {response.status}: {response.read()}")
        return json.load(response)

    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        yield post_json


def measure_suggesting(context):
    """The latency of suggestions over HTTP against the library call, at offsets across a text."""
    timings = []
    with serve_default_models(context) as (server, models), open_connection(server) as post_json:
        for seed in range(11 if context.quick else 101):
            text = VERSE_TEXT[seed * 601 :][:300]
            library_seconds, expected = time_call(suggest, models["verse"], text, random_seed=seed)
            next_token_seconds, _ = time_call(post_json, "/api/next", model="verse", text=text)
            server_seconds, response = time_call(
                post_json, "/api/suggestions", model="verse", text=text, seed=seed
            )
            assert [item["text"] for item in response] == [item.text for item in expected]
            timings.append(
                {
                    "library": library_seconds,
                    "server": server_seconds,
                    "server, with next tokens": server_seconds + next_token_seconds,
                }
            )
    del timings[0]  # the first request loads the model
    medians = {name: median(timing[name] for timing in timings) for name in timings[0]}
    for name, seconds in medians.items():
        ratio = seconds / medians["library"]
        yield name, {"milliseconds": 1000 * seconds, "ratio_to_library": ratio}


def record_key_latencies(page, page_url, draft_length, key_count):
    """Type `key_count` keys into a draft of `draft_length` characters, and return the latencies."""
    authors = ("uuummm" * draft_length)[:draft_length]  # the user or the model, for each character
    draft = json.dumps({"text": VERSE_TEXT[:draft_length], "authors": authors})
    page.goto(page_url)
    page.evaluate("draft => localStorage.setItem('textgen.draft', draft)", draft)
    page.reload()
    page.wait_for_selector("#suggestion-0")
    page.evaluate(RECORD_LATENCIES_SCRIPT)
    page.keyboard.type(VERSE_TEXT[:key_count], delay=KEY_INTERVAL_MS)
    return page.evaluate("latencies")


def measure_typing(context):
    """The latency of key presses in the Write view, at a rate that keeps the model busy."""
    key_count = 20 if context.quick else 100
    with serve_default_models(context) as (server, _), launch_chromium() as browser:
        for draft_length in (0, 10_000, len(VERSE_TEXT)):
            with browser.new_context() as browser_context:
                page = browser_context.new_page()
                latencies = record_key_latencies(page, server.page_url, draft_length, key_count)
            metrics = {"median_ms": median(latencies), "max_ms": max(latencies)}
            yield f"draft of {draft_length:,} characters", metrics


def get_prompt(seed):
    return VERSE_TEXT[seed:][:30]


def request_outputs(server, seed):
    """Return the server's completions and label for `seed`."""
    prompt = get_prompt(seed)
    outputs = []
    with open_connection(server) as post_json:
        for options in COMPLETION_OPTIONS:
            response = post_json(
                "/v1/completions", model="verse", prompt=prompt, seed=seed, echo=True, **options
            )
            outputs.append(response["choices"][0]["text"])
        response = post_json("/v1/classify", model="reviews", input=prompt)
    return [*outputs, response["data"][0]["label"]]


def compute_outputs(models, seed):
    """Return the library's equivalent of `request_outputs`."""
    prompt = get_prompt(seed)
    texts = [
        models["verse"].generate(prompt, random_seed=seed, **options)
        for options in COMPLETION_OPTIONS
    ]
    return [*texts, models["reviews"].predict(prompt).label]


def measure_crowd(context):
    """20 concurrent clients with different seeds, checked against the library's outputs."""
    with (
        serve_default_models(context) as (server, models),
        ThreadPoolExecutor(CLIENT_COUNT) as pool,
    ):
        for round_index in range(1 if context.quick else 5):
            seeds = range(round_index * SEEDS_PER_ROUND, (round_index + 1) * SEEDS_PER_ROUND)
            pending_outputs = pool.map(partial(request_outputs, server), seeds)
            server_seconds, outputs = time_call(list, pending_outputs)
            pending_expected = map(partial(compute_outputs, models), seeds)
            library_seconds, expected = time_call(list, pending_expected)
            metrics = {
                "mismatches": sum(map(operator.ne, outputs, expected, strict=True)),
                "ratio_to_library": server_seconds / library_seconds,
                "MB": round(psutil.Process(server.pid).memory_info().rss / BYTES_PER_MB),
            }
            yield f"after {REQUESTS_PER_SEED * seeds.stop:,} requests", metrics
