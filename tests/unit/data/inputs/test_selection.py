import gzip

import pytest

from tests.support.files import build_csv, write_file
from tests.support.loading import REVIEW_ROWS, REVIEW_TEXTS
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions, LoadPolicy


def test_directory_is_loaded_in_order_without_hidden_files():
    write_file("poems/b.txt.gz", gzip.compress(b"second"))
    write_file("poems/a.TXT", "first")
    write_file("poems/.hidden.txt", "hidden")
    assert load_documents(["poems"], LoadOptions()).texts == ["first", "second"]


def test_policy_can_restrict_suffixes():
    write_file("poems/a.txt", "first")
    write_file("poems/b.py", "second")
    options = LoadOptions(policy=LoadPolicy(directory_suffixes=(".txt",)))
    assert load_documents(["poems"], options).texts == ["first"]


def test_each_subdirectory_is_a_class():
    write_file("train/pos/1.txt", "good")
    write_file("train/neg/1.txt", "bad")
    write_file("train/unsup/1.txt", "unlabelled")
    examples = load_documents(["train"], LoadOptions(for_classifier=True))
    assert examples.texts == ["bad", "good"]
    assert examples.labels == ["neg", "pos"]


@pytest.mark.parametrize("paths", [["data"], ["data/neg.txt", "data/pos.csv"]])
def test_each_file_is_a_class(paths):
    write_file("data/neg.txt", "\n\n".join(REVIEW_TEXTS[1::2]))
    write_file("data/pos.csv", build_csv([[text] for text in REVIEW_TEXTS[::2]], ["text"]))
    write_file("data/README.md", "About these files")
    examples = load_documents(paths, LoadOptions(for_classifier=True))
    assert sorted(zip(examples.texts, examples.labels, strict=True)) == sorted(REVIEW_ROWS)
