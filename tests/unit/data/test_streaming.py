import json

import pytest

from tests.support.files import build_csv
from tests.support.loading import load_examples
from tests.support.tables import SENTENCES, stream_file, stream_texts
from tests.unit.data.formats.test_parser import CLASSIFIER_FILES

TABLE_FILES = CLASSIFIER_FILES | {
    "header.txt": CLASSIFIER_FILES["plain.csv"],
    "no-header.dat": CLASSIFIER_FILES["no-header.csv"],
    "lines.txt": CLASSIFIER_FILES["lines.json"],
    "mac.csv": CLASSIFIER_FILES["plain.csv"].replace("\r\n", "\r"),
    "chat.txt": "".join(
        f"1/3/21, 10:{index:02} - {'Ann' if index % 2 else 'Bo'}: {text}\n"
        for index, text in enumerate(SENTENCES)
    ),
}


@pytest.mark.parametrize("name", TABLE_FILES)
def test_stream_has_the_texts_of_a_batch_load(name):
    texts = stream_texts(name, TABLE_FILES[name])
    assert list(filter(None, texts)) == load_examples(name, TABLE_FILES[name]).texts


@pytest.mark.parametrize("template", ["{}", "Well, {}", "{} Yes, really", "Note;{}"])
def test_plain_lines_are_not_split(template):
    lines = [template.format(text) for text in SENTENCES]
    assert stream_texts("a.txt", "\r\n".join(lines)) == lines


def test_text_column_is_found_below_thousands_of_rows_without_text():
    rows = [("Ann", "")] * 3000 + [("Bo", text) for text in SENTENCES]
    assert stream_texts("a.csv", build_csv(rows, ("name", "remark")))[3000:] == SENTENCES


def test_json_key_is_found_below_thousands_of_rows():
    records = [{"text": SENTENCES[0]}] * 3000 + [{"text": SENTENCES[1], "note": "late"}]
    (batch,), _ = stream_file("a.jsonl", "\n".join(map(json.dumps, records)))
    assert batch.rows[-1] == [SENTENCES[1], "late"]


def test_texts_are_repaired_and_cells_are_not():
    cells = ["The cafÃ© was shut", "The cafe\u0301\r\nwas open"]
    (batch,), _ = stream_file("a.csv", build_csv([[cell] for cell in cells], ["text"]))
    assert batch.texts == ["The café was shut", "The café\nwas open"]
    assert batch.rows == [[cell] for cell in cells]


@pytest.mark.parametrize(
    ("encoding", "expected"), [("utf-8", False), ("utf-8-sig", True), ("cp1252", True)]
)
def test_byte_order_mark_is_needed_unless_the_input_is_plain_utf_8(encoding, expected):
    content = build_csv([("The café was shut", "x")] * 20).encode(encoding)
    (batch,), _ = stream_file("a.csv", content)
    assert batch.needs_byte_order_mark is expected
