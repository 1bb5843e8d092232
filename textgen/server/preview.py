"""Describing an upload before it is used: its first texts, its columns and its likely mistakes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from textgen.classify import ClassifyOptions
from textgen.data.documents import Documents
from textgen.data.formats.parser import FileParser
from textgen.data.inputs.selection import find_input_files
from textgen.data.labels import is_categorical
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions
from textgen.data.report import LoadReport, format_count
from textgen.data.tables.profile import is_code, is_timestamp
from textgen.data.tables.table import Table
from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.models.train import load_training_documents
from textgen.models.training.options import TrainOptions
from textgen.server import limits
from textgen.server.errors import convert_to_api_error
from textgen.server.messages import render_upload_message
from textgen.text.files import ExpansionBudget

_MAX_PREVIEW_TEXTS = 40
_MAX_PREVIEW_CHARACTERS = 3000
_MAX_CODE_FRACTION = 0.9  # of the texts
_MAX_CODE_LENGTH = 64  # a sentence in a script without spaces is one token too
_MIN_MEAN_TEXTS_PER_LABEL = 2


def build_preview(
    source: Path, upload_directory: Path, options: TrainOptions | ClassifyOptions
) -> dict[str, Any]:
    """Load `source`, which is in `upload_directory`, as training with `options` would."""
    with add_columns_to_errors(source, upload_directory, options.load_options):
        if isinstance(options, TrainOptions):
            documents = load_training_documents([source], options)
        else:
            documents = load_documents([source], options.load_options)
    is_complete = (
        len(documents.texts) <= _MAX_PREVIEW_TEXTS
        and sum(map(len, documents.texts)) <= _MAX_PREVIEW_CHARACTERS
    )
    warnings = [*_iter_text_warnings(documents), *_iter_label_warnings(documents, options)]
    return {
        "notes": [render_upload_message(note, upload_directory) for note in documents.messages],
        "warnings": [render_upload_message(warning, upload_directory) for warning in warnings],
        "texts": _serialize_first_texts(documents),
        "is_whole": is_complete,
        "labels": Counter(documents.labels or ()).most_common(limits.MAX_LABEL_COUNTS),
        "columns": documents.column_names[: limits.MAX_LISTED_COLUMNS],
    }


@contextmanager
def add_columns_to_errors(
    source: Path, upload_directory: Path, options: LoadOptions
) -> Iterator[None]:
    """Convert a `TextgenError` to a response that lists the columns which the user can select.

    Args:
        source: The file or directory that the block loads.
        upload_directory: Paths in the message are made relative to it.
        options: The options with which the block loads `source`.
    """
    try:
        yield
    except TextgenError as error:
        api_error = convert_to_api_error(error)
        api_error.message = render_upload_message(error.message, upload_directory)
        column_names = _read_column_names(source, options)
        api_error.details["columns"] = column_names[: limits.MAX_LISTED_COLUMNS]
        raise api_error from None


def _read_column_names(source: Path, options: LoadOptions) -> list[str]:
    """Return the columns of the first table in `source`, or [] if there is no readable one."""
    report = LoadReport()
    budget = ExpansionBudget()
    parser = FileParser(options, report, budget)
    requires_table = options.requires_table or options.for_classifier
    with suppress(TextgenError), ExitStack() as exit_stack:
        for file in find_input_files([source], options, report, budget, exit_stack):
            content = parser.parse_file(file, (file.is_explicit and requires_table) or None)
            if isinstance(content, Table):
                return content.column_names
    return []


def _iter_text_warnings(documents: Documents) -> Iterator[str]:
    column_name = documents.selected_columns.text
    if column_name is None:
        return
    text_counts = Counter(map(str.strip, documents.texts))
    code_count = sum(count for text, count in text_counts.items() if _is_code_or_date(text))
    if code_count > _MAX_CODE_FRACTION * text_counts.total():
        content = "ids, numbers or dates"
    elif is_categorical(text_counts):
        content = f"only {format_count(len(text_counts), 'distinct value{s}')}"
    else:
        return
    yield Message(
        "The column {name} has {content}, so a model would learn little. Check `text_column`.",
        name=column_name,
        content=content,
    )


def _is_code_or_date(text: str) -> bool:
    return is_timestamp(text) or (len(text) <= _MAX_CODE_LENGTH and is_code(text))


def _iter_label_warnings(
    documents: Documents, options: TrainOptions | ClassifyOptions
) -> Iterator[str]:
    if not documents.labels:
        return
    is_classifier = isinstance(options, ClassifyOptions)
    has_label_column = documents.selected_columns.label is not None
    if not (is_classifier or has_label_column):
        return  # a directory for each style may hold one long text
    advice = Message("Check `label_column`." if has_label_column else "Check the files.")
    label_count = len(set(documents.labels))
    if label_count == 1:
        yield Message(
            "Every text has the label {label!r}, so {consequence}. {advice}",
            label=documents.labels[0],
            consequence="training would fail" if is_classifier else "there is only one style",
            advice=advice,
        )
    elif len(documents.labels) < _MIN_MEAN_TEXTS_PER_LABEL * label_count:
        yield Message(
            "There are {label_count:,} labels for {text_count:,} texts, which is too few examples "
            "of each to learn from. {advice}",
            label_count=label_count,
            text_count=len(documents.labels),
            advice=advice,
        )


def _serialize_first_texts(documents: Documents) -> list[dict[str, Any]]:
    records = []
    remaining_characters = _MAX_PREVIEW_CHARACTERS
    for index, text in enumerate(documents.texts[:_MAX_PREVIEW_TEXTS]):
        if remaining_characters <= 0:
            break
        label = documents.labels[index] if documents.labels else None
        records.append({"text": text[:remaining_characters], "label": label})
        remaining_characters -= len(text)
    return records
