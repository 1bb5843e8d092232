"""The HTTP API of a real `textgen serve`, mostly through the official `openai` client."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import openai
import pytest

from tests.support.files import CORPORA_DIRECTORY, build_csv, build_workbook, write_file
from tests.support.serving import start_server
from tests.support.tiny_encoder import write_tiny_encoder
from textgen.classify import from_labels
from textgen.classify.options import DEFAULT_ENCODER
from textgen.server import limits
from textgen.server.messages import PAGE_LABELS

# The client marks the whole completions API as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

PROMPT = "The sea"
TABLE_ROWS = [("=1+1", "Café, excellent"), ("two\nlines", "The soup was cold"), ("3", "")]


@pytest.fixture(scope="module")
def server(tmp_path_factory, word_model, review_classifier):
    directory = tmp_path_factory.mktemp("server")
    write_file(directory / "checkpoints" / "broken.safetensors", "not a model")
    write_tiny_encoder(directory / DEFAULT_ENCODER)  # a directory takes precedence over a download
    model_paths = {"verse": word_model.path, "reviews": review_classifier.path}
    with start_server(directory, model_paths) as server:
        yield server


@pytest.fixture(scope="module")
def http_client(server):
    with httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def openai_client(server, http_client):
    return openai.OpenAI(
        base_url=f"{server.url}/v1", api_key="any", max_retries=0, http_client=http_client
    )


@pytest.fixture
def create_completion(openai_client):
    defaults = {"model": "verse", "prompt": PROMPT, "seed": 1, "extra_body": {"plain": True}}
    return lambda **fields: openai_client.completions.create(**defaults | fields)


def get_error_message(response, expected_status):
    """Assert that `response` is an OpenAI error with `expected_status`, and return its message."""
    assert response.status_code == expected_status
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error["message"]


def join_chunks(chunks):
    return "".join(chunk.choices[0].text for chunk in chunks)


def test_models_are_listed_with_their_kinds(openai_client):
    assert {model.id: model.kind for model in openai_client.models.list()} == {
        "verse": "generator",
        "reviews": "classifier",
        "broken.safetensors": "unreadable",
    }


def test_retrieved_model_has_its_info(openai_client, word_model):
    info = openai_client.models.retrieve("verse").info
    assert info["parameters"] == word_model.info()["parameters"]


def test_completion_matches_the_library(create_completion, word_model):
    samples = word_model.samples(PROMPT, 3, length=12, random_seed=1, plain=True, top_p=0.9)
    choices = create_completion(
        n=3, max_tokens=12, top_p=0.9, frequency_penalty=0, user="me"
    ).choices
    assert [PROMPT + choice.text for choice in choices] == [sample.text for sample in samples]
    assert [choice.index for choice in choices] == [0, 1, 2]
    assert [choice.finish_reason for choice in choices] == ["length"] * 3


def test_usage_counts_the_prompt_once_and_every_sample(create_completion):
    usage = create_completion(n=3, max_tokens=12, top_p=0.9).usage
    assert usage.prompt_tokens == 2
    assert usage.total_tokens == 38


def test_generation_options_are_accepted_as_extra_fields(create_completion, word_model):
    options = {"num_lines": 2, "effort": 0.1, "ban": ["and"], "include": ["fiddle"]}
    (choice,) = create_completion(extra_body=options, echo=True).choices
    assert choice.text == word_model.generate(PROMPT, random_seed=1, **options)
    assert "fiddle" in choice.text
    assert choice.finish_reason == "stop"


@pytest.mark.parametrize(("max_tokens", "expected_reason"), [(256, "stop"), (3, "length")])
def test_max_tokens_limits_a_form(create_completion, max_tokens, expected_reason):
    options = {"form": "haiku", "effort": 0.2}
    completion = create_completion(prompt="", max_tokens=max_tokens, extra_body=options)
    (choice,) = completion.choices
    assert choice.finish_reason == expected_reason
    assert choice.text.count("\n") == (2 if expected_reason == "stop" else 0)
    assert completion.usage.completion_tokens <= max_tokens


def test_values_that_turn_an_option_off_are_accepted(create_completion):
    options = {"plain": True, "top_k": 0}
    fields = {"seed": -1, "stop": "", "logprobs": False, "suffix": "", "max_tokens": 5}
    assert create_completion(**fields, extra_body=options).usage.completion_tokens == 5


def test_long_prompt_has_the_context_length_code(create_completion):
    with pytest.raises(openai.BadRequestError) as caught:
        create_completion(prompt="a" * (limits.MAX_PROMPT_CHARACTERS + 1))
    assert caught.value.code == "context_length_exceeded"


def test_completion_with_suffix_is_only_the_gap(create_completion, word_model):
    fields = {"prompt": "He rose and took his coat,\n", "suffix": "\nHe had no oar or boat"}
    gap = create_completion(**fields, extra_body={"effort": 0.2}).choices[0].text
    expected = word_model.generate(**fields, effort=0.2, random_seed=1)
    assert fields["prompt"] + gap + fields["suffix"] == expected
    assert join_chunks(create_completion(**fields, stream=True, extra_body={"effort": 0.2})) == gap


@pytest.mark.parametrize("stop", ["\n", "e w", [" the", "And"]])
def test_stop_sequence_is_omitted_with_and_without_streaming(create_completion, stop):
    full_text = create_completion(max_tokens=300).choices[0].text
    stop_sequences = [stop] if isinstance(stop, str) else stop
    expected = full_text[: min(full_text.index(sequence) for sequence in stop_sequences)]
    (choice,) = create_completion(max_tokens=300, stop=stop).choices
    assert choice.text == expected
    assert choice.finish_reason == "stop"
    assert join_chunks(create_completion(max_tokens=300, stop=stop, stream=True)) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"max_tokens": 20, "echo": True},
        {"max_tokens": 5, "n": 2, "prompt": [PROMPT, "My mother"]},
        {"extra_body": {"num_lines": 3, "effort": 0.1}},
    ],
)
def test_stream_matches_the_unstreamed_response(create_completion, fields):
    expected = create_completion(**fields)
    stream = create_completion(**fields, stream=True, stream_options={"include_usage": True})
    *chunks, usage_chunk = stream
    assert len(chunks) > 2
    assert usage_chunk.usage == expected.usage
    for choice in expected.choices:
        own_chunks = [chunk for chunk in chunks if chunk.choices[0].index == choice.index]
        finish_reasons = [chunk.choices[0].finish_reason for chunk in own_chunks]
        assert join_chunks(own_chunks) == choice.text
        assert finish_reasons == [None] * (len(own_chunks) - 1) + [choice.finish_reason]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "status_code", "param", "message"),
    [
        ({"model": "gpt"}, 404, "model", "There is no model 'gpt'"),
        ({"model": "reviews"}, 400, "model", "is a classifier"),
        ({"model": "broken.safetensors"}, 400, None, "is corrupt"),
        ({"temperature": -1}, 400, "temperature", "temperature must be between"),
        ({"seed": -2}, 400, "seed", r"\bseed must be between"),
        ({"max_tokens": limits.MAX_NEW_TOKENS + 1}, 400, "max_tokens", "4096"),
        ({"n": limits.MAX_SAMPLES + 1}, 400, "n", "128 samples"),
        ({"prompt": "a" * (limits.MAX_PROMPT_CHARACTERS + 1)}, 400, "prompt", "20000"),
        ({"prompt": [1, 2]}, 400, "prompt", "string"),
        ({"extra_body": {"syllables": [8] * 201}}, 400, "syllables", "200"),
        ({"extra_body": {"form": "haiku", "plain": True}}, 400, "plain", "plain and form conflict"),
        ({"logprobs": 2}, 400, "logprobs", "logprobs is not supported"),
        ({"extra_body": {"rime": "AB"}}, 400, "rime", "no such field"),
        ({"extra_body": {"length": 5}}, 400, "length", "length: There is no such field"),
        ({"extra_body": {"label": "sad"}}, 400, "label", "no label 'sad'"),
    ],
)
def test_errors_use_openai_format(create_completion, stream, fields, status_code, param, message):
    with pytest.raises(openai.APIStatusError, match=message) as caught:
        create_completion(**fields, stream=stream)
    assert caught.value.status_code == status_code
    assert caught.value.param == param
    assert caught.value.type == "invalid_request_error"


@pytest.mark.parametrize(
    ("headers", "subject"), [({}, "ban"), ({"textgen-client": "page"}, "“Words to ban”")]
)
def test_error_names_a_field_for_the_api_and_a_label_for_the_page(http_client, headers, subject):
    body = {"model": "verse", "ban": ""}
    response = http_client.post("/v1/completions", json=body, headers=headers)
    assert get_error_message(response, 400) == f"{subject} cannot be empty."
    assert response.json()["error"]["param"] == "ban"


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", rb'{"model": "verse", "prompt": "\ud800"}'])
def test_malformed_body_is_rejected(http_client, body):
    headers = {"content-type": "application/json"}
    get_error_message(http_client.post("/v1/completions", content=body, headers=headers), 400)


def test_concurrent_clients_get_their_own_completions(create_completion, word_model):
    def stream_completion(seed):
        return join_chunks(create_completion(seed=seed, max_tokens=20, echo=True, stream=True))

    seeds = range(20)
    with ThreadPoolExecutor(len(seeds)) as pool:
        texts = list(pool.map(stream_completion, seeds))
    assert texts == [
        word_model.generate(PROMPT, length=20, random_seed=seed, plain=True) for seed in seeds
    ]


# In the next two tests, the first request would block the model for minutes if it kept running.


def test_closing_a_stream_cancels_generation(create_completion):
    with create_completion(
        extra_body={"num_lines": 200}, prompt=["A"] * 100, stream=True
    ) as chunks:
        next(chunks)
    assert create_completion(max_tokens=3, timeout=30).usage.completion_tokens == 3


def test_client_timeout_cancels_generation(create_completion):
    with pytest.raises(openai.APITimeoutError):
        create_completion(extra_body={"num_lines": 200}, n=100, timeout=0.3)
    assert create_completion(max_tokens=3, timeout=30).usage.completion_tokens == 3


def test_classification_matches_the_library(http_client, review_classifier):
    texts = ["The soup was cold", "A warm, funny film", ""]
    body = {"model": "reviews", "input": texts, "explain": True}
    rows = http_client.post("/v1/classify", json=body).json()["data"]
    for row, text in zip(rows, texts, strict=True):
        expected = review_classifier.predict(text)
        probabilities = {item["label"]: item["probability"] for item in row["probabilities"]}
        assert row["label"] == expected.label
        assert row["probability"] == probabilities[expected.label]
        assert row["warning"] == expected.warning
        assert probabilities == pytest.approx(expected.probabilities)
        assert row["probabilities"][0]["label"] == row["label"]
        assert list(map(tuple, row["explanation"])) == review_classifier.explain(text)


def test_zero_shot_classification_matches_the_library(server, http_client):
    labels = ["sea", "farm", "town"]
    body = {"labels": labels, "input": "a gull on the tide", "explain": True}
    (row,) = http_client.post("/v1/classify", json=body).json()["data"]
    classifier = from_labels(labels, encoder=server.directory / DEFAULT_ENCODER)
    probabilities = {item["label"]: item["probability"] for item in row["probabilities"]}
    assert probabilities == pytest.approx(classifier.predict(body["input"]).probabilities, abs=1e-4)
    assert "".join(piece for piece, _ in row["explanation"]) == body["input"]


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({}, "either model"),
        ({"model": "reviews", "labels": ["sea", "farm"]}, "either model"),
        ({"labels": ["sea"]}, "labels must list between 2"),
    ],
)
def test_classification_requires_a_model_or_valid_labels(http_client, fields, expected_error):
    response = http_client.post("/v1/classify", json={"input": "a text", **fields})
    assert expected_error in get_error_message(response, 400)


def test_explanation_of_a_long_input_is_rejected(http_client):
    text = "a" * (limits.MAX_EXPLAINED_CHARACTERS + 1)
    body = {"model": "reviews", "input": text, "explain": True}
    response = http_client.post("/v1/classify", json=body)
    assert "20,000 characters" in get_error_message(response, 400)


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        ("a.csv", build_csv(TABLE_ROWS, ("id", "text"), delimiter=";").encode("utf-16")),
        (
            "a.xlsx",
            build_workbook({"Sheet": [("id", "text"), ("1", "Excellent"), *TABLE_ROWS[1:]]}),
        ),
    ],
    ids=["csv", "xlsx"],
)
def test_classified_table_matches_the_cli(
    http_client, invoke_cli, review_classifier, filename, content
):
    files = {"files": (filename, content)}
    response = http_client.post("/api/table", data={"model": "reviews"}, files=files)
    path = write_file(filename, content)
    result = invoke_cli(
        "classify", "predict", "--model", review_classifier.path, "--file", path, "--csv"
    )
    summary = json.loads(response.headers["textgen-summary"])
    cli_output = result.stdout_bytes.decode("utf-8-sig")
    assert response.content.decode("utf-8-sig").splitlines() == cli_output.splitlines()
    assert summary["rows"] == 2  # the row with no text has no label
    assert summary["guesses"] == 0


def test_upload_error_uses_the_original_filename(http_client):
    files = {"files": ("a.txt", b"")}
    response = http_client.post("/api/table", data={"model": "reviews"}, files=files)
    assert get_error_message(response, 400) == "a.txt is empty."


def test_preview_matches_the_read_command(http_client, invoke_cli):
    files = {"f/sad/a.txt": "Write to ann@example.com\n", "f/glad/b.txt": "The sun is up\n"}
    preview = http_client.post(
        "/api/read", files=[("files", item) for item in files.items()]
    ).json()
    for name, text in files.items():
        write_file(name, text)
    result = invoke_cli("read", "f")
    assert "".join(item["text"] for item in preview["texts"]) == result.stdout
    expected_notes = result.stderr.replace("--no-labels", f"“{PAGE_LABELS['no_labels']}”")
    assert " ".join(preview["notes"]).split() == expected_notes.split()
    assert "ann@" not in result.stdout


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "127.0.0.1.other.example:80"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_cross_site_request_is_forbidden(http_client, headers):
    get_error_message(http_client.get("/v1/models", headers=headers), 403)
    get_error_message(http_client.post("/api/runs", files={"files": b"a"}, headers=headers), 403)


@pytest.mark.parametrize(
    "name", ["{absolute_path}", "checkpoints/verse", "../checkpoints/verse", "verse/", ""]
)
def test_model_name_is_not_a_path(http_client, word_model, name):
    body = {"model": name.format(absolute_path=word_model.path)}
    get_error_message(http_client.post("/v1/completions", json=body), 404)


@pytest.mark.parametrize(
    ("fields", "filename"),
    [
        ({}, "../a.txt"),
        ({}, "/a.txt"),
        ({"out": "x"}, "a"),
        ({"base": "checkpoints"}, "a"),
        ({"time": -1}, "a"),
    ],
)
def test_invalid_training_request_leaves_no_files(http_client, server, fields, filename):
    paths_before = set(server.directory.rglob("*"))
    response = http_client.post("/api/runs", data=fields, files={"files": (filename, b"a")})
    get_error_message(response, 400)
    assert set(server.directory.rglob("*")) == paths_before


def test_files_outside_the_page_directory_are_not_served(http_client):
    assert http_client.get("/%2e%2e/app.py").status_code == 404


@pytest.mark.parametrize(
    ("path", "max_bytes"),
    [("/api/read", limits.MAX_UPLOAD_BYTES), ("/v1/classify", limits.MAX_JSON_BYTES)],
)
def test_oversized_content_length_is_rejected_before_the_body(server, path, max_bytes):
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request("POST", path, headers={"content-length": max_bytes + 1})
        assert connection.getresponse().status == 413


def test_oversized_chunked_body_is_rejected(http_client):
    chunks = iter([b" " * (limits.MAX_JSON_BYTES + 1)])
    assert http_client.post("/v1/classify", content=chunks).status_code == 413


def test_port_in_use_is_reported(invoke_cli, server):
    port = server.url.rpartition(":")[2]
    invoke_cli("serve", "--port", port, error="Choose another --port")


def test_page_is_restricted_to_its_own_origin(http_client):
    assert "default-src 'self';" in http_client.get("/").headers["content-security-policy"]


def test_example_is_the_bundled_corpus(http_client):
    expected = (CORPORA_DIRECTORY / "irish.txt").read_bytes()
    assert http_client.get("/api/examples/irish.txt").content == expected
