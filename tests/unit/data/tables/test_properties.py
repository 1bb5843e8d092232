"""Properties of table loading, on generated tables and on arbitrary input."""

import json
import random
from contextlib import suppress
from itertools import cycle, islice

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.files import build_csv
from tests.support.loading import load_examples, load_file
from tests.support.tables import SENTENCES, format_labelled_file
from textgen.errors import TextgenError

HEADERS = [
    ("id", "name", "text", "price", "label"),
    ("Nr", "Name, Vorname", "Wie war es bei uns?", "Preis", "Urteil"),
    None,
]
CSV_FRAGMENTS = [*',;|\t"\n\r ?1a', "text", "label", "sep=", "\ufeff", "a b c d", "4,50", "#N/A"]
JSON_VALUES = st.recursive(
    st.sampled_from([None, True, 1, 0.5, "", " ", "a", "a b c d", "text", "\ud800", "\0"]),
    lambda children: (
        st.lists(children, max_size=4)
        | st.dictionaries(
            st.sampled_from(["text", "Text", "label", "columns", "data", "0", "1", "", "\ud800"]),
            children,
            max_size=4,
        )
    ),
    max_leaves=12,
)


def build_rows(row_count, label_period):
    """Return rows in which the texts and the labels repeat, and the other cells are unique."""
    labels = islice(cycle(["glad"] * (label_period - 1) + ["sad"]), row_count)
    return [
        (index, f"Quill, Ann{'abcdefghij'[index % 10]}{index}", text, f"{index},50", label)
        for (index, label), text in zip(enumerate(labels), cycle(SENTENCES))
    ]


@settings(max_examples=20)
@example(row_count=2000, label_period=2, order="periodic", rng=None, header=None, delimiter=";")
@example(row_count=4200, label_period=2, order="sorted", rng=None, header=HEADERS[1], delimiter=",")
@given(
    row_count=st.integers(6, 60),
    label_period=st.integers(2, 3),
    order=st.sampled_from(["periodic", "sorted", "shuffled"]),
    rng=st.builds(random.Random, st.integers()),
    header=st.sampled_from(HEADERS),
    delimiter=st.sampled_from(",;\t|"),
)
def test_examples_do_not_depend_on_row_count_order_or_delimiter(
    row_count, label_period, order, rng, header, delimiter
):
    rows = build_rows(row_count, label_period)
    if order == "sorted":
        rows.sort(key=lambda row: row[-1])
    elif order == "shuffled":
        rng.shuffle(rows)
    examples = load_examples("a.csv", build_csv(rows, header, delimiter=delimiter))
    assert examples.texts == [row[2] for row in rows]
    assert examples.labels == [row[4] for row in rows]


def assert_loads_or_raises_textgen_error(name, content):
    for for_classifier in (False, True):
        with suppress(TextgenError):
            documents = load_file(name, content, for_classifier=for_classifier)
            assert all(text.strip() for text in documents.texts)
            assert documents.labels is None or len(documents.labels) == len(documents.texts)
    with suppress(TextgenError):
        assert format_labelled_file(name, content).encode()


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@given(fragments=st.lists(st.sampled_from(CSV_FRAGMENTS), max_size=40))
def test_arbitrary_delimited_text_does_not_crash(name, fragments):
    assert_loads_or_raises_textgen_error(name, "".join(fragments))


@example(values=[{"\ud800": "a"}])
@given(values=st.lists(JSON_VALUES, min_size=1, max_size=3))
def test_arbitrary_json_does_not_crash(values):
    assert_loads_or_raises_textgen_error("a.json", "\n".join(map(json.dumps, values)))
