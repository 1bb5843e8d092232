"""Normalizing, validating and encoding labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from textgen.errors import TextgenError

Label = str | int | float | bool  # a label from a file is a string; one from Python keeps its type

MAX_LABELS = 1000
_MAX_MEAN_LABEL_LENGTH = 40
_MAX_SPELLINGS_PER_LABEL = 4
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_LIST_SEPARATOR_PATTERN = r"[,;|\n]"
# These also occur inside single labels, such as "Sci/Tech", "very good" and "comp.sys.mac".
_AMBIGUOUS_SEPARATOR_PATTERNS = (r"[/+&:]", r"\s+", r"[-_.]")
_BRACKET_OR_QUOTE_PATTERN = r"[][(){}'\"]"


def is_number(cell: str) -> bool:
    """Return whether `cell` is an integer or a decimal number, with a point or a comma."""
    return bool(_NUMBER.fullmatch(cell.strip()))


def normalize_label(label: str) -> str:
    """Return a comparison key for `label`: "Pos" and "pos." share one, as do "1" and "1.0"."""
    key = unicodedata.normalize("NFKC", label).casefold()
    key = " ".join(key.split())
    if is_number(key):
        return re.sub(r"^\+|[.,]0{1,2}$|\.0+$", "", key)  # a plus sign, or a zero fraction
    return re.sub(r"(?<=[^\W_])\.$", "", key)  # a final period


def is_categorical(value_counts: Counter[str]) -> bool:
    """Return whether the values are few and short, and each occurs at least twice on average."""
    if len(value_counts) > _MAX_SPELLINGS_PER_LABEL * MAX_LABELS:
        return False
    cell_count = value_counts.total()
    character_count = sum(len(value) * count for value, count in value_counts.items())
    if character_count > _MAX_MEAN_LABEL_LENGTH * cell_count:
        return False
    return count_distinct_labels(value_counts) <= min(cell_count / 2, MAX_LABELS)


def count_distinct_labels(labels: Collection[str]) -> int:
    """Return the number of distinct `labels` after normalization."""
    return len(set(map(normalize_label, set(labels))))


def merge_label_variants(labels: Sequence[str]) -> list[str]:
    """Replace each of `labels` with the most frequent label that normalizes to the same key."""
    counts = Counter(labels)
    canonical_by_key: dict[str, str] = {}
    for label, _ in counts.most_common():
        canonical_by_key.setdefault(normalize_label(label), label.strip())
    canonical_by_label = {label: canonical_by_key[normalize_label(label)] for label in counts}
    return [canonical_by_label[label] for label in labels]


def find_multilabel_cell(cells: Collection[str]) -> str | None:
    """Return an example of a cell that lists several labels, or None if `cells` are single labels.

    The parts of a multi-label cell must recur in other combinations. The parts of a compound name
    such as "comp.sys.mac" recur too, but they keep their positions and rarely occur alone.
    """
    distinct_cells = sorted(set(cells))
    for separator_pattern in (_LIST_SEPARATOR_PATTERN, *_AMBIGUOUS_SEPARATOR_PATTERNS):
        is_ambiguous = separator_pattern != _LIST_SEPARATOR_PATTERN
        parts_by_cell = _split_cells(distinct_cells, separator_pattern)
        combinations = set(map(frozenset, parts_by_cell.values()))
        part_counts = Counter(part for combination in combinations for part in combination)
        tags = {part for part, count in part_counts.items() if count > 1}
        if is_ambiguous:  # a tag must occur in both the first and the last position
            tags &= {parts[0] for parts in parts_by_cell.values()}
            tags &= {parts[-1] for parts in parts_by_cell.values()}

        compound_count = sum(len(parts) > 1 for parts in parts_by_cell.values())
        multilabel_cells = [
            cell for cell, parts in parts_by_cell.items() if len(tags.intersection(parts)) > 1
        ]
        min_examples = 2 if is_ambiguous else 1
        if len(multilabel_cells) >= max(compound_count / 3, min_examples):
            return multilabel_cells[0]
    return None


def _split_cells(cells: list[str], separator_pattern: str) -> dict[str, list[str]]:
    """Return the non-empty parts of each cell that has any, ignoring brackets and quotes."""
    parts_by_cell = {}
    for cell in cells:
        unquoted = re.sub(_BRACKET_OR_QUOTE_PATTERN, "", cell)
        stripped_parts = map(str.strip, re.split(separator_pattern, unquoted))
        if parts := list(filter(None, stripped_parts)):
            parts_by_cell[cell] = parts
    return parts_by_cell


def encode_labels(labels: Sequence[str] | None, model_labels: Sequence[str]) -> list[int] | None:
    """Return the index of each of `labels` in `model_labels`, or None if the model has none."""
    if not model_labels:
        return None
    id_by_key = {normalize_label(label): index for index, label in enumerate(model_labels)}
    key_by_label = {label: normalize_label(label) for label in set(labels or ())}
    if not labels or any(key not in id_by_key for key in key_by_label.values()):
        raise TextgenError(
            "The model is conditioned on labels, so each text needs one of: "
            f"{', '.join(model_labels)}."
        )
    return [id_by_key[key_by_label[label]] for label in labels]
