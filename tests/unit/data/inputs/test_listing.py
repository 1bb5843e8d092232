import gzip
import zipfile

import pytest

from tests.support.documents import build_docx, build_zip
from tests.support.files import write_file
from tests.support.loading import load_file
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions
from textgen.errors import TextgenError

CONTENT_BY_PATH = {
    "poems/sea/b.txt.gz": gzip.compress(b"second"),
    "poems/sea/a.docx": build_docx("<w:p><w:t>first</w:t></w:p>"),
    "poems/sea/broken.docx": b"PK",
    "poems/town/c.txt": "third",
    "poems/town/c.jpg": "x",
    "poems/town/id_rsa": "x",
    "poems/.git/a": "x",
    "poems/.git/b": "x",
    "poems/env/pyvenv.cfg": "x",
    "poems/env/lib/a.py": "x",
}


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_zip_archive_is_loaded_like_its_directory(separator):
    for path, content in CONTENT_BY_PATH.items():
        write_file(path, content)
    expected = load_documents(["poems"], LoadOptions())
    members = {path.replace("/", separator): content for path, content in CONTENT_BY_PATH.items()}
    documents = load_file("a.ZIP", build_zip(members))
    assert documents == expected
    assert documents.texts == ["first\n", "second", "third"]
    assert documents.labels == ["sea", "sea", "town"]
    assert "1 corrupt or encrypted file" in documents.messages[-1]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"text", "corrupt or truncated"),
        (build_zip({"a.jpg": "x"}), "no text"),
        (build_zip({"a.txt": "x"}, zipfile.ZIP_BZIP2), "other than Deflate"),
        (build_zip({"a.txt": "x"}).replace(b"\0\0\x08\0", b"\1\0\x08\0"), "password-protected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_archive_error_gives_cause(content, expected_message):
    with pytest.raises(TextgenError, match=expected_message):
        load_file("a.zip", content)
