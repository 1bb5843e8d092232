import io
import sys

import pyarrow
import pyarrow.parquet
import pytest

from tests.support.loading import load_examples, load_file
from tests.support.tables import MOODS, SENTENCES, stream_file
from textgen.errors import TextgenError


def build_parquet(columns):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["a.parquet", "part-00000"])
@pytest.mark.parametrize(
    "columns",
    [
        {"text": SENTENCES, "mood": pyarrow.array(MOODS).dictionary_encode()},
        {"text": [text.encode() for text in SENTENCES], "mood": MOODS, "image": [b"\xff"] * 20},
        {
            "turns": [
                [{"from": MOODS[index], "value": text}] for index, text in enumerate(SENTENCES)
            ]
        },
    ],
    ids=["flat", "binary", "nested"],
)
def test_parquet_gives_texts_and_labels(name, columns):
    examples = load_examples(name, build_parquet(columns))
    assert examples.texts == SENTENCES
    assert examples.labels == MOODS


def test_missing_values_are_empty_cells():
    columns = {"text": SENTENCES[:2], "n": [2**60, None], "x": [float("nan"), 0.5]}
    (batch,), _ = stream_file("a.parquet", build_parquet(columns))
    assert [row[1:] for row in batch.rows] == [[str(2**60), ""], ["", "0.5"]]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (build_parquet({"text": SENTENCES})[:-20], "corrupt"),
        (build_parquet({"text": pyarrow.array([], pyarrow.string())}), "no rows"),
        (build_parquet({"text": ["a " * 10_000] * 1000}), "exceeds the limit"),
    ],
    ids=["truncated", "empty", "expanding"],
)
def test_invalid_parquet_error_gives_cause(content, expected_message):
    with pytest.raises(TextgenError, match=expected_message):
        load_file("a.parquet", content)


def test_missing_library_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(TextgenError, match=r"\[parquet\]"):
        load_file("a.parquet", b"PAR1")
