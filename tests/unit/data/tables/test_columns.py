import pytest

from tests.support.files import build_csv
from tests.support.loading import REVIEW_LABELS, REVIEW_ROWS, REVIEW_TEXTS, load_examples, load_file
from tests.support.tables import SENTENCES, stream_texts
from textgen.data.options import ColumnNames
from textgen.errors import TextgenError

CSV_WITH_TWO_LABEL_COLUMNS = build_csv(
    [(*row, "a" if index % 3 else "b") for index, row in enumerate(REVIEW_ROWS)],
    ("text", "mood", "shop"),
)


def test_ambiguous_label_column_is_rejected():
    with pytest.raises(TextgenError, match=r"`label_column`.*mood, shop"):
        load_examples("a.csv", CSV_WITH_TWO_LABEL_COLUMNS)


def test_label_column_name_is_case_insensitive():
    examples = load_examples("a.csv", CSV_WITH_TWO_LABEL_COLUMNS, label_column="Mood")
    assert examples.labels == REVIEW_LABELS


def test_title_column_is_joined_to_body():
    rows = [(f"No. {index}", *row) for index, row in enumerate(REVIEW_ROWS)]
    examples = load_examples("a.csv", build_csv(rows, ("title", "story", "label")))
    assert examples.texts[0] == f"No. 0 {REVIEW_TEXTS[0]}"


def test_ambiguous_text_column_is_rejected():
    rows = [(text.upper(), text, label) for text, label in REVIEW_ROWS]
    with pytest.raises(TextgenError, match=r"`text_column`.*p, q"):
        load_examples("a.csv", build_csv(rows, ("p", "q", "y")))


def test_text_column_that_is_passed_over_is_named():
    rows = [(text, f"Thank you. {text}" * 20) for text in SENTENCES]
    documents = load_file("a.csv", build_csv(rows, ("guest", "owner")))
    assert "Text from column owner. There is more text in guest:" in documents.messages[1]


def test_review_is_preferred_to_a_longer_reply():
    rows = [(text, f"Thank you. {text}" * 20, label) for text, label in REVIEW_ROWS]
    examples = load_examples("a.csv", build_csv(rows, ("review", "owner_reply", "label")))
    assert examples.texts == REVIEW_TEXTS
    assert "more text in owner_reply" in examples.messages[1]


@pytest.mark.parametrize("default_name", ["guest", "title+guest"])
def test_default_column_is_preferred_to_a_longer_one(default_name):
    content = build_csv([(text, text * 20) for text in SENTENCES], ("guest", "text"))
    assert stream_texts("a.csv", content, default_columns=ColumnNames(default_name)) == SENTENCES


@pytest.mark.parametrize(
    "template",
    ["Tue May {:02} 10:00:07 UTC 2020", "Tuesday, {} September 2020", "{} de mayo de 2020, 9:15"],
)
def test_timestamps_are_not_joined_to_the_text(template):
    rows = [(template.format(day), *row) for day, row in enumerate(REVIEW_ROWS, 1)]
    assert load_examples("a.csv", build_csv(rows, header=None)).texts == REVIEW_TEXTS


def test_spreadsheet_error_is_a_missing_label():
    examples = load_examples("a.csv", build_csv([*REVIEW_ROWS, ("No lookup matched", "#N/A")]))
    assert examples.labels == REVIEW_LABELS
    assert "Dropped 1 row with no label." in examples.messages


def test_superscript_is_not_a_column_number():
    with pytest.raises(TextgenError, match="has no column '²'"):
        load_examples("a.csv", build_csv(REVIEW_ROWS), text_column="²")
