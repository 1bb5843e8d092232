"""Small files that are designed to be costly are loaded in linear time, or rejected."""

import gzip
import time

import pytest

from tests.support.documents import build_docx, build_epub, build_odt, build_zip
from tests.support.files import build_csv
from tests.support.loading import LINES, load_file
from textgen.data.layout import convert_to_items
from textgen.errors import TextgenError

COUNT = 60_000
MAX_CPU_SECONDS = 2  # a quadratic algorithm takes over 10 s
LARGE_TEXT = "a" * 8_000_000
REPETITIVE_FILES = {
    "spaces.csv": build_csv([*zip(LINES), [f"a\nb{' ' * COUNT}c"]], ["text"]),
    "spaces.txt": f"a{' ' * COUNT}b\n",
    "blank-lines.txt": "Project Gutenberg" + "\n" * COUNT + "b\n",
    "nested.html": "<div>" * COUNT + "a",
    "misnested.html": "".join(f"<b a={index}>" for index in range(9000)) + "<p>a" * 9000,
    "braces.ass": "[Script Info]\n[Events]\nDialogue: 0,0:00:01.10,0:00:01.90,A,,0,0,0,,"
    + "{" * 3 * COUNT,
    "nested.docx": build_docx("<w:p>" * COUNT + "<w:t>a</w:t>" + "</w:p>" * COUNT),
    "spaces.odt": build_odt('<text:p>a<text:s text:c="9999999999"/>b</text:p>'),
}
EXPANDING_FILES = {
    "a.txt.gz": gzip.compress(LARGE_TEXT.encode()),
    "a.zip": build_zip({"a.txt": LARGE_TEXT}),
    "a.epub": build_epub([LARGE_TEXT]),
    "tags.epub": build_epub(["<p>" * 10**6]),
    "a.docx": build_docx(LARGE_TEXT),
    "nested.zip": build_zip(
        dict.fromkeys(map("{}.docx".format, range(9)), build_docx("a" * 10**6))
    ),
}


@pytest.mark.parametrize("name", REPETITIVE_FILES)
def test_repetitive_file_is_loaded_quickly(name):
    start_seconds = time.process_time()
    convert_to_items(load_file(name, REPETITIVE_FILES[name]))
    assert time.process_time() - start_seconds < MAX_CPU_SECONDS


@pytest.mark.parametrize("name", EXPANDING_FILES)
def test_file_that_expands_too_much_is_rejected(name):
    with pytest.raises(TextgenError, match="limit on compressed input"):
        load_file(name, EXPANDING_FILES[name])
