"""Recognizing a table whose rows are the consecutive messages of a conversation."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from textgen.data.options import ColumnNames
from textgen.data.tables.table import normalize_column_name

# The roles of OpenAI's and ShareGPT's message files.
USER_ROLES = frozenset({"user", "human"})
ASSISTANT_ROLES = frozenset({"assistant", "gpt", "chatgpt", "bot", "model"})
SYSTEM_ROLES = frozenset({"system", "developer"})
TOOL_ROLES = frozenset({"tool", "function", "function_call", "observation"})

_SPEAKER_COLUMN_NAMES = frozenset({"speaker", "from", "sender", "role", "character"})
_AUTHOR_COLUMN_NAMES = frozenset({"author", "user", "username", "name"})
_MIN_SPEAKER_CHANGE_FRACTION = 0.1  # of rows; a table that is sorted by speaker has fewer


def is_speaker_column(name: str | None) -> bool:
    """Return whether `name`, which may be a dotted path, is that of a column of speakers."""
    return _get_key(name) in _SPEAKER_COLUMN_NAMES


def has_chat_roles(values: Collection[str]) -> bool:
    """Return whether `values` include the roles of both a user and an assistant."""
    roles = {value.casefold() for value in values}
    return bool(roles & USER_ROLES and roles & ASSISTANT_ROLES)


def is_conversation(columns: ColumnNames, labels: Sequence[str]) -> bool:
    """Return whether `labels`, from a table's selected `columns`, are speakers who take turns."""
    has_authored_messages = (
        _get_key(columns.text) == "message" and _get_key(columns.label) in _AUTHOR_COLUMN_NAMES
    )
    if not (is_speaker_column(columns.label) or has_authored_messages):
        return False
    change_count = sum(first != second for first, second in pairwise(labels))
    return change_count > _MIN_SPEAKER_CHANGE_FRACTION * len(labels)


def _get_key(column_name: str | None) -> str:
    return normalize_column_name(column_name or "").rpartition(".")[2]
