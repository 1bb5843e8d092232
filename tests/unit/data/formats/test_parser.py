"""Format detection and decoding, across all registered formats."""

import gzip
import json

import pytest

from tests.support.files import build_csv, build_workbook
from tests.support.loading import (
    ACCENTED_TEXT,
    LINES,
    NUMBERED_LINES,
    REVIEW_LABELS,
    REVIEW_ROWS,
    REVIEW_TEXTS,
    SENTENCE_BY_ENCODING,
    STANZAS,
    format_lines,
    load_examples,
    load_file,
)
from textgen.errors import TextgenError

# Each file contains LINES, among metadata and markup.
GENERATOR_FILES = {
    "tweets.csv": build_csv(
        [
            (9000 + index, "" if index % 6 else 70, "2021-03-01", line)
            for index, line in NUMBERED_LINES
        ],
        ("tweet_id", "in_reply_to_user_id", "timestamp", "full_text"),
    ),
    "one-column.csv": "\n".join(["text", *LINES]),
    "titled.csv": "\n".join(["Some verse, by me", "", "text", *LINES]),
    "no-header.csv": "\n".join(LINES),
    "quoted.csv": build_csv([[line] for line in LINES], ["verse"]),
    "pandas.csv": build_csv(NUMBERED_LINES, ("", "text")),
    "markup.csv": build_csv([[f'<p class="a">{line}</p>'] for line in LINES], ["body"]),
    "links.tsv": build_csv(
        [(f"https://example.org/{'long/' * 30}{index}", line) for index, line in NUMBERED_LINES],
        ("url", "zeile"),
        delimiter="\t",
    ),
    "sheet.xlsx": build_workbook({"Verse": [["n", "verse"], *NUMBERED_LINES]}),
    "tweets.js": "window.YTD.tweets.part0 = "
    + json.dumps(
        [{"tweet": {"id_str": str(index), "full_text": line}} for index, line in NUMBERED_LINES]
    ),
    "spans.json": json.dumps(
        {
            "messages": [
                {
                    "text": [line[:9], {"type": "bold", "text": line[9:]}] if index % 2 else line,
                    "text_entities": [{"type": "plain", "text": line}],
                }
                for index, line in NUMBERED_LINES
            ]
        }
    ),
    "mapping.json": json.dumps(
        [
            {
                "mapping": {
                    f"x{index}": {"message": {"parts": [line]}} for index, line in NUMBERED_LINES
                }
            }
        ]
    ),
    "turns.jsonl": "\n".join(
        json.dumps({"turns": [{"value": line} for line in stanza.split("\n")]})
        for stanza in STANZAS
    ),
    "strings.json": json.dumps({"quotes": LINES}),
    "film.srt": format_lines(
        "{index}\n00:00:{index:02},100 --> 00:00:{index:02},900\n<i>{line}</i>\n[music]\n\n"
    ),
    "film.vtt": "WEBVTT\n\n"
    + format_lines(
        "NOTE hm\n\ncue-{index}\n00:{index:02}.100 --> 00:{index:02}.900 line:0\n<v Ann>{line}\n\n"
    ),
    "roll-up.vtt": "WEBVTT\n\n"
    + "".join(
        f"00:{index:02}.000 --> 00:{index + 1:02}.000\n"
        f"{LINES[index - 1] if index else ' '}\n{line}\n\n"
        for index, line in NUMBERED_LINES
    ),
    "film.ass": "[Script Info]\n[V4+ Styles]\n[Events]\n"
    + format_lines(
        "Dialogue: 0,0:00:{index:02}.10,0:00:{index:02}.90,Default,,0,0,0,,{{\\i1}}{line}\n"
    ),
    "android.txt": "1/3/21, 9:59 - Messages are encrypted.\n"
    + format_lines(
        "1/3/21, 10:{index:02} - Ann: {line}\n1/3/21, 10:{index:02} - Bo: <Media omitted>\n"
    ),
    "iphone.txt": format_lines("[01.03.21, 10:{index:02}:00\u202fPM] Ann Lee: {line}\n"),
    "irc.log": format_lines("10:{index:02} <ann> {line}\n"),
}

