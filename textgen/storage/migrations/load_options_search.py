"""Recovering the encoding and the columns that a format 1 run was trained with.

Release 0.1.0 inferred them with other heuristics, and saved only a checksum of the loaded data.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, product

from textgen.data.in_memory import Source
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions
from textgen.data.tables.table import TEXT_COLUMN_NAMES, TITLE_COLUMN_NAMES, normalize_column_name
from textgen.errors import TextgenError

_FALLBACK_ENCODING = "cp1252"  # what release 0.1.0 used for a file that was not UTF-8
_MAX_PAIRED_COLUMNS = 4  # only the first columns are tried in pairs, to bound the search


def search_load_options(
    sources: Sequence[Source],
    load_options: LoadOptions,
    matches_checksum: Callable[[LoadOptions], bool],
) -> LoadOptions | None:
    """Return the first variant of `load_options` that gives the run's data, or None.

    Args:
        sources: The training data.
        load_options: The options to try first, and to vary the encoding and the columns of.
        matches_checksum: Whether loading with the options passed gives the saved checksum.
    """
    for candidate in _iter_candidates(sources, load_options):
        with suppress(TextgenError):  # the candidate may be invalid for this data
            if matches_checksum(candidate):
                return candidate
    return None


def _iter_candidates(sources: Sequence[Source], options: LoadOptions) -> Iterator[LoadOptions]:
    yield options
    encodings = [options.encoding] if options.encoding else [None, _FALLBACK_ENCODING]
    for encoding in encodings:
        options = replace(options, encoding=encoding)
        yield options

        unlabelled_options = replace(options, for_classifier=False, no_labels=True)
        column_names = load_documents(sources, unlabelled_options).column_names
        label_columns = column_names if options.for_classifier else [None, *column_names]
        for text_column, label_column in product(_list_text_columns(column_names), label_columns):
            yield replace(
                options,
                text_column=text_column,
                label_column=label_column,
                no_labels=not label_column,
            )


def _list_text_columns(column_names: list[str]) -> list[str]:
    """Return the values of `text_column` to try, the most probable first. "+" joins columns."""
    text_like_names = [
        name
        for name in column_names
        if normalize_column_name(name).split("_")[-1] in TEXT_COLUMN_NAMES | TITLE_COLUMN_NAMES
    ]
    pairs = ["+".join(pair) for pair in combinations(column_names[:_MAX_PAIRED_COLUMNS], 2)]
    candidates = ["+".join(text_like_names), *column_names, *pairs]
    return list(dict.fromkeys(filter(None, candidates)))
