import json

import pytest

from tests.support.files import build_csv
from tests.support.loading import (
    LINES,
    REVIEW_ROWS,
    REVIEW_TEXTS,
    load_examples,
    load_file,
    load_text,
)
from textgen.data.cleaning.debris import is_notice

SONG = "[Intro]\nRow on\n[Outro]\nAnd wе are ashore"
PAGE = (
    "3 ContributorsTranslationsEspañolOars Lyrics[Intro]\nRow on\n"
    "See Bo LiveGet tickets as low as $20You might also like[Outro]\nAnd wе are ashore1.2KEmbed"
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" [removed] ", True),
        ("Ce message a été supprimé.", True),
        ("Reacted ❤️ to your message ", True),
        ("Ann sent an attachment.", True),
        ("You sent an attachment.", True),
        ("Gran sent an attachment.", False),
        ("Reacted badly to your message", False),
        ("[deleted] is all it said", False),
        ("This message was deleted twice", False),
    ],
)
def test_notice_is_a_whole_message(text, expected):
    assert is_notice(text, ["Ann Lee", text]) is expected


def test_notices_are_counted_without_being_quoted():
    examples = load_examples("a.csv", build_csv([("[deleted]", "pos"), *REVIEW_ROWS]))
    assert examples.texts == REVIEW_TEXTS
    assert examples.messages[-1] == "Dropped 1 notice from a site or an app."


def test_raw_load_keeps_notices():
    content = build_csv([["[deleted]"], *zip(LINES)], ["text"])
    assert load_text("a.csv", content, raw=True).startswith("[deleted]\n")


@pytest.mark.parametrize("for_classifier", [False, True])
def test_escaped_mojibake_is_repaired_in_texts_and_labels(for_classifier):
    rows = [("Noël", "Noël sent a photo."), *zip(["Noël", "Bo"] * 8, REVIEW_TEXTS, strict=True)]
    records = [
        {"sender": name.encode().decode("latin-1"), "text": text.encode().decode("latin-1")}
        for name, text in rows
    ]
    documents = load_file("a.json", json.dumps(records), for_classifier=for_classifier)
    assert list(map(str.strip, documents.texts)) == REVIEW_TEXTS
    assert set(documents.labels) == {"Noël", "Bo"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", PAGE),
        ("a.md", PAGE.replace("as low", "as\xa0low") + " \n"),
        ("a.json", json.dumps([{"lyrics": PAGE}])),
    ],
)
def test_lyrics_page_is_loaded_as_its_song(name, content):
    assert load_text(name, content).strip() == SONG.replace("\N{CYRILLIC SMALL LETTER IE}", "e")


@pytest.mark.parametrize("header", ["Oars Lyrics", "1 ContributorOars LyricsA song… Read More "])
def test_other_lyrics_page_headers_are_dropped(header):
    assert load_text("a.txt", f"{header}[Intro]\nRow on4Embed") == "[Intro]\nRow on"


@pytest.mark.parametrize(
    "text",
    [
        "You might also like the pier.\nClick Embed\nimport PatchEmbed\n",
        "12 Contributors wrote the Lyrics\nTranslations of Lyrics\n",
        "Ее сеть, iPhoneешник и е.\n",
    ],
)
def test_writing_that_resembles_debris_is_unchanged(text):
    assert load_text("a.txt", text) == text
