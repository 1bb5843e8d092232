"""The errors that `textgen write` shows."""

from pathlib import Path

import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY
from textgen.cli.draft_file import DraftFile
from textgen.cli.editor import Editor


@pytest.mark.parametrize(
    ("options", "expected_ending"),
    [
        ({"include": [" ".join(["the"] * 500)]}, r"but the limit is \d+\.$"),
        ({"about": "volcanoes"}, r"Choose words from its training text\.$"),
    ],
    ids=["length", "base"],
)
def test_advice_omits_the_flags_that_write_lacks(options, expected_ending):
    model = textgen.load(FORMAT_2_DIRECTORY / "word.safetensors")
    editor = Editor(model, "", DraftFile(Path("draft.txt")), options)
    with pytest.raises(textgen.TextgenError, match=expected_ending):
        editor.run()
