import pytest

from tests.support.tables import MOODS, SENTENCES
from textgen.data.tables.header import build_table
from textgen.data.tables.table import HeaderRow

COLUMNS = {
    "text": SENTENCES,
    "mood": MOODS,
    "number": [str(index) for index in range(20)],
    "time": [f"3/{day}/2024 10:15" for day in range(1, 21)],
    "code": [f"R_{index}x" for index in range(20)],
}


def build_rows(top_rows, column_kinds):
    body_rows = zip(*[COLUMNS[kind] for kind in column_kinds.split()], strict=True)
    return [*top_rows, *map(list, body_rows)]


@pytest.mark.parametrize(
    ("header", "column_kinds"),
    [
        (["What did you think of the meal?"], "text"),
        (["What did you think of the meal?", "Mood"], "text mood"),
        (["Tell us about your last meal here.", "How did you feel?"], "text mood"),
        (["Zeitstempel", "Bitte beschreiben Sie Ihren letzten Besuch."], "time text"),
        (["Tell us about your last meal here.", "Stars out of twenty in all"], "text number"),
        (["Tell us about your last meal here", "Verdict"], "text mood"),
        (["Is there anything else to tell us? (optional)"], "text"),
        (["Respondent", "Tell us about your last meal here."], "code text"),
    ],
)
def test_question_is_a_heading(header, column_kinds):
    table = build_table(build_rows([header], column_kinds), len(header), "a.csv", ())
    assert table.header == header
    assert len(list(table.rows)) == len(SENTENCES)


@pytest.mark.parametrize(
    ("first_row", "column_kinds"),
    [
        (["Why was the soup so cold?", "sad"], "text mood"),
        (["The soup was neither hot nor cold.", "unsure"], "text mood"),
        (["The soup was neither hot nor cold.", "N/A"], "text number"),
        (["3/1/2024 09:00", "Fine"], "time text"),
    ],
)
def test_unusual_first_row_is_data(first_row, column_kinds):
    rows = build_rows([first_row], column_kinds)
    table = build_table(rows, len(first_row), "a.csv", ())
    assert table.header is None
    assert list(table.rows) == rows


@pytest.mark.parametrize(
    ("header_rows", "column_kinds"),
    [
        ([["Id", "Q1"], ["Id", "Write a line."], ['{"ImportId":"a"}'] * 2], "code text"),
        ([["ResponseId", "Q1"], ["Response ID", "Write a line."]], "code text"),
        ([["V1", "V2", "Q1"], ["Start", "Number", "Write a line."]], "time number text"),
        ([["Q1", "Q2"], ["Write a line.", "How do you feel?"]], "text mood"),
        ([["Q1", "Q2"], ["Write a line.", "Overall mood"]], "text mood"),
        ([["Respondent", "Why?"], ["", "Open-Ended Response"]], "number text"),
    ],
)
def test_extra_header_rows_are_marked(header_rows, column_kinds):
    table = build_table(build_rows(header_rows, column_kinds), len(header_rows[0]), "a.csv", ())
    assert table.header == header_rows[0]
    assert [row for row in table.rows if isinstance(row, HeaderRow)] == header_rows[1:]


@pytest.mark.parametrize(
    ("second_row", "column_kinds"),
    [
        (["Why was the soup so cold?", "unsure"], "text mood"),
        (["The soup was fine.", "five"], "text number"),
    ],
)
def test_unusual_row_below_the_header_is_data(second_row, column_kinds):
    table = build_table(build_rows([["text", "y"], second_row], column_kinds), 2, "a.csv", ())
    assert not any(isinstance(row, HeaderRow) for row in table.rows)
