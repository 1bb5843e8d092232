"""Batch loading: find the files, parse each one, select its texts and labels, and clean them."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from textgen.data.cleaning.debris import NOTICE_NOUN, find_notices
from textgen.data.cleaning.fields import clean_fields
from textgen.data.cleaning.markup import split_documents
from textgen.data.cleaning.mojibake import repair_mojibake
from textgen.data.documents import (
    Documents,
    SourceContent,
    build_classifier_documents,
    build_generator_documents,
)
from textgen.data.errors import NoLabelColumnError, NoTextError, UnreadableFileError
from textgen.data.formats.base import ContentType
from textgen.data.formats.parser import FileParser
from textgen.data.formats.plain_text import clean_prose
from textgen.data.formats.registry import get_content_type
from textgen.data.in_memory import InMemorySource, Source
from textgen.data.inputs.input_file import InputFile
from textgen.data.inputs.selection import find_input_files, get_file_label
from textgen.data.options import LoadOptions
from textgen.data.report import LoadReport, format_count, format_list
from textgen.data.tables.columns import ColumnSelection, select_columns
from textgen.data.tables.table import HeaderRow, Row, Table, is_blank_row
from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.text.encoding import NotTextError, NulByteError
from textgen.text.files import ExpansionBudget, get_format_suffix

_PEM_HEADER = re.compile(r"\s*-----BEGIN ")


def load_documents(sources: Sequence[Source], options: LoadOptions) -> Documents:
    """Load `sources`, which are files, directories or in-memory data, according to `options`."""
    if not sources:
        raise TextgenError("Pass at least one file or directory to load.")
    with ExitStack() as exit_stack:
        return _DocumentLoader(sources, options, exit_stack).load_documents()


class _DocumentLoader:
    """The state of one call to `load_documents`."""

    def __init__(
        self, sources: Sequence[Source], options: LoadOptions, exit_stack: ExitStack
    ) -> None:
        self._options = options
        self._report = LoadReport()
        budget = ExpansionBudget()
        self._parser = FileParser(options, self._report, budget)
        self._memory_sources = [source for source in sources if isinstance(source, InMemorySource)]
        self._paths = [Path(source) for source in sources if not isinstance(source, InMemorySource)]
        self._files = find_input_files(self._paths, options, self._report, budget, exit_stack)

    def load_documents(self) -> Documents:
        content_by_source: dict[InMemorySource | InputFile, SourceContent] = {}
        for source in self._memory_sources:
            content_by_source[source] = self._load_memory_source(source)
        for file in self._files:
            if content := self._load_or_skip_file(file):
                content_by_source[file] = content
        contents = list(content_by_source.values())
        if not any(content.texts for content in contents):
            raise self._build_no_text_error()

        if self._options.for_classifier:
            documents = build_classifier_documents(contents, self._report)
        else:
            documents = build_generator_documents(contents, self._options, self._report)
        summary = self._format_summary(list(content_by_source), documents.texts)
        documents = replace(documents, messages=[summary, *self._report.format_messages()])

        first_columns = next((content.columns for content in contents if content.columns), None)
        if first_columns is None:
            return documents
        label_values = {}
        for content in contents:
            label_values.update(content.label_values)
        return replace(
            documents,
            selected_columns=first_columns.names,
            column_names=first_columns.table.column_names,
            label_values=label_values,
        )

    def _format_summary(self, sources: list[InMemorySource | InputFile], texts: list[str]) -> str:
        description = str(sources[0]) if len(sources) == 1 else f"{len(sources):,} files"
        if self._parser.encodings:
            description += f" ({format_list(self._parser.encodings)})"
        size = format_count(sum(map(len, texts)), "character{s}")
        if len(texts) > len(sources):
            size = f"{len(texts):,} texts, {size}"
        return f"Read {description}: {size}."

    def _build_no_text_error(self) -> TextgenError:
        first_source = self._paths[0] if self._paths else self._memory_sources[0]
        message = f"There is no text in {first_source}."
        if isinstance(first_source, Path) and first_source.is_dir():
            message = f"{first_source} is a directory with no text files."
        for detail in self._report.format_messages():
            message = Message("{message} {detail}", message=message, detail=detail)
        return TextgenError(message)

    def _load_or_skip_file(self, file: InputFile) -> SourceContent | None:
        """Load `file`. An unusable file is an error if it is explicit, and is skipped otherwise."""
        try:
            return self._load_file(file)
        except NotTextError as error:
            # A text file with an undetected encoding must not be skipped as if it were binary.
            suffix = get_format_suffix(file.path)
            has_text_suffix = suffix != "" and get_content_type(suffix) is not ContentType.OTHER
            if file.is_explicit or (has_text_suffix and not isinstance(error, NulByteError)):
                raise
            self._report.add_count("Skipped", "binary file{s}")
        except NoTextError:
            if file.is_explicit:
                raise
            self._report.add_count("Skipped", "file{s} with no text")
        except UnreadableFileError:
            if file.is_explicit:
                raise
            self._report.add_count("Skipped", "corrupt or encrypted file{s}")
        return None

    def _load_file(self, file: InputFile) -> SourceContent | None:
        parsed = self._parser.parse_file(file, self._is_table_expected(file))
        if file.is_explicit:
            self._report_unused_options(str(file), parsed)
        if isinstance(parsed, Table):
            return self._load_table(parsed, str(file.path), file.label)
        if not file.is_explicit and _PEM_HEADER.match(parsed):
            self._report.add_count("Skipped", "key file{s}")
            return None
        if not self._options.for_classifier:
            return self._load_text(parsed, file.label)
        if file.label:
            return SourceContent([parsed.strip()], [file.label], row_numbers=[1])
        self._report.add_message("Each file is a class, and each of its lines is an example.")
        lines = map(str.strip, parsed.split("\n"))
        line_by_number = {number: line for number, line in enumerate(lines, 1) if line}
        labels = [get_file_label(file.path)] * len(line_by_number)
        return SourceContent(
            list(line_by_number.values()), labels, row_numbers=list(line_by_number)
        )

    def _report_unused_options(self, source_name: str, content: object) -> None:
        table = content if isinstance(content, Table) else None
        for message in self._options.list_unused_table_options(source_name, table):
            self._report.add_message(message)

    def _is_table_expected(self, file: InputFile) -> bool | None:
        """Return whether `file` must be parsed as a table, or None to detect its format."""
        options = self._options
        if (
            options.for_classifier
            and file.label
            and _has_content_type(file.path, ContentType.PROSE)
        ):
            return False
        if file.is_explicit and (options.requires_table or options.for_classifier):
            return True
        if options.policy.detect_tables_by_content:
            return None
        return file.is_explicit and all(
            _has_content_type(path, ContentType.TABLE) for path in self._paths
        )

    def _load_memory_source(self, source: InMemorySource) -> SourceContent:
        options = self._options
        self._report_unused_options(str(source), source)
        if not options.for_classifier and (text := source.join_lines()):
            if len(source.columns["text"]) > 1:
                self._report.add_message("The strings are treated as the lines of one text.")
            if not options.raw:
                text = repair_mojibake(text, self._report)
                text = clean_prose(text, self._report)
            return self._load_text(text) if text.strip() else SourceContent([])

        table = source.build_table()
        if source.is_data_frame:
            content = self._load_table(table, str(source))
        else:
            content = self._load_rows(list(table.rows), self._select_list_columns(table))
        if content.columns and content.columns.label_index is not None:
            label_values = source.collect_label_values(content.columns.label_index)
            return replace(content, label_values=label_values)
        return content

    def _select_list_columns(self, table: Table) -> ColumnSelection:
        """Select the columns of a table that was built from `texts` and optional `labels`."""
        options = self._options
        if options.text_column or options.label_column:
            raise TextgenError(
                Message("`text_column` and `label_column` apply to a table, not to `texts`.")
            )
        has_labels = table.column_count > 1
        if options.for_classifier and not has_labels:
            raise TextgenError(
                Message("A classifier needs a label for each text. Pass `labels=[...]` too.")
            )
        label_index = 1 if has_labels and not options.no_labels else None
        return ColumnSelection(table, text_indices=[0], label_index=label_index)

    def _load_text(self, text: str, label: str | None = None) -> SourceContent:
        texts = [text] if self._options.raw else split_documents(text, self._report)
        labels = [label] * len(texts) if label else None
        return SourceContent(texts, labels, has_separate_documents=texts != [text])

    def _load_table(
        self, table: Table, source_name: str, file_label: str | None = None
    ) -> SourceContent:
        all_rows = list(table.rows)
        rows = [row for row in all_rows if type(row) is not HeaderRow]
        title_count = sum(not is_blank_row(row) for row in table.title_rows)
        self._report.add_count("Dropped", "title row{s}", title_count)
        self._report.add_count("Dropped", "extra header row{s}", len(all_rows) - len(rows))
        options = self._options
        if file_label and not options.label_column:
            options = replace(options, no_labels=True)
        try:
            columns = select_columns(table, rows, source_name, options)
        except NoLabelColumnError:
            if len(self._files) <= 1:
                raise
            options = replace(options, no_labels=True)
            columns = select_columns(table, rows, source_name, options)
            file_label = get_file_label(Path(source_name))
            self._report.add_message("Each file is a class.")
        self._report.add_message(columns.format_summary())
        return self._load_rows(rows, columns, file_label)

    def _load_rows(
        self, rows: list[Row], columns: ColumnSelection, file_label: str | None = None
    ) -> SourceContent:
        options = self._options
        texts = list(map(columns.extract_text, rows))
        labels = None
        if columns.label_index is not None:
            labels = [columns.extract_value(row[columns.label_index]) for row in rows]
        elif file_label:
            labels = [file_label] * len(rows)

        notice_indices = set()
        if not options.raw:
            # Escapes in JSON, and cells in a workbook, hide mojibake from the file's decoder.
            texts = [
                text if text.isascii() else repair_mojibake(text, self._report) for text in texts
            ]
            labels = labels and self._repair_labels(labels)
            notice_indices = find_notices(texts, rows)
            self._report.add_count("Dropped", NOTICE_NOUN, len(notice_indices))
            if not options.for_classifier:
                texts = clean_fields(texts, self._report)

        row_indices = [
            index for index, text in enumerate(texts) if text and index not in notice_indices
        ]
        blank_count = len(rows) - len(row_indices) - len(notice_indices)
        self._report.add_count("Dropped", "row{s} with no text", blank_count)
        if labels and (options.for_classifier or options.policy.drop_unlabelled_rows):
            labelled_indices = [index for index in row_indices if labels[index]]
            unlabelled_count = len(row_indices) - len(labelled_indices)
            self._report.add_count("Dropped", "row{s} with no label", unlabelled_count)
            row_indices = labelled_indices
        texts = [texts[index] for index in row_indices]
        if labels:
            labels = [labels[index] for index in row_indices]
        row_numbers = [index + 1 for index in row_indices] if options.for_classifier else None
        return SourceContent(
            texts, labels, columns, has_separate_documents=True, row_numbers=row_numbers
        )

    def _repair_labels(self, labels: list[str]) -> list[str]:
        repaired_by_label = {
            label: repair_mojibake(label, self._report, "label{s}")
            for label in dict.fromkeys(labels)
        }
        return [repaired_by_label[label] for label in labels]


def _has_content_type(path: Path, content_type: ContentType) -> bool:
    return get_content_type(get_format_suffix(path)) is content_type
