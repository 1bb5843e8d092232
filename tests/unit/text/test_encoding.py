import gzip

import pytest

from tests.support.files import write_file
from tests.support.loading import ACCENTED_TEXT, SENTENCE_BY_ENCODING
from textgen.text.files import open_binary, read_text
from textgen.text.streams import iter_line_blocks

BYTES_BY_VARIANT = {
    "cp1252": ACCENTED_TEXT.encode("cp1252"),
    "utf-16": ACCENTED_TEXT.encode("utf-16"),
    "bom": ACCENTED_TEXT.encode("utf-8-sig"),
    "crlf": ACCENTED_TEXT.replace("\n", "\r\n").encode(),
    "decomposed": ACCENTED_TEXT.replace("é", "e\u0301").encode(),
    "gzip": gzip.compress(ACCENTED_TEXT.encode()),
}


def read_as_stream(path):
    with open_binary(path) as stream:
        blocks = iter_line_blocks(stream, str(path), encoding=None)
        return "".join(line for block in blocks for line in block)


@pytest.mark.parametrize("read_file", [read_text, read_as_stream])
@pytest.mark.parametrize("variant", BYTES_BY_VARIANT)
def test_encoding_variants_decode_to_same_text(variant, read_file):
    assert read_file(write_file("a.txt", BYTES_BY_VARIANT[variant])) == ACCENTED_TEXT


@pytest.mark.parametrize("read_file", [read_text, read_as_stream])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_encoding_is_detected_after_long_ascii_prefix(read_file, encoding):
    text = "plain words\n" * 200_000 + "café"
    assert read_file(write_file("a.txt", text.encode(encoding))) == text


@pytest.mark.parametrize("encoding", SENTENCE_BY_ENCODING)
def test_legacy_encoding_is_detected(encoding):
    text = SENTENCE_BY_ENCODING[encoding] * 50
    assert read_text(write_file("a.txt", text.encode(encoding))) == text
