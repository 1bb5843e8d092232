"""Reading and writing the benchmarks' data, without the product's loaders."""

import csv
import gzip
import re


def read_rows(path):
    """Return the `(text, label)` pairs of a CSV file, which may be gzipped."""
    open_file = gzip.open if str(path).endswith(".gz") else open
    with open_file(path, "rt", encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def read_columns(path):
    """Return the texts and the labels of a CSV file, as two lists."""
    rows = read_rows(path)
    return [text for text, _ in rows], [label for _, label in rows]


def write_rows(path, rows):
    """Write the `(text, label)` pairs in `rows` as a CSV file, and return `path`."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def read_review_text(context, character_count):
    """Return `character_count` characters of IMDB reviews, repeated if there are too few."""
    reviews, _ = read_columns(context.find_table("imdb.train"))
    text = "".join(review.replace("<br />", "\n") + "\n" for review in reviews)
    copy_count = 1 + character_count // len(text)
    return (text * copy_count)[:character_count]


def read_review_paragraphs(context, character_count):
    """Return the same text as `read_review_text`, with one blank line between paragraphs."""
    return re.sub(r"\n+", "\n\n", read_review_text(context, character_count))
