import json

import pytest

from tests.support.chat_logs import build_turns, format_chat_log
from tests.support.loading import load_file

TURNS = build_turns(40)
EXCHANGES = list(zip(TURNS[::2], TURNS[1::2], strict=True))


def format_table(header, turns):
    return "".join(f'{speaker},"{text}"\n' for speaker, text in [header, *turns])


def test_sharegpt_file_is_labelled_by_role_despite_a_category():
    records = [
        {
            "category": ["walks", "pets"][index % 2],
            "conversations": [{"from": "human", "value": asked}, {"from": "gpt", "value": answer}],
        }
        for index, ((_, asked), (_, answer)) in enumerate(EXCHANGES)
    ]
    documents = load_file("chats.json", json.dumps(records))
    assert documents.is_conversation
    assert documents.labels == ["human", "gpt"] * len(EXCHANGES)


def test_openai_file_keeps_both_strings_and_content_parts():
    lines = []
    for (_, asked), (_, answer) in EXCHANGES:
        parts = [{"type": "image_url", "image_url": {"url": "a.png"}}]
        parts.append({"type": "text", "text": answer})
        messages = [{"role": "user", "content": asked}, {"role": "assistant", "content": parts}]
        lines.append(json.dumps({"messages": messages}))
    documents = load_file("chats.jsonl", "\n".join(lines))
    assert documents.is_conversation
    assert documents.texts == [f"{text}\n" for _, text in TURNS]


@pytest.mark.parametrize(
    ("header", "turns", "expected"),
    [
        (("speaker", "text"), TURNS, True),
        (("author", "message"), TURNS, True),
        (("author", "text"), TURNS, False),
        (("speaker", "text"), sorted(TURNS), False),
    ],
)
def test_table_is_a_conversation_if_speakers_take_turns(header, turns, expected):
    assert load_file("table.csv", format_table(header, turns)).is_conversation == expected


def test_group_chat_keeps_more_speakers_than_other_tables_keep_labels():
    names = [f"Member {first}{second}" for first in "abcdefgh" for second in "abcdefgh"]
    turns = [(names[index % 64], text) for index, (_, text) in enumerate(build_turns(100))]
    assert set(load_file("group.txt", format_chat_log(turns)).labels) == set(names)


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("what's the wifi password?", "otter4712", "⬚"),
        ("whats the password for the router", "otter4712 I think", "⬚ I think"),
        ("do you know the password?", "it's otter4712", "it's ⬚"),
        ("did you change the password?", "yesterday", "yesterday"),
        ("which flight?", "otter4712", "otter4712"),
    ],
)
def test_secret_is_masked_if_the_previous_message_asks_for_it(question, answer, expected):
    log = format_chat_log([*TURNS, ("Ann", question), ("Bob", answer)])
    assert load_file("chat.txt", log).texts[-2:] == [f"{question}\n", f"{expected}\n"]
    assert load_file("chat.txt", log, keep_private=True).texts[-1] == f"{answer}\n"
