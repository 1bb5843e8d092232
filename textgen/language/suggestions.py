"""The public import path of `textgen.models.suggestions`."""

from textgen.models.suggestions import Suggestion, suggest

__all__ = ["Suggestion", "suggest"]
