"""Inputs for the tests of tables, and functions that stream one file."""

import csv
import io

from tests.support.files import write_file
from textgen.classify.csv_output import CsvFormatter
from textgen.classify.model import Prediction
from textgen.data.options import LoadOptions
from textgen.data.streaming import stream_rows

_SUBJECTS = ["The soup", "Our room", "That novel", "His kettle", "Her bicycle"]
_PREDICATES = ["was far too cold", "is better than it looks", "arrived a week late", "will do"]
SENTENCES = [f"{subject} {predicate}." for predicate in _PREDICATES for subject in _SUBJECTS]
MOODS = ["glad", "sad"] * 10


def stream_file(name, content, **options):
    """Write `content` to the file `name`, and return its batches and messages as for `predict`."""
    messages = []
    load_options = LoadOptions(for_classifier=True, no_labels=True, **options)
    batches = list(stream_rows(str(write_file(name, content)), load_options, messages.append))
    return batches, messages


def stream_texts(name, content, **options):
    """Like `stream_file`, but return the texts."""
    batches, _ = stream_file(name, content, **options)
    return [text for batch in batches for text in batch.texts]


def format_labelled_file(name, content, **options):
    """Like `stream_file`, but return the CSV output of a model that always predicts "yes"."""
    formatter = CsvFormatter(["yes"])
    output = ""
    for batch in stream_file(name, content, **options)[0]:
        predictions = [
            Prediction(text, "yes", {"yes": 1.0}, None if text else "empty text")
            for text in batch.texts
        ]
        output += formatter.format_batch(batch, predictions)
    return output


def parse_delimited(text, delimiter=","):
    """Return the rows of `text`, with the line endings inside cells unchanged."""
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
