import pytest

from tests.support.files import build_csv
from tests.support.loading import REVIEW_ROWS, REVIEW_TEXTS, load_examples, load_file, load_text
from tests.support.tables import MOODS, SENTENCES
from textgen.data.options import LoadOptions
from textgen.errors import ParameterError, TextgenError


def format_rows(template):
    return "".join(
        template.format(index=index, text=text, mood=MOODS[index]) + "\n"
        for index, text in enumerate(SENTENCES)
    )


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("id;text;price\n", "{index};{text};{index},50"),
        ("Nr;Kommentar;Preis\n", "{index};{text};{index},50"),
        ("", "{text};{index},50;3,25"),
        ("Name, Vorname;Kommentar\n", "Quill, Ann;{text}"),
        ("", "Quill, Ann;{text}"),
        ("Kommentar;Tags\n", "{text};a,b,c"),
        ("Export, May\nNr;Kommentar;Preis\n", "{index};{text};{index},50"),
        ("Nr,Kommentar,Tags\n", "{index},{text},a;b;c;d"),
        ("sep=;\n", "{text};a,b,c"),
        ("id|text|price\n", "{index}|{text}|{index},50"),
        ("id, text\n", '{index}, "{text}"'),
        ("id,text,note,date\n", "{index},{text}"),
    ],
)
def test_delimiter_is_not_confused_with_characters_in_cells(header, template):
    assert load_text("a.csv", header + format_rows(template)).splitlines() == SENTENCES


@pytest.mark.parametrize("header", ["", "text\n"])
@pytest.mark.parametrize("template", ["Well {index}, {text}", "{text} It cost {index},{index}0."])
def test_punctuation_does_not_split_a_single_column(header, template):
    content = format_rows(template.replace("Well {index}", "On day number {index}"))
    assert load_text("a.csv", header + content) == content


def test_ambiguous_delimiter_is_reported_and_can_be_set():
    content = format_rows("{mood};{text},{mood}")
    assert "`delimiter`" in " ".join(load_file("a.csv", content).messages)
    examples = load_examples("a.csv", content, delimiter=";")
    assert examples.texts[0] == f"{SENTENCES[0]},glad"


@pytest.mark.parametrize(("delimiter", "character"), [("^", "^"), ("tab", "\t"), (r"\t", "\t")])
def test_delimiter_makes_any_text_file_a_table(delimiter, character):
    content = format_rows(f"{{index}}{character}{{text}}")
    assert load_text("a.dat", content, delimiter=delimiter).splitlines() == SENTENCES


@pytest.mark.parametrize("delimiter", ["ab", '"', "\n", "x"])
def test_invalid_delimiter_is_rejected(delimiter):
    with pytest.raises(ParameterError, match="`delimiter` must be"):
        LoadOptions(delimiter=delimiter)


def test_option_for_another_format_is_reported():
    messages = load_examples("a.csv", build_csv(REVIEW_ROWS), sheet="One").messages
    assert "`sheet` does not apply to a.csv, which is not a workbook." in messages


def test_unquoted_delimiter_error_gives_line_number():
    with pytest.raises(TextgenError, match="line 18"):
        load_examples("a.csv", build_csv(REVIEW_ROWS) + "good, very good,pos\n")


def test_unquoted_delimiters_in_most_rows_are_rejected():
    content = "text,label\nFine,glad\n" + format_rows("Well, {text},{mood}")
    with pytest.raises(TextgenError, match="line 3: expected 2 cells"):
        load_examples("a.csv", content)


def test_spaced_quote_is_parsed_below_the_sample():
    content = "text, note\n" + format_rows("{text}, {index}") * 100 + 'Last one, "a, b"\n'
    assert load_file("a.csv", content, text_column="note").texts[-1] == "a, b\n"


def test_concatenated_files_lose_their_repeated_header():
    examples = load_examples("a.csv", ("\ufeff" + build_csv(REVIEW_ROWS)) * 2)
    assert examples.texts == REVIEW_TEXTS * 2
    assert "Dropped 1 extra header row." in examples.messages


def test_sorted_tsv_is_detected_without_a_table_suffix():
    content = "".join(format_rows(f"{{text}}\t{label}") * 100 for label in "01")
    assert set(load_file("a.txt", content).labels) == {"0", "1"}


@pytest.mark.parametrize("position", [0, 1, 5])
def test_blank_lines_do_not_fill_the_sample(position):
    lines = ("text;label\n" + format_rows("{text};{mood}")).splitlines(keepends=True)
    lines.insert(position, "\n" * 40_000)
    assert load_examples("a.csv", "".join(lines)).texts == SENTENCES


def test_wide_header_above_many_short_rows_is_rejected():
    content = "text,label" + ",c" * 10_000 + "\n" + "a b,c\n" * 10_000
    with pytest.raises(TextgenError, match="10,002 columns that are nearly empty"):
        load_examples("a.csv", content)
