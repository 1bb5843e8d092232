import pytest

from tests.support.files import write_file
from tests.support.loading import REVIEW_ROWS, REVIEW_TEXTS, load_examples
from textgen.data.formats import registry
from textgen.data.formats.base import BinaryFormat, ContentType, TextFormat
from textgen.data.options import LoadOptions
from textgen.data.streaming import stream_rows
from textgen.data.tables.table import Table

CONTENT = "".join(f"{text} => {label}\n" for text, label in REVIEW_ROWS)


def parse_lines(lines, context):
    rows = (line.strip().split(" => ") for line in lines)
    return Table(header=["text", "label"], rows=rows, column_count=2)


TEXT_FORMAT = TextFormat(
    detect=lambda sample, context: " => " in sample.lines[0],
    parse=lambda text, context: parse_lines(text.splitlines(), context),
    parse_stream=parse_lines,
    suffixes=(".pairs",),
    content_type=ContentType.TABLE,
)
BINARY_FORMAT = BinaryFormat(
    suffixes=(".pairs",),
    content_type=ContentType.TABLE,
    parse=lambda data, context: parse_lines(data.decode().splitlines(), context),
)


@pytest.fixture(autouse=True, params=[TEXT_FORMAT, BINARY_FORMAT], ids=["text", "binary"])
def registered_format(request, monkeypatch):
    monkeypatch.setattr(registry, "INPUT_FORMATS", [request.param, *registry.INPUT_FORMATS])


def test_batch_load_uses_registered_format():
    assert load_examples("a.pairs", CONTENT).texts == REVIEW_TEXTS


def test_streaming_load_uses_registered_format():
    path = write_file("a.pairs", CONTENT)
    (batch,) = stream_rows(str(path), LoadOptions(), on_message=lambda message: None)
    assert batch.texts == REVIEW_TEXTS
