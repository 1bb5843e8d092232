import json

import pytest

from tests.support.loading import load_examples, load_file, load_text
from tests.support.tables import MOODS, SENTENCES, stream_file
from textgen.data.formats import json_records
from textgen.data.options import ColumnNames
from textgen.errors import TextgenError

POSTS = [{"body": text, "replies": [{"text": text.upper() * 5}]} for text in SENTENCES]


def build_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("turn_count", [20, 2000, 4000])
def test_alternating_speakers_keep_their_labels(turn_count):
    turns = [
        {"from": MOODS[index % 2], "value": f"{SENTENCES[index % 20]} {index}"}
        for index in range(turn_count)
    ]
    documents = load_file("a.json", json.dumps({"turns": turns}))
    assert documents.labels == [turn["from"] for turn in turns]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({f"n{index}": text for index, text in enumerate(SENTENCES)}),
        build_json_lines({f"n{index}": text} for index, text in enumerate(SENTENCES)),
        json.dumps([["id", "text"], *enumerate(SENTENCES)]),
        json.dumps({"text": SENTENCES, "label": ["very good", "very bad"] * 10}),
        json.dumps([{"Text" if len(text) % 2 else "text": text} for text in SENTENCES]),
    ],
    ids=["texts by id", "a key for each line", "header row", "multiword labels", "key spellings"],
)
def test_layout_gives_every_text(content):
    assert load_text("a.json", content).splitlines() == SENTENCES


def test_text_in_another_list_is_named_and_can_be_selected():
    content = json.dumps({"train": POSTS[:15], "test": POSTS[15:]})
    assert "test.replies.text" in " ".join(load_file("a.json", content).messages)
    assert load_text("a.json", content, text_column="test.body").splitlines() == SENTENCES[15:]


def test_default_column_selects_the_records():
    content = json.dumps(POSTS)
    assert (
        load_text("a.json", content, default_columns=ColumnNames("body")).splitlines() == SENTENCES
    )


def test_keys_keep_their_case_and_match_a_default_column_in_lower_case():
    content = build_json_lines({"ID": 1, "id": 2, "fullText": "a", "x": text} for text in SENTENCES)
    (batch,), _ = stream_file("a.jsonl", content, default_columns=ColumnNames("fulltext"))
    assert batch.column_names == ["ID", "id", "fullText", "x"]
    assert set(batch.texts) == {"a"}


def test_rare_keys_share_one_column():
    records = [{"text": SENTENCES[index % 20], f"k{index}": "v"} for index in range(300)]
    (batch,), _ = stream_file("a.jsonl", build_json_lines(records))
    assert batch.column_names == ["text", "other fields"]
    assert batch.rows[7] == [SENTENCES[7], '{"k7": "v"}']


def test_text_that_is_spread_over_many_keys_is_rejected():
    records = [{"id": index, f"k{index}": SENTENCES[index % 20]} for index in range(300)]
    with pytest.raises(TextgenError, match="spread over 300 fields"):
        load_file("a.jsonl", build_json_lines(records))


def test_key_after_the_stream_sample_is_counted(monkeypatch):
    monkeypatch.setattr(json_records, "STREAM_SAMPLE_CHARACTERS", 200)
    records = [*({"text": text} for text in SENTENCES), {"text": "a b", "late": 1}]
    (batch,), messages = stream_file("a.jsonl", build_json_lines(records))
    assert batch.texts == [*SENTENCES, "a b"]
    assert "Dropped 1 value of fields that the start of the input lacks." in messages


def test_error_line_number_counts_blank_lines():
    with pytest.raises(TextgenError, match="line 5"):
        load_examples("a.json", '\n[\n\n{"text": "a b"},\n{"text": }]')
