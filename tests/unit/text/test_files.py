import gzip

import pytest

from tests.support.files import write_file
from textgen.errors import TextgenError
from textgen.text import files


def test_size_limit_applies_to_decompressed_bytes(monkeypatch):
    monkeypatch.setattr(files, "MAX_INPUT_BYTES", 1000)
    with pytest.raises(TextgenError, match="the limit"):
        files.read_text(write_file("a.gz", gzip.compress(b"a" * 2000)))
