"""Statistics of a column's name and values, from which its role is inferred.

Each is a function of the multiset of values, so it does not depend on the order of the rows.
"""

import heapq
import math
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import repeat

from textgen.data.labels import count_distinct_labels, is_categorical, is_number
from textgen.data.tables.table import ERROR_VALUES
from textgen.text.patterns import UNSPACED_CHARACTER_PATTERN

# A URL, an identifier, a path or a tag.
_NON_WORD = re.compile(r"(?<![^\s>])\S*(?:://|\d[^\W\d_]|[^\W\d_]\d|[/\\_=@])\S*|<[^<>]*>")
_UNSPACED_CHARACTER = re.compile(UNSPACED_CHARACTER_PATTERN)
_DATE_OR_TIME = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d:\d\d|(?<!\d)(?:19|20)\d\d(?!\d)")
_CODE = re.compile(r"[^\s\d@]*[\d@]\S*")
_LONG_INTEGER_PATTERN = r"\d{6,}"
_JSON_PREFIXES = ('[{"', '{"', "[{'", "{'")

_SAMPLE_VALUE_COUNT = 500
_SCORED_PREFIX_LENGTH = 300
_MAX_COUNTED_WORDS = 10  # per cell, so that a few long cells cannot dominate the mean
_MIN_MEAN_PROSE_WORDS = 3.5
_UNSPACED_CHARACTERS_PER_WORD = 2
_MAX_TIMESTAMP_LENGTH = 60
_MIN_TIMESTAMP_FRACTION = 0.9
_TIMESTAMP_WEIGHT = 0.001  # nonzero, in case the table has no other text
# Repeated sentences keep this fraction of their weight for each distinct one, up to the maximum.
# Otherwise any column of unique names would outweigh them in a table with enough rows.
_REPEAT_WEIGHT_PER_VALUE = 0.01
_MAX_REPEAT_WEIGHT = 0.1


class ColumnProfile:
    """One column of a table.

    Args:
        index: The column's index in the table.
        name: The column's normalized name.
        cells: The column's cells. They are consumed when a statistic is first needed.
        row_count: The number of non-blank rows in the table.
    """

    def __init__(self, index: int, name: str, cells: Iterable[str], row_count: int) -> None:
        self.index = index
        self.name = name
        self._cells = cells
        self._row_count = row_count

    @cached_property
    def value_counts(self) -> Counter[str]:
        """The number of occurrences of each non-blank value."""
        counts = Counter(self._cells)
        for missing_value in ["", *ERROR_VALUES, *filter(str.isspace, counts)]:
            del counts[missing_value]
        return counts

    @cached_property
    def sample_values(self) -> list[str]:
        """A sample of the distinct values, which are selected by their hashes."""
        return _sample_by_hash(self.value_counts.keys())

    @property
    def name_words(self) -> list[str]:
        """The words of the name: "user.full_text" has three."""
        return re.split(r"[_.]", self.name)

    @property
    def name_suffix(self) -> str:
        """The last word of the name: "text" for "full_text"."""
        return self.name_words[-1]

    @cached_property
    def distinct_count(self) -> int:
        """The number of distinct values, compared as labels."""
        return count_distinct_labels(self.value_counts)

    @cached_property
    def text_score(self) -> float:
        """An estimate of the amount of prose, ignoring duplicates, URLs, ids, dates and JSON."""
        if not self.sample_values:
            return 0.0
        mean_score = math.fsum(map(_score_cell, self.sample_values)) / len(self.sample_values)
        if self._has_timestamps:
            mean_score *= _TIMESTAMP_WEIGHT
        value_count: float = len(self.value_counts)
        if self.has_sentences:
            repeat_weight = min(_REPEAT_WEIGHT_PER_VALUE * (value_count - 1), _MAX_REPEAT_WEIGHT)
            value_count = max(value_count, repeat_weight * self.value_counts.total())
        return mean_score * value_count

    @cached_property
    def has_sentences(self) -> bool:
        """Whether the values have several words each, and are not timestamps."""
        word_count = sum(map(_count_words, self.sample_values))
        has_long_values = word_count >= _MIN_MEAN_PROSE_WORDS * len(self.sample_values)
        return has_long_values and not self._has_timestamps

    def is_prose(self) -> bool:
        """Return whether the values have several words each and rarely repeat."""
        return self.has_sentences and not self.is_categorical()

    def is_categorical(self) -> bool:
        """Return whether the values are short and recur."""
        return is_categorical(self.value_counts)

    def is_numeric_or_boolean(self) -> bool:
        """Return whether every value is a number, "true" or "false"."""
        return all(
            is_number(value) or value.strip().lower() in ("true", "false")
            for value in self.value_counts
        )

    def is_label_candidate(self, min_filled_fraction: float) -> bool:
        """Return whether the column is categorical and at least `min_filled_fraction` non-blank."""
        is_filled = self.value_counts.total() >= min_filled_fraction * self._row_count
        return is_filled and self.is_categorical() and not self._is_identifier()

    @cached_property
    def _has_timestamps(self) -> bool:
        timestamp_count = sum(map(is_timestamp, self.sample_values))
        return timestamp_count >= _MIN_TIMESTAMP_FRACTION * len(self.sample_values)

    def _is_identifier(self) -> bool:
        name_words = set(self.name_words)
        if name_words & {"id", "uid", "uuid"}:
            return not name_words & {"label", "class", "category"}
        return all(
            is_timestamp(value) or re.fullmatch(_LONG_INTEGER_PATTERN, value)
            for value in self.value_counts
        )


def is_timestamp(cell: str) -> bool:
    """Return whether `cell` is a date or a time, in any language: numbers with few words."""
    if len(cell) > _MAX_TIMESTAMP_LENGTH or not _DATE_OR_TIME.search(cell):
        return False
    number_count = len(re.findall(r"\d+", cell))
    word_count = len(re.findall(r"[^\W\d_]{3,}", cell))
    return number_count > 1 and word_count <= number_count


def is_code(cell: str) -> bool:
    """Return whether `cell` is one token with a digit or an at sign, such as an id."""
    return bool(_CODE.fullmatch(cell))


def _sample_by_hash(values: Collection[str]) -> list[str]:
    if len(values) <= _SAMPLE_VALUE_COUNT:
        return list(values)
    # CRC-32, because `hash` differs between processes.
    hashes = map(zlib.crc32, map(str.encode, values, repeat("utf-8"), repeat("replace")))
    hashed_values = list(zip(hashes, values, strict=True))
    return [value for _, value in heapq.nsmallest(_SAMPLE_VALUE_COUNT, hashed_values)]


def _count_words(cell: str) -> int:
    prefix = cell.lstrip()[:_SCORED_PREFIX_LENGTH]
    word_count = len(prefix.split(maxsplit=_MAX_COUNTED_WORDS))
    if not prefix.isascii():
        word_count += len(_UNSPACED_CHARACTER.findall(prefix)) // _UNSPACED_CHARACTERS_PER_WORD
    return min(word_count, _MAX_COUNTED_WORDS)


def _score_cell(cell: str) -> float:
    cell = cell.strip()
    prefix = cell[:_SCORED_PREFIX_LENGTH]
    if prefix.startswith(_JSON_PREFIXES):
        return 0.0
    words = prefix if _UNSPACED_CHARACTER.search(prefix) else _NON_WORD.sub("", prefix)
    letter_count = sum(map(str.isalpha, words)) * len(cell) / len(prefix)  # extrapolated
    # Non-ASCII text that consists only of words has twice the weight of other text.
    has_full_weight = words == prefix and not prefix.isascii()
    return letter_count if has_full_weight else letter_count / 2