RECORDS = [{"Review": text, "Sentiment": label} for text, label in REVIEW_ROWS]
NUMBERED_ROWS = [(index, *row) for index, row in enumerate(REVIEW_ROWS)]
LABEL_FIRST_ROWS = [(label, text) for text, label in REVIEW_ROWS]
# Each file contains REVIEW_ROWS.
CLASSIFIER_FILES = {
    "plain.csv": build_csv(REVIEW_ROWS),
    "semicolons.csv": build_csv(REVIEW_ROWS, delimiter=";"),
    "tabs.tsv": build_csv(REVIEW_ROWS, delimiter="\t"),
    "unescaped-quotes.txt": "".join(f"{text}\t{label}\n" for text, label in REVIEW_ROWS),
    "no-header.csv": build_csv(REVIEW_ROWS, header=None),
    "label-first.csv": build_csv(LABEL_FIRST_ROWS, header=None),
    "capitals.csv": build_csv(REVIEW_ROWS, ("TEXT ", "Label")),
    "blank-rows.csv": build_csv([*REVIEW_ROWS[:5], (), ("", ""), *REVIEW_ROWS[5:], ()]),
    "title.csv": "Reviews of 2020\n\n" + build_csv(REVIEW_ROWS),
    "numbered.csv": build_csv(NUMBERED_ROWS, ("id", "text", "target")),
    "windows.csv": build_csv(REVIEW_ROWS).encode("cp1252"),
    "unicode.txt": build_csv(REVIEW_ROWS, delimiter="\t").encode("utf-16"),
    "compressed.csv.gz": gzip.compress(build_csv(REVIEW_ROWS).encode()),
    "array.json": json.dumps(RECORDS, indent=1),
    "generic-header.csv": build_csv(
        [(*row, "", "") for row in LABEL_FIRST_ROWS], ("v1", "v2", "", "")
    ),
    "pandas.csv": build_csv(NUMBERED_ROWS, ("", "0", "1")),
    "wide-title.csv": "Exported,2020-01-01\nsep=,\n" + build_csv(REVIEW_ROWS),
    "fasttext.txt": "".join(f"__label__{label} {text}\n" for text, label in REVIEW_ROWS),
    "book.xlsx": build_workbook(
        {"Notes": [["By me"]], "Data": [["Reviews"], [], ["text", "y"], *REVIEW_ROWS]}
    ),
    "nested.json": json.dumps({"v": 1, "pages": [{"rows": RECORDS[:5]}, {"rows": RECORDS[5:]}]}),
    "by-id.json": json.dumps({f"r{index}": record for index, record in enumerate(RECORDS)}),
    "columns.json": json.dumps({"text": REVIEW_TEXTS, "label": REVIEW_LABELS}),
    "frame.json": json.dumps(
        {"a": dict(enumerate(REVIEW_TEXTS)), "b": dict(enumerate(REVIEW_LABELS))}
    ),
    "split.json": json.dumps({"columns": ["a", "b"], "index": [0], "data": REVIEW_ROWS}),
    "pairs.json": json.dumps(REVIEW_ROWS),
    "lines.json": "\r\n".join(map(json.dumps, RECORDS)),
}

NON_ASCII_TEXTS = {"cp1252": ACCENTED_TEXT} | {
    encoding: sentence * 50 for encoding, sentence in SENTENCE_BY_ENCODING.items()
}


def join_with_invalid_byte(text):
    return text.encode() + b"\x92\n" + text.encode()


@pytest.mark.parametrize("name", GENERATOR_FILES)
def test_generator_load_extracts_only_text(name):
    documents = load_file(name, GENERATOR_FILES[name])
    assert "".join(documents.texts).splitlines() == LINES
    assert len(set(documents.labels or ())) <= 1


@pytest.mark.parametrize("name", CLASSIFIER_FILES)
def test_classifier_load_extracts_texts_and_labels(name):
    examples = load_examples(name, CLASSIFIER_FILES[name])
    assert examples.texts == REVIEW_TEXTS
    assert examples.labels == REVIEW_LABELS


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.json", '[{"text": "a b"},\n{"text": }]', "line 2"),
        ("a.js", 'x = [{"text": "a b"},\n{"text": ', "invalid JSON"),
        ("a.json", "[1, 2]", "no field with text"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv", "a,b\n1,2\n3,4\n", "no column with text"),
        ("a.xlsx", b"PK\x03\x04 cut", "corrupt"),
        ("a.xlsx", "text,label\n", "corrupt"),
        ("a.epub", build_workbook({"a": [["b"]]}), "corrupt EPUB"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_invalid_file_error_gives_cause(name, content, expected_message):
    with pytest.raises(TextgenError, match=expected_message):
        load_file(name, content)


@pytest.mark.parametrize("text", NON_ASCII_TEXTS.values(), ids=NON_ASCII_TEXTS)
@pytest.mark.parametrize("raw", [False, True])
def test_invalid_byte_is_repaired_or_rejected(text, raw):
    try:
        documents = load_file("a.txt", join_with_invalid_byte(text), raw=raw)
    except TextgenError as error:
        assert "invalid byte" in str(error)
        assert "`encoding=" in str(error)
    else:
        assert documents.texts[0].count(text) == 2


@pytest.mark.parametrize("text", NON_ASCII_TEXTS.values(), ids=NON_ASCII_TEXTS)
@pytest.mark.parametrize("raw", [False, True])
def test_invalid_byte_is_dropped_if_encoding_is_explicit(text, raw):
    documents = load_file("a.txt", join_with_invalid_byte(text), encoding="utf-8", raw=raw)
    assert documents.texts == [f"{text}\n{text}"]
    assert "1 invalid byte" in documents.messages[1]
