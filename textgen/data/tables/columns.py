"""Selecting a table's text and label columns, by name or by inference from their values."""

from dataclasses import dataclass, field
from operator import itemgetter

from textgen.data.conversations import has_chat_roles, is_speaker_column
from textgen.data.errors import NoLabelColumnError, NoTextError
from textgen.data.labels import find_multilabel_cell
from textgen.data.options import ColumnNames, LoadOptions
from textgen.data.report import format_list
from textgen.data.tables.profile import ColumnProfile
from textgen.data.tables.table import (
    ERROR_VALUES,
    LABEL_COLUMN_NAMES,
    TEXT_COLUMN_NAMES,
    TITLE_COLUMN_NAMES,
    UNAMBIGUOUS_LABEL_COLUMN_NAMES,
    Row,
    Table,
    compact_column_name,
    is_blank_row,
    normalize_column_name,
)
from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message
from textgen.text.encoding import normalize_text

# Multipliers of a column's text score. A name decides only between columns with similar scores.
_EXACT_TEXT_NAME_MULTIPLIER = 5
_TEXT_NAME_MULTIPLIER = 2.5
_SHORT_VALUE_MULTIPLIER = 0.25  # for values of a few words, such as names
# Thresholds for another prose column, as fractions of the best text score.
_MIN_SECONDARY_SCORE_RATIO = 0.1
_MIN_AMBIGUOUS_SCORE_RATIO = 0.6

_MIN_CLASSIFIER_LABEL_FILL = 0.5
_MIN_GENERATOR_LABEL_FILL = 0.9
_MAX_INFERRED_GENERATOR_LABELS = 50
_MIN_ROWS_PER_GENERATOR_LABEL = 4
_SMALL_TABLE_ROWS = 10  # below this, labels are not required to repeat
_AUTHOR_COLUMN_NAMES = {"author", "artist", "speaker", "from", "sender", "role"}
_REPLY_NAME_WORDS = {"reply", "response"}


@dataclass(frozen=True)
class ColumnSelection:
    """The columns of a table that are used.

    Attributes:
        table: The table.
        text_indices: The text columns, whose cells are joined with a space.
        label_index: The label column, if any.
        unused_text_indices: Other columns that contain text.
    """

    table: Table
    text_indices: list[int]
    label_index: int | None
    unused_text_indices: list[int] = field(default_factory=list)

    @property
    def names(self) -> ColumnNames:
        """The values of `text_column` and `label_column` that select these columns."""
        column_names = self.table.column_names
        return ColumnNames(
            text="+".join(column_names[index] for index in self.text_indices),
            label=None if self.label_index is None else column_names[self.label_index],
        )

    def extract_value(self, cell: str) -> str:
        """Return `cell` as a text or a label."""
        value = cell.strip() if self.table.is_normalized else normalize_text(cell.strip())
        return "" if value in ERROR_VALUES else value

    def extract_text(self, row: Row) -> str:
        """Return the text of `row`."""
        if len(self.text_indices) == 1:
            return self.extract_value(row[self.text_indices[0]])
        return " ".join([self.extract_value(row[index]) for index in self.text_indices]).strip()

    def format_summary(self) -> str:
        """Return a message that names the selected columns."""
        column_term = self.table.column_term
        summary = f"Text from {column_term} {self.names.text}"
        if self.names.label:
            summary += f", labels from {column_term} {self.names.label}"
        if not self.unused_text_indices:
            return f"{summary}."
        unused_names = [self.table.column_names[index] for index in self.unused_text_indices]
        return Message(
            "{summary}. There is more text in {unused_names}: set `text_column` to use it, and "
            "join several names with +.",
            summary=summary,
            unused_names=format_list(unused_names),
        )


def resolve_column_names(table: Table, options: LoadOptions) -> ColumnNames:
    """Return the columns that `options` name, or else those default columns that `table` has."""
    default_text, default_label = options.default_columns
    return ColumnNames(
        text=options.text_column or filter_existing_names(table, default_text),
        label=options.label_column or filter_existing_names(table, default_label),
    )


def filter_existing_names(table: Table, selector: str | None) -> str | None:
    """Remove the names that `table` lacks from `selector`. A number matches an unnamed column."""
    if not selector:
        return None
    existing_names = set(map(compact_column_name, table.column_names))
    if compact_column_name(selector) in existing_names:
        return selector
    names = selector.split("+")
    present_names = [name for name in names if compact_column_name(name) in existing_names]
    # A title may be missing, but it does not stand for the text, and neither do some positions.
    missing_names = {normalize_column_name(name) for name in names if name not in present_names}
    return "+".join(present_names) if missing_names <= TITLE_COLUMN_NAMES else None


