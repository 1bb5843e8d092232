import pytest

from tests.support.files import build_csv
from tests.support.loading import LINES, REVIEW_ROWS, STANZAS, load_examples, load_file, load_text
from textgen.data.options import LoadPolicy

CSV_WITH_UNLABELLED_FIRST_ROW = build_csv([("Nothing to say here", ""), *REVIEW_ROWS], header=None)


def test_classifier_drops_unlabelled_row():
    examples = load_examples("a.csv", CSV_WITH_UNLABELLED_FIRST_ROW)
    assert "Dropped 1 row with no label." in examples.messages


def test_generator_keeps_unlabelled_row():
    documents = load_file("a.csv", CSV_WITH_UNLABELLED_FIRST_ROW)
    assert documents.texts[0] == "Nothing to say here\n"
    assert documents.labels[0] == "unlabelled"


def test_missing_value_markers_are_loaded_as_text():
    examples = load_examples("a.csv", build_csv([("NA", "a"), ("null", "a"), *REVIEW_ROWS]))
    assert examples.texts[:2] == ["NA", "null"]


def test_policy_can_drop_unlabelled_generator_rows():
    policy = LoadPolicy(drop_unlabelled_rows=True)
    documents = load_file("a.csv", CSV_WITH_UNLABELLED_FIRST_ROW, policy=policy)
    assert len(documents.texts) == len(REVIEW_ROWS)


def test_policy_can_force_single_line_rows():
    content = build_csv([[stanza] for stanza in STANZAS], ["text"])
    documents = load_file("a.csv", content, policy=LoadPolicy(force_single_line_rows=True))
    assert documents.texts == [" ".join(stanza.split()) + "\n" for stanza in STANZAS]


@pytest.mark.parametrize("detect_tables_by_content", [False, True])
def test_policy_controls_table_detection(detect_tables_by_content):
    content = "".join(f"__label__a {line}\n" for line in LINES)
    policy = LoadPolicy(detect_tables_by_content=detect_tables_by_content)
    is_parsed = "__label__" not in load_text("a.txt", content, policy=policy)
    assert is_parsed == detect_tables_by_content


def test_row_numbers_include_dropped_rows():
    examples = load_examples("a.csv", CSV_WITH_UNLABELLED_FIRST_ROW)
    assert examples.row_numbers == list(range(2, len(REVIEW_ROWS) + 2))
