"""Chat completions from a real `textgen serve`, through the official `openai` client."""

import json

import httpx2
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from tests.support.chat_logs import FIXED_ANSWERS
from tests.support.serving import start_server
from textgen.server import limits
from textgen.server.routes.chat import ChatRequest

QUESTION, ANSWER = next(iter(FIXED_ANSWERS.items()))
MESSAGES = [{"role": "user", "content": QUESTION}]
IMAGE_PART = {"type": "image_url", "image_url": {"url": "data:,"}}


@pytest.fixture(scope="module")
def http_client(tmp_path_factory, chat_model, word_model):
    model_paths = {"friends": chat_model.path, "verse": word_model.path}
    with (
        start_server(tmp_path_factory.mktemp("server"), model_paths) as server,
        httpx2.Client(base_url=f"{server.url}/v1", timeout=60, trust_env=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def completions(http_client):
    client = openai.OpenAI(base_url=http_client.base_url, api_key="any", http_client=http_client)
    return client.chat.completions


@pytest.fixture
def post_chat(http_client):
    defaults = {"model": "friends:Bob", "messages": MESSAGES, "seed": 1}
    return lambda **fields: http_client.post("/chat/completions", json=defaults | fields)


def test_request_declares_every_field_of_the_client():
    assert CompletionCreateParamsStreaming.__annotations__.keys() <= ChatRequest.model_fields.keys()


def test_response_has_the_clients_type_and_the_librarys_text(post_chat, chat_model):
    completion = ChatCompletion.model_validate(post_chat().json(), strict=True)
    [choice] = completion.choices
    assert choice.message.content == chat_model.reply(QUESTION, label="Bob", random_seed=1)
    assert (choice.finish_reason, choice.label) == ("stop", "Bob")
    assert completion.usage.prompt_tokens > len(QUESTION.split())


def test_stream_has_the_role_first_and_the_finish_reason_and_usage_last(post_chat):
    response = post_chat(stream=True, stream_options={"include_usage": True}, allow_copies=True)
    *events, last_event = response.text.strip().split("\n\n")
    assert last_event == "data: [DONE]"
    records = [json.loads(event.removeprefix("data: ")) for event in events]
    *chunks, usage_chunk = [ChatCompletionChunk.model_validate(r, strict=True) for r in records]
    *pieces, final_choice = [chunk.choices[0] for chunk in chunks]
    assert len(pieces) > 2
    assert [piece.delta.role for piece in pieces] == ["assistant"] + [None] * (len(pieces) - 1)
    assert "".join(piece.delta.content for piece in pieces) == ANSWER
    assert (final_choice.finish_reason, final_choice.delta.content) == ("stop", None)
    assert (usage_chunk.choices, chunks[0].usage) == ([], None)
    assert usage_chunk.usage.completion_tokens > len(pieces) - 2


@pytest.mark.parametrize("n", [1, 3])
def test_clients_stream_helper_rebuilds_the_unstreamed_response(completions, n):
    fields = {"model": "friends", "messages": MESSAGES, "seed": 2, "n": n}
    with completions.stream(**fields) as stream:
        streamed_choices = stream.get_final_completion().choices
    expected = [
        ("assistant", item.message.content) for item in completions.create(**fields).choices
    ]
    assert [(item.message.role, item.message.content) for item in streamed_choices] == expected


def test_front_ends_usual_fields_are_accepted(completions):
    earlier_reply = completions.create(model="friends", messages=MESSAGES).choices[0].message
    [choice] = completions.create(
        model="friends:bob",
        messages=[
            {"role": "system", "content": "You are a helpful assistant."},
            {"role": "user", "content": "x" * (limits.MAX_PROMPT_CHARACTERS + 1)},
            earlier_reply,
            {"role": "assistant", "content": None, "tool_calls": []},
            {"role": "user", "name": "Me", "content": [{"type": "text", "text": QUESTION}]},
        ],
        max_tokens=128_000,
        temperature=1,
        frequency_penalty=0,
        presence_penalty=0.6,
        stop=[],
        logit_bias={},
        tools=[{"type": "function", "function": {"name": "search"}}],
        tool_choice="auto",
        response_format={"type": "text"},
        store=False,
        user="someone",
        extra_body={"allow_copies": True, "top_k": 0},
    ).choices
    assert choice.message.content == ANSWER
    assert choice.notes == ["Ignored 1 system or tool message, because the training text has none."]


@pytest.mark.parametrize(
    ("fields", "expected_text", "expected_reason"),
    [
        ({"max_completion_tokens": 3}, "It leaves from", "length"),
        ({"max_tokens": 2}, "It leaves", "length"),
        ({"stop": " north"}, "It leaves from the", "stop"),
    ],
)
def test_limits_cut_the_reply(post_chat, fields, expected_text, expected_reason):
    [choice] = post_chat(allow_copies=True, **fields).json()["choices"]
    assert choice["message"]["content"] == expected_text
    assert choice["finish_reason"] == expected_reason


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "status", "parameter", "expected_text"),
    [
        ({"model": "nobody:Bob"}, 404, "model", "no model 'nobody'"),
        ({"model": "verse"}, 400, "model", "cannot chat"),
        ({"model": "friends:Cy"}, 400, "label", "Its speakers are: Ann, Bob"),
        ({"label": "Ann"}, 400, "label", "Omit one"),
        ({"messages": []}, 400, "messages", "at least 1"),
        ({"messages": [{"role": "user", "content": [IMAGE_PART]}]}, 400, "messages", "image_url"),
        ({"messages": [{"role": "user", "content": "x" * 20_001}]}, 400, "messages", "limit is"),
        ({"tool_choice": "required"}, 400, "tool_choice", "not supported"),
        ({"response_format": {"type": "json_object"}}, 400, "response_format", "not supported"),
    ],
)
def test_invalid_request_gets_an_error(post_chat, stream, fields, status, parameter, expected_text):
    response = post_chat(stream=stream, **fields)
    error = response.json()["error"]
    assert (response.status_code, error["param"]) == (status, parameter)
    assert expected_text in error["message"]