def select_columns(
    table: Table, rows: list[Row], source_name: str, options: LoadOptions
) -> ColumnSelection:
    """Select the columns that `options` name, or else its default columns, or else infer them.

    Args:
        table: The table. Its rows are not consumed.
        rows: The data rows to infer from. Their order does not matter.
        source_name: The table's name, for error messages.
        options: The requested columns, and whether a label is required, optional or ignored.
    """
    selector = _ColumnSelector(table, rows, source_name)
    text_name, label_name = resolve_column_names(table, options)

    label_index = None
    if label_name and not options.no_labels:
        label_index = selector.find_columns("label_column", label_name)[0]

    unused_indices: list[int] = []
    if text_name := text_name or table.text_column_name:
        text_indices = selector.find_columns("text_column", text_name)
    else:
        text_indices, unused_indices = selector.infer_text_columns(
            label_index, options.for_classifier
        )

    if label_index is None and not options.no_labels:
        if options.for_classifier:
            label_index = selector.infer_classifier_label_column(text_indices)
        else:
            label_index = selector.infer_generator_label_column(text_indices)
    unused_indices = [index for index in unused_indices if index != label_index]
    return ColumnSelection(table, text_indices, label_index, unused_indices)


class _ColumnSelector:
    """Looks up and infers column indices in one table."""

    def __init__(self, table: Table, rows: list[Row], source_name: str) -> None:
        if all(map(is_blank_row, rows)):
            raise NoTextError(f"{source_name} has a header and no rows.")
        self._table = table
        self._source_name = source_name
        self._row_count = sum(map(any, rows))
        self._names = [normalize_column_name(name) for name in table.column_names]
        self._columns = [
            ColumnProfile(index, name, map(itemgetter(index), rows), self._row_count)
            for index, name in enumerate(self._names)
        ]

    def _list_non_empty_columns(self, *excluded_indices: int | None) -> list[ColumnProfile]:
        return [
            column
            for column in self._columns
            if column.index not in excluded_indices and column.value_counts
        ]

    def find_columns(self, parameter: str, selector: str) -> list[int]:
        """Return the indices that `selector`, the value of `parameter`, refers to."""
        name = normalize_column_name(selector)
        if selector in self._table.column_names:  # two names may differ only in case
            return [self._table.column_names.index(selector)]
        if name in self._names:
            return [self._names.index(name)]
        compact_name = compact_column_name(selector)
        compact_names = list(map(compact_column_name, self._names))
        if compact_name in compact_names:
            return [compact_names.index(compact_name)]
        for index, column_name in enumerate(compact_names):
            if column_name.endswith(f".{compact_name}"):  # a nested JSON field
                return [index]
        numbers = [str(number) for number in range(1, len(self._names) + 1)]
        if selector in numbers:
            return [numbers.index(selector)]
        if "+" in selector and parameter == "text_column":
            parts = selector.split("+")
            return [index for part in parts for index in self.find_columns(parameter, part)]
        if self._table.column_term == "field":
            for index, column_name in enumerate(compact_names):
                if compact_name.endswith(f".{column_name}"):  # a path from the JSON's root
                    return [index]
        message = Message(
            "`{parameter}`: {source_name} has no column {selector!r}. Its columns are: {names}.",
            parameter=parameter,
            source_name=self._source_name,
            selector=selector,
            names=", ".join(self._table.column_names),
        )
        raise ParameterError(message, parameter, selector)

    def infer_text_columns(
        self, label_index: int | None, for_classifier: bool
    ) -> tuple[list[int], list[int]]:
        """Return the text columns, and the other columns that contain text."""
        columns = self._list_non_empty_columns(label_index)
        columns = [column for column in columns if column.name not in LABEL_COLUMN_NAMES] or columns
        scores = {column: _score_text_column(column) for column in _exclude_replies(columns)}
        if not any(scores.values()):
            raise NoTextError(f"{self._source_name} has no {self._table.column_term} with text.")
        best_column = max(scores, key=scores.__getitem__)
        text_columns = [best_column]
        if for_classifier and best_column.name != "text":
            text_columns += self._list_joined_columns(best_column, scores)
        unused_columns = [
            column for column in columns if column not in text_columns and _has_text(column)
        ]
        return _get_sorted_indices(text_columns), _get_sorted_indices(unused_columns)

    def _list_joined_columns(
        self, best_column: ColumnProfile, scores: dict[ColumnProfile, float]
    ) -> list[ColumnProfile]:
        """Return the columns that a classifier's text includes in addition to `best_column`."""
        best_score = scores[best_column]
        secondary_columns = [
            column
            for column, score in scores.items()
            if column is not best_column
            and score > _MIN_SECONDARY_SCORE_RATIO * best_score
            and column.is_prose()
        ]
        if not self._table.header:
            return secondary_columns

        # A title improves a classifier, whereas a generator would learn to generate titles.
        title_columns = [
            column
            for column in scores
            if column.name_suffix in TITLE_COLUMN_NAMES and scores[column]
        ]
        competing_columns = [
            column
            for column in secondary_columns
            if scores[column] > _MIN_AMBIGUOUS_SCORE_RATIO * best_score
            and column not in title_columns
        ]
        if competing_columns and best_column not in title_columns:
            candidate_indices = _get_sorted_indices([best_column, *competing_columns])
            raise TextgenError(self._format_ambiguity("text", candidate_indices))
        return title_columns + competing_columns

    def infer_classifier_label_column(self, text_indices: list[int]) -> int:
        """Return the label column. Raise an error unless there is exactly one candidate."""
        columns = self._list_non_empty_columns(*text_indices)
        if not columns:
            raise NoLabelColumnError(
                f"{self._source_name} has only one column, but each text needs a label. Separate "
                "the two with a comma or a tab, and quote any text that contains the delimiter."
            )
        candidates = self._list_classifier_label_candidates(columns)
        if not candidates:
            all_indices = list(range(len(self._names)))
            raise NoLabelColumnError(self._format_ambiguity("label", all_indices))
        if len(candidates) > 1:
            raise TextgenError(self._format_ambiguity("label", _get_sorted_indices(candidates)))

        label_column = candidates[0]
        if example := find_multilabel_cell(label_column.value_counts):
            message = Message(
                "{source_name} has several labels in a cell, such as {example!r}, but a classifier "
                "predicts one label per text. Keep one label in each cell or, to make each "
                "combination a class, set `label_column={name}`.",
                source_name=self._source_name,
                example=example,
                name=self._table.column_names[label_column.index],
            )
            raise TextgenError(message)
        return label_column.index

    def _list_classifier_label_candidates(
        self, columns: list[ColumnProfile]
    ) -> list[ColumnProfile]:
        if named_columns := _filter_by_label_name(columns):
            return named_columns
        categorical_columns = [
            column for column in columns if column.is_label_candidate(_MIN_CLASSIFIER_LABEL_FILL)
        ]
        if categorical_columns:
            varying_columns = [
                column for column in categorical_columns if column.distinct_count > 1
            ]
            return varying_columns or categorical_columns
        max_distinct_count = max(_SMALL_TABLE_ROWS, self._row_count)
        if len(columns) == 1 and columns[0].distinct_count < max_distinct_count:
            return columns
        return []

    def infer_generator_label_column(self, text_indices: list[int]) -> int | None:
        """Return the label column if it is unambiguous. A generator does not require one."""
        columns = self._list_non_empty_columns(*text_indices)
        for column in columns:
            if _is_speaker_column(column):
                return column.index
        # Among several named columns, numbers are more likely to be years or counts than labels.
        excludes_numbers = bool(self._table.header) and len(columns) > 1
        max_label_count = min(
            _MAX_INFERRED_GENERATOR_LABELS, self._row_count / _MIN_ROWS_PER_GENERATOR_LABEL
        )
        candidates = _filter_by_label_name(columns) or [
            column
            for column in columns
            if column.is_label_candidate(_MIN_GENERATOR_LABEL_FILL)
            and 1 < column.distinct_count <= max_label_count
            and not (excludes_numbers and column.is_numeric_or_boolean())
        ]
        candidates = [
            column
            for column in candidates
            if (self._row_count < _SMALL_TABLE_ROWS or column.is_categorical())
            and not find_multilabel_cell(column.value_counts)
        ]
        author_columns = [
            column for column in candidates if column.name_suffix in _AUTHOR_COLUMN_NAMES
        ]
        candidates = author_columns or candidates
        return candidates[0].index if len(candidates) == 1 else None

    def _format_ambiguity(self, role: str, candidate_indices: list[int]) -> Message:
        column_names = self._table.column_names
        return Message(
            "Cannot infer the {role} column of {source_name}. Set `{role}_column` to a name or a "
            "number. The candidates are: {names}.",
            role=role,
            source_name=self._source_name,
            names=", ".join(column_names[index] for index in candidate_indices),
        )


