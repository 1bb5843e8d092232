import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import build_csv
from tests.support.tables import format_labelled_file, parse_delimited
from textgen.text.escapes import escape_spreadsheet_formula

CELLS = st.text(st.sampled_from(list("ab 1,;|\t\"'\r\n=-%\x85\u0301é")), max_size=8)


@given(
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    line_terminator=st.sampled_from(["\n", "\r\n"]),
)
def test_table_keeps_its_delimiter_header_and_cells(rows, delimiter, line_terminator):
    header = ["id", "text", "note"]
    rows = [*rows, ["1", "The soup was cold", ""]]
    content = "".join(
        build_csv([row], None, delimiter=delimiter).removesuffix("\r\n") + line_terminator
        for row in [header, *rows]
    )
    output_rows = parse_delimited(format_labelled_file("a.csv", content), delimiter)
    assert output_rows[0] == [*header, "label", "p(yes)", "warning"]
    assert [row[:3] for row in output_rows[1:]] == [
        list(map(escape_spreadsheet_formula, row)) for row in rows
    ]


def test_rows_that_are_not_data_are_kept_without_a_label():
    content = "Survey of May\n\nid;text\n;Open-Ended Response\n1;  Fine\n\n;\n2;\nid;text\n3;Poor\n"
    assert format_labelled_file("a.csv", content).splitlines() == [
        "Survey of May",
        "",
        "id;text;label;p(yes);warning",
        ";Open-Ended Response;;;",
        "1;  Fine;yes;1.000000;",
        ";;;;",
        ";;;;",
        "2;;;;empty text",
        "id;text;;;",
        "3;Poor;yes;1.000000;",
    ]


@pytest.mark.parametrize(
    ("content", "expected_line"),
    [
        ("text;n\nFine;-12,50", "Fine;-12,50;yes;1,000000;"),
        ('text,n\nFine,"-12,50"', 'Fine,"-12,50",yes,1.000000,'),
        ("text\tn\nFine\t1,250", "Fine\t1,250\tyes\t1.000000\t"),
        ('text;n\nFine;"a;=1+1"', 'Fine;"a;=1+1";yes;1.000000;'),
        ("text,n\nFine,a;=1+1", 'Fine,"a;=1+1",yes,1.000000,'),
        ('text\tn\nA 5" nail\t1', 'A 5" nail\t1\tyes\t1.000000\t'),
    ],
)
def test_row_is_formatted_for_the_locale_of_the_input(content, expected_line):
    assert format_labelled_file("a.csv", content).splitlines()[1] == expected_line


def test_delimiter_directive_is_kept():
    assert format_labelled_file("a.csv", "sep=;\ntext;n\nFine;1").startswith("sep=;\ntext;n;label;")


def test_labelling_twice_gives_unique_column_names():
    output = format_labelled_file("a.csv", "text,label (given),label\nFine,a,b")
    assert output.startswith("text,label (given),label (given) (given),label,")
