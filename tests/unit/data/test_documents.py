import json

import pytest

from tests.support.files import build_csv
from tests.support.loading import STANZAS, load_file

MULTILINE_FILES = {
    "songs.csv": build_csv(
        [
            (index, "Band", f"Title {index}", 2000 + index % 2, stanza)
            for index, stanza in enumerate(STANZAS)
        ],
        ("", "Artist", "Title", "Year", "Words"),
    ),
    "breaks.json": json.dumps(
        [{"title": "A", "html": stanza.replace("\n", "<br>")} for stanza in STANZAS]
    ),
    "lines.json": json.dumps([{"title": "A", "lines": stanza.split("\n")} for stanza in STANZAS]),
    "separated.txt": "".join(f"<|startoftext|>{stanza}\n<|endoftext|>\n" for stanza in STANZAS),
}


@pytest.mark.parametrize("name", MULTILINE_FILES)
def test_multiline_records_are_separate_documents(name):
    documents = load_file(name, MULTILINE_FILES[name])
    assert documents.texts == [stanza + "\n\n" for stanza in STANZAS]
    assert not documents.has_independent_lines
    assert not documents.labels