def _score_text_column(column: ColumnProfile) -> float:
    score = column.text_score
    if column.name == "text":
        return _EXACT_TEXT_NAME_MULTIPLIER * score + 1  # nonzero even if all values are numbers
    if column.name_suffix in TEXT_COLUMN_NAMES:
        return _TEXT_NAME_MULTIPLIER * score
    return score if column.has_sentences else _SHORT_VALUE_MULTIPLIER * score


def _is_speaker_column(column: ColumnProfile) -> bool:
    """Return whether `column` labels a conversation's turns, however many other labels compete."""
    if column.name == "speaker":
        return column.distinct_count > 1 and column.is_label_candidate(_MIN_GENERATOR_LABEL_FILL)
    return is_speaker_column(column.name) and has_chat_roles(column.value_counts)


def _has_text(column: ColumnProfile) -> bool:
    if not column.text_score:
        return False
    return column.name_suffix in TEXT_COLUMN_NAMES or column.has_sentences


def _exclude_replies(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Remove replies, such as an owner's to a review, if another column is named as text."""
    originals = [column for column in columns if _REPLY_NAME_WORDS.isdisjoint(column.name_words)]
    has_named_original = any(
        column.name_suffix in TEXT_COLUMN_NAMES and column.has_sentences for column in originals
    )
    return originals if has_named_original else columns


def _filter_by_label_name(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    unambiguous = [column for column in columns if column.name in UNAMBIGUOUS_LABEL_COLUMN_NAMES]
    return unambiguous or [column for column in columns if column.name_suffix in LABEL_COLUMN_NAMES]


def _get_sorted_indices(columns: list[ColumnProfile]) -> list[int]:
    return sorted({column.index for column in columns})
