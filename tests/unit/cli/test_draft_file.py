"""Saving the file that `textgen write` edits."""

import codecs
import gzip
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.files import write_file
from textgen import TextgenError
from textgen.cli import draft_file
from textgen.cli.draft_file import DraftFile

POEM = "The café by the sea is closed,\r\nand the garçon has gone home.\r\n"
ENCODER_BY_FORMAT = {
    "utf-8": str.encode,
    "utf-8 with BOM": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32-le": lambda text: codecs.BOM_UTF32_LE + text.encode("utf-32-le"),
    "cp1252": lambda text: text.encode("cp1252"),
    "CR line endings": lambda text: text.replace("\r\n", "\r").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16"), mtime=0),
}


@pytest.fixture(params=ENCODER_BY_FORMAT)
def encode_text(request):
    return ENCODER_BY_FORMAT[request.param]


def read_working_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_text_is_decoded_with_line_feeds(encode_text):
    draft = DraftFile(write_file("poem.txt", encode_text(POEM)))
    assert draft.text == POEM.replace("\r\n", "\n")


def test_unchanged_text_is_not_written(encode_text):
    path = write_file("poem.txt", encode_text(POEM))
    os.utime(path, (1, 1))
    draft = DraftFile(path)
    draft.save(draft.text)
    assert path.stat().st_mtime == 1


def test_save_preserves_the_file_format(encode_text):
    draft = DraftFile(write_file("poem.txt", encode_text(POEM)))
    draft.save(draft.text + "Adiós\n")
    assert read_working_directory() == {"poem.txt": encode_text(POEM + "Adiós\r\n")}


def test_unedited_lines_keep_their_line_endings_and_combining_marks():
    draft = DraftFile(write_file("a.txt", "cafe\u0301\nb\r\nc\r\nd\re"))
    draft.save(draft.text.replace("b", "b\nnew"))
    draft.save(draft.text.replace("d", "D"))
    assert read_working_directory() == {"a.txt": "cafe\u0301\nb\r\nnew\r\nc\r\nD\re".encode()}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("a\n", max_size=5), min_size=1, max_size=4))
def test_any_edit_round_trips(texts):
    path = write_file("a.txt", "a\r\n\na\r\nb")
    draft = DraftFile(path)
    for text in texts:
        draft.save(text)
        assert DraftFile(path).text == text


def test_unencodable_character_is_saved_in_a_utf8_copy():
    original_bytes = POEM.encode("cp1252")
    draft = DraftFile(write_file("poem.txt", original_bytes))
    draft.save(draft.text + "海")
    expected_files = {"poem.txt": original_bytes, "poem-2.txt": (POEM + "海").encode()}
    assert read_working_directory() == expected_files
    assert "poem-2.txt" in draft.status
    assert "cannot encode 海" in draft.status


def test_ascii_file_is_saved_as_utf8(monkeypatch):
    monkeypatch.setattr(draft_file, "decode_bytes", lambda data, _: (data.decode(), "cp1252"))
    DraftFile(write_file("a.txt", "sea")).save("sea 海")
    assert read_working_directory() == {"a.txt": "sea 海".encode()}


def test_lossily_decoded_file_is_not_overwritten(monkeypatch):
    monkeypatch.setattr(draft_file, "decode_bytes", lambda *_: ("sea", "utf-8"))
    DraftFile(write_file("a.txt", b"se\xffa")).save("seas")
    assert read_working_directory() == {"a.txt": b"se\xffa", "a-2.txt": b"seas"}


def test_external_change_is_not_overwritten():
    path = write_file("a.b.txt.gz", gzip.compress(b"one"))
    draft = DraftFile(path)
    draft.save("one two")
    path.write_bytes(b"external change")
    draft.save("one two three")
    draft.save("one two three four")
    files = read_working_directory()
    assert files.keys() == {"a.b.txt.gz", "a.b-2.txt.gz"}
    assert files["a.b.txt.gz"] == b"external change"
    assert gzip.decompress(files["a.b-2.txt.gz"]) == b"one two three four"
    assert "changed by another program" in draft.status


def test_empty_new_draft_creates_no_file():
    write_file("draft.txt", "old")
    DraftFile().save("")
    assert read_working_directory() == {"draft.txt": b"old"}


def test_concurrent_editors_save_to_separate_drafts():
    write_file("draft.txt", "old")
    first_draft = DraftFile()
    second_draft = DraftFile()
    for text in ("a", "ab"):
        first_draft.save(text)
        second_draft.save(text.upper())
    expected_files = {"draft.txt": b"old", "draft-2.txt": b"ab", "draft-3.txt": b"AB"}
    assert read_working_directory() == expected_files


def test_save_preserves_symlink_and_permissions():
    target = write_file("target.txt", "a")
    target.chmod(0o640)
    link = Path("link.txt")
    link.symlink_to(target)
    DraftFile(link).save("ab")
    assert link.is_symlink()
    assert link.stat().st_mode & 0o777 == 0o640
    assert target.read_bytes() == b"ab"


def test_failed_save_is_reported():
    draft = DraftFile(Path("missing/a.txt"))
    draft.save("a")
    assert draft.status.startswith("NOT SAVED")


def test_failed_save_is_retried():
    draft = DraftFile(Path("missing/a.txt"))
    draft.save("a")
    Path("missing").mkdir()
    draft.save("a")
    assert draft.path.read_text() == "a"
    assert draft.status.startswith("Saved")


@pytest.mark.parametrize(
    "create_path",
    [Path.mkdir, os.mkfifo, lambda path: path.write_bytes(b"plain words \0\0\0 and more")],
    ids=["directory", "pipe", "binary file"],
)
def test_path_that_is_not_a_text_file_is_rejected(create_path):
    path = Path("a.bin")
    create_path(path)
    with pytest.raises(TextgenError):
        DraftFile(path)
