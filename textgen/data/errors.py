"""Loading errors that callers handle separately from other `TextgenError`s."""

from textgen.errors import TextgenError


class NoTextError(TextgenError):
    """An input has no usable text. Such a file is skipped if it was found in a directory."""


class UnreadableFileError(TextgenError):
    """A document is corrupt or encrypted. Such a file is skipped if it was found in a directory."""


class NoLabelColumnError(TextgenError):
    """No column of a table is a candidate for the label column."""
