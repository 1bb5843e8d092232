"""The result of a load, and how the contents of several sources are merged into it."""

import re
from dataclasses import dataclass, field

from textgen.data.cleaning.redaction import redact_answers, redact_labels, redact_pii
from textgen.data.conversations import is_conversation
from textgen.data.labels import Label, merge_label_variants
from textgen.data.options import ColumnNames, LoadOptions
from textgen.data.report import LoadReport
from textgen.data.tables.columns import ColumnSelection
from textgen.text.patterns import PADDED_LINE_BREAK_PATTERN

MISSING_LABEL = "unlabelled"
_MAX_MULTILINE_ITEM_FRACTION = 0.25  # from this fraction up, rows are documents and not items


@dataclass(frozen=True)
class Documents:
    """Loaded texts and their metadata.

    Attributes:
        texts: A classifier's examples, or the consecutive documents of a generator's corpus.
        labels: The label of each text, if there are labels.
        messages: Descriptions of what was selected, dropped and changed. Some are `Message`s.
        has_independent_lines: Whether each line is an item, such as a tweet, with no context.
        is_conversation: Whether the texts are consecutive messages, and the labels their speakers.
        selected_columns: The text and label columns of the first table.
        column_names: All columns of the first table.
        label_values: The original value of each label that was not passed as a string.
        row_numbers: For a classifier, each text's 1-based position among the data rows or lines of
            its source, including those that were dropped. It is 1 for a whole file.
    """

    texts: list[str]
    labels: list[str] | None = None
    messages: list[str] = field(default_factory=list)
    has_independent_lines: bool = False
    is_conversation: bool = False
    selected_columns: ColumnNames = field(default_factory=ColumnNames)
    column_names: list[str] = field(default_factory=list)
    label_values: dict[str, Label] = field(default_factory=dict)
    row_numbers: list[int] | None = None


@dataclass(frozen=True)
class SourceContent:
    """The texts of one file or in-memory source.

    Attributes:
        texts: The texts, without separators.
        labels: The label of each text, if there are labels.
        columns: The selected columns, if the source is a table.
        has_separate_documents: Whether the texts are documents, and not one continuous text.
        label_values: As in `Documents`.
        row_numbers: As in `Documents`.
    """

    texts: list[str]
    labels: list[str] | None = None
    columns: ColumnSelection | None = None
    has_separate_documents: bool = False
    label_values: dict[str, Label] = field(default_factory=dict)
    row_numbers: list[int] | None = None


def build_classifier_documents(contents: list[SourceContent], report: LoadReport) -> Documents:
    """Merge `contents` into labelled examples, and record the changes in `report`."""
    texts = [text for content in contents for text in content.texts]
    labels = [label for content in contents for label in content.labels or ()]
    row_numbers = [number for content in contents for number in content.row_numbers or ()]
    return Documents(texts, _merge_labels(labels, report), row_numbers=row_numbers)


def build_generator_documents(
    contents: list[SourceContent], options: LoadOptions, report: LoadReport
) -> Documents:
    """Merge `contents` into a generator's corpus.

    Args:
        contents: The content of each source. Redaction clears their `texts` to free memory.
        options: Controls redaction and the treatment of table rows.
        report: Records the changes.
    """
    texts = [text for content in contents for text in content.texts]
    multiline_count = sum("\n" in text for text in texts)
    force_single_lines = options.policy.force_single_line_rows
    has_independent_lines = all(content.columns for content in contents) and (
        force_single_lines or multiline_count < _MAX_MULTILINE_ITEM_FRACTION * len(texts)
    )
    if has_independent_lines:
        report.add_count("Joined the lines of", "text{s}", multiline_count)
        whitespace = re.compile(r"\s+" if force_single_lines else PADDED_LINE_BREAK_PATTERN)
        texts = [
            whitespace.sub(" ", text) + "\n" if force_single_lines or "\n" in text else text + "\n"
            for text in texts
        ]
    else:
        texts = [text for content in contents for text in _append_separators(content)]

    if not options.keep_private:
        for content in contents:
            content.texts.clear()
        redact_pii(texts, report)

    labels = _collect_generator_labels(contents, report)
    if labels is not None and not options.keep_private:
        labels = redact_labels(labels, report)
    has_turns = labels is not None and _is_mostly_conversation(contents)
    if has_turns and not options.keep_private:
        redact_answers(texts, report)
    return Documents(
        texts, labels, has_independent_lines=has_independent_lines, is_conversation=has_turns
    )


def _is_mostly_conversation(contents: list[SourceContent]) -> bool:
    """Return whether most of the labelled texts of `contents` are turns in a conversation."""
    text_count = 0
    turn_count = 0
    for content in contents:
        labels = content.labels or []
        text_count += len(labels)
        if content.columns and is_conversation(content.columns.names, labels):
            turn_count += len(labels)
    return turn_count > text_count / 2


def _append_separators(content: SourceContent) -> list[str]:
    """End each document with a blank line or, if all are single lines, with a line feed."""
    if not content.has_separate_documents:
        return content.texts
    separator = "\n\n" if any("\n" in text for text in content.texts) else "\n"
    return [text + separator for text in content.texts]


def _collect_generator_labels(
    contents: list[SourceContent], report: LoadReport
) -> list[str] | None:
    if any(content.labels is None for content in contents):
        if any(content.labels for content in contents):
            report.add_message("Only some of the files have labels, so none are used.")
        return None
    labels = [label for content in contents for label in content.labels or ()]
    report.add_count("Kept", f"row{{s}} without a label, as {MISSING_LABEL!r}", labels.count(""))
    return _merge_labels([label or MISSING_LABEL for label in labels], report)


def _merge_labels(labels: list[str], report: LoadReport) -> list[str]:
    merged_labels = merge_label_variants(labels)
    variant_count = len(set(labels)) - len(set(merged_labels))
    report.add_count("Merged", "variant spelling{s} of a label", variant_count)
    return merged_labels
