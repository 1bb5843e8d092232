import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.support.files import CORPORA_DIRECTORY, VERSE_TEXT
from textgen.data.in_memory import resolve_sources
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions
from textgen.errors import TextgenError

REVIEWS = pd.read_csv(CORPORA_DIRECTORY / "reviews.csv")
TEXTS = REVIEWS["text"].tolist()
LABELS = REVIEWS["label"].tolist()
CLASSIFIER_OPTIONS = LoadOptions(for_classifier=True)
ARGUMENTS_BY_FORM = {
    "pandas": {"data": REVIEWS},
    "polars": {"data": pl.DataFrame({"id": range(400), "stars": LABELS, "review": TEXTS}).lazy()},
    "records": {"data": REVIEWS.to_dict("records")},
    "pairs": {"data": zip(TEXTS, LABELS, strict=True)},
    "series": {"data": REVIEWS["text"].set_axis(range(400, 0, -1)), "labels": pl.Series(LABELS)},
    "iterator": {"data": None, "texts": iter(TEXTS), "labels": np.array(LABELS)},
}


@pytest.mark.parametrize("form", ARGUMENTS_BY_FORM)
def test_labelled_data_in_memory_loads_like_its_file(form):
    documents = load_documents(resolve_sources(**ARGUMENTS_BY_FORM[form]), CLASSIFIER_OPTIONS)
    assert documents.texts == TEXTS
    assert documents.labels == LABELS


@pytest.mark.parametrize(
    "texts",
    [VERSE_TEXT, VERSE_TEXT.splitlines(), VERSE_TEXT.splitlines(keepends=True)],
    ids=["string", "lines", "lines_with_line_feeds"],
)
def test_lines_in_memory_load_like_their_file(texts):
    expected = load_documents([CORPORA_DIRECTORY / "irish.txt"], LoadOptions())
    assert load_documents(resolve_sources(None, texts), LoadOptions()).texts == expected.texts


def test_rows_with_missing_values_are_dropped_and_counted():
    frame = pd.DataFrame({"text": ["a\0b", None, "c", "d"], "label": pd.array([1, 2, None, 3])})
    documents = load_documents(resolve_sources(frame), CLASSIFIER_OPTIONS)
    assert documents.texts == ["a b", "d"]
    assert documents.labels == ["1", "3"]
    assert "Dropped 1 row with no text and 1 row with no label." in documents.messages


def test_dicts_that_each_have_their_own_key_are_rejected():
    with pytest.raises(TextgenError, match="3,001 columns that are nearly empty"):
        resolve_sources([{"text": "a b", f"k{index}": 1} for index in range(3000)])
