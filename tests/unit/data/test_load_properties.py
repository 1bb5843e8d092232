"""Properties of loading that hold for any input. `tests/conftest.py` seeds the examples."""

import json
import re
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.documents import build_docx, build_epub, build_odt, build_zip
from tests.support.loading import load_file
from textgen.errors import TextgenError

EXAMPLES_PER_FORMAT = 20
# Stands for a word of the user's writing. Each occurrence is replaced by a distinct word.
WORD = "%"
CHAT_PIECES = ["1/3/21, 9:59 - ", "[1/3/21, 09:59:00] ", "2021-03-01 21:00 ", "[10:30] ", "10:30 "]
FRAGMENTS = [
    *CHAT_PIECES,
    *["Ann: ", "Bo: ", "<ann> ", "<Media omitted>", "[deleted]", "\u200e", "*** ", "Ann "],
    *["00:00:01,000 --> 00:00:02,000", "0:00:01.000,0:00:02.000", "WEBVTT", "NOTE ", "2"],
    *["[00:01.00]", "[ar:", "[", "]", "(", ")", "{\\a", "}", "---", "title: ", "+++", ": "],
    *["*** START OF THE PROJECT GUTENBERG A ***", "*** END OF THE PROJECT GUTENBERG A ***"],
    *["*END*THE SMALL PRINT!*END*", "Produced by ", "[Illustration", "2 ContributorsA", " Lyrics"],
    *["<p>", "</p>", "<p hidden>", "<script>", "</script>", "<!--", "-->", "<", ">", "&amp;"],
    *["5Embed", "<|endoftext|>", "From a 9:00\nFrom: a\n\n", "To: a", "\t", "Ã©"],
]
pieces = st.sampled_from(FRAGMENTS) | st.sampled_from([f" {WORD} ", "\n", "\n\n"])
fragment_texts = st.lists(pieces, max_size=30).map("".join)
FILE_HEADS = {
    "a.txt": "",
    "a.md": "---\ntitle: ",
    "chat.txt": "1/3/21, 9:59 - Ann: a\n1/3/21, 9:59 - Bo: b\n" * 4,
    "book.txt": "*** START OF THE PROJECT GUTENBERG A ***\n",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\n",
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\n",
    "a.ass": "[Script Info]\n[Events]\nDialogue: 0,0:00:01.10,0:00:01.90,A,,0,0,0,,a ",
    "a.lrc": "[00:01.00]",
    "a.html": "<p>",
    "a.eml": "From: a\n\n",
}
# Messages that account for syntax, and so cannot account for a lost word.
SYNTAX_COUNT = r"[\d,]+ (?:timestamp|mail header|document separator)s?"
CONTAINERS = {
    "a.docx": build_docx("<w:p><w:t>Row on</w:t><w:br/></w:p>"),
    "a.odt": build_odt('<text:p>Row<text:s text:c="2"/>on</text:p>'),
    "a.epub": build_epub(["<p>Row on</p>"]),
    "a.zip": build_zip({"a/b.txt": "Row on", "c.txt": "To shore"}),
    "a.rtf": rb"{\rtf1\ansicpg1252{\fonttbl{\f0\fcharset0 A;}}\f0\'e9\u233?\uc1 Row\par}",
    "a.mbox": b"From a 9:00\nContent-Type: multipart/mixed; boundary=b\n\n--b\n"
    b"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64\n\nUm93\n--b--\n",
}


def insert_words(template):
    """Return `template` with distinct words in place of `WORD`, and those words."""
    first_part, *parts = template.split(WORD)
    words = [f"w{chr(ord('a') + index % 26)}{'x' * (index // 26)}w" for index in range(len(parts))]
    return first_part + "".join(map(str.__add__, words, parts, strict=True)), words


def assert_lost_words_are_counted(name, content, words):
    try:
        documents = load_file(name, content, keep_private=True)
    except TextgenError:
        return
    loaded_text = "".join([*documents.texts, *(documents.labels or ())])
    if not all(word in loaded_text for word in words):
        counts = [line for line in documents.messages if line.startswith(("Dropped", "Cleaned"))]
        assert re.search(r"\d", re.sub(SYNTAX_COUNT, "", "".join(counts)))


@pytest.mark.parametrize("name", FILE_HEADS)
@settings(max_examples=EXAMPLES_PER_FORMAT)
@given(template=fragment_texts)
def test_text_is_never_deleted_without_a_count(name, template):
    content, words = insert_words(FILE_HEADS[name] + template)
    assert_lost_words_are_counted(name, content, words)


@given(templates=st.lists(fragment_texts, min_size=1, max_size=4))
def test_field_text_is_never_deleted_without_a_count(templates):
    content, words = insert_words(json.dumps([{"text": template} for template in templates]))
    assert_lost_words_are_counted("a.json", content, words)


@given(
    lines=st.lists(
        st.tuples(st.sampled_from(["", *CHAT_PIECES]), st.sampled_from(["", "Ann: ", "Bo: "])),
        min_size=1,
        max_size=20,
    )
)
@example(lines=[(CHAT_PIECES[1], ""), (CHAT_PIECES[0], "Ann: "), (CHAT_PIECES[1], "")])
def test_timestamped_writing_is_never_deleted(lines):
    template = "".join(f"{prefix}{name}{WORD} and {WORD}\n" for prefix, name in lines)
    content, words = insert_words(f"1/3/21, 9:59 - Ann: Dear diary\n{template}")
    loaded_words = Counter("".join(load_file("a.txt", content).texts).split())
    assert [loaded_words[word] for word in words] == [1] * len(words)


@pytest.mark.parametrize("name", CONTAINERS)
@settings(max_examples=EXAMPLES_PER_FORMAT)
@given(
    edits=st.lists(st.tuples(st.integers(0, 999), st.binary(min_size=1, max_size=2)), max_size=4)
)
def test_corrupt_container_raises_only_textgen_error(name, edits):
    content = bytearray(CONTAINERS[name])
    for offset, replacement in edits:
        index = offset % len(content)
        content[index : index + len(replacement)] = replacement
    with suppress(TextgenError):
        assert load_file(name, bytes(content)).texts
