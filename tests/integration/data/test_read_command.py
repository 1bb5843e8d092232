import textwrap

import pytest

from tests.support.files import PROJECT_ROOT, VERSE_TEXT, build_csv, parse_json_lines, write_file
from tests.support.loading import ABC_TUNES, LINES, NUMBERED_LINES, PARAGRAPHS, format_lines

CLEAN_FILES = {
    "irish.txt": VERSE_TEXT,
    "tunes.abc": ABC_TUNES,
    "play.txt": "".join(f"First Sailor:\n{textwrap.fill(speech, 55)}\n\n" for speech in PARAGRAPHS),
    "psalms.txt": format_lines("10:{index} And he said: {line}\n"),
    "verses.txt": format_lines("1:{index}\t{line}\n"),
    "page.vue": "<p>Fish &amp; chips</p>\n",
    "code.py": (PROJECT_ROOT / "textgen" / "nn" / "cells.py").read_text("utf-8"),
    "numbers.txt": (
        "On 2021-03-01 at 10:00:00, or 01/03/2021, or 01.03.2021, in 1914-1918 or 1939 1945,\n"
        "it cost $1,234,567.89, or £1000000, or 1 000 000 €, +12.5% (John 3:16-18), pi being\n"
        "3.14159265358979, ISBN 978-0-306-40615-7, 2001 2002 2003 2004, rooms 100-200 300,\n"
        "Llanfairpwllgwyngyllgogerychwyrndrobwll aaaaaaaaaaaaaaaaaaaaaargh Base64ToUtf8Converter\n"
        "conv2d_block3_layer4_output, @ann and me @ home, call on 2021-03-01, not in São Paulo.\n"
    ),
}
SKIP_REASON_BY_PATH = {
    ".env": "hidden",
    "node_modules/a.js": "vendored",
    "poetry.lock": "lock",
    "id_rsa": "key",
    "checkpoints/a/best.safetensors": "textgen run",
    "photo.dat": "binary",
}


@pytest.fixture
def project_directory():
    write_file("project/a.csv", build_csv([[LINES[0]]], ["text"]))
    write_file("project/b.py", "x = 1\n")
    write_file("project/Makefile", "all:\n")
    for path in SKIP_REASON_BY_PATH:
        write_file(f"project/{path}", bytes(range(256)))
    return "project"


@pytest.fixture
def labelled_csv_path():
    rows = [(line, "b" if index % 2 else "a") for index, line in NUMBERED_LINES]
    return write_file("a.csv", build_csv(rows))


@pytest.mark.parametrize("name", CLEAN_FILES)
def test_clean_text_is_unchanged(invoke_cli, name):
    assert invoke_cli("read", write_file(name, CLEAN_FILES[name])).stdout == CLEAN_FILES[name]


@pytest.mark.parametrize(
    ("name", "content", "expected_layout"),
    [
        pytest.param("a.abc", ABC_TUNES, "a notation", id="notation"),
        pytest.param("a.txt", "\n".join(dict.fromkeys(VERSE_TEXT.split())), "a list", id="list"),
    ],
)
def test_detected_layout_is_reported(invoke_cli, name, content, expected_layout):
    assert expected_layout in invoke_cli("read", write_file(name, content)).stderr


def test_each_file_in_directory_is_parsed_by_its_format(invoke_cli, project_directory):
    assert invoke_cli("read", project_directory).stdout == f"all:\n{LINES[0]}\nx = 1\n"


@pytest.mark.parametrize("skip_reason", SKIP_REASON_BY_PATH.values())
def test_skipped_files_are_counted(invoke_cli, project_directory, skip_reason):
    assert f"1 {skip_reason}" in invoke_cli("read", project_directory).stderr


def test_json_output_includes_labels(invoke_cli, labelled_csv_path):
    records = parse_json_lines(invoke_cli("read", labelled_csv_path, "--json").stdout)
    assert records[1] == {"text": LINES[1], "label": "b"}


def test_no_labels_flag_omits_labels(invoke_cli, labelled_csv_path):
    result = invoke_cli("read", labelled_csv_path, "--json", "--no-labels")
    assert parse_json_lines(result.stdout)[1] == {"text": LINES[1]}
