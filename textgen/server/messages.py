"""Spelling the library's parameter names for API clients and for the page."""

import os
from collections.abc import Mapping
from pathlib import Path

from textgen.messages import ParameterFormatter, remove_unavailable_advice, render_message

# Any other request field has the same name as its parameter.
_OPENAI_FIELD_NAMES = {"length": "max_tokens", "random_seed": "seed"}

# The labels of the form fields in page/index.html, by field name. A test compares the two.
PAGE_LABELS = {
    "text_column": "Text column",
    "label_column": "Label column",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "sheet": "Sheet",
    "time": "Seconds to train",
    "lines": "Each line is an item of its own",
    "no_labels": "Learn one style, whatever the labels",
    "base": "Borrow English from a pretrained model",
    "model": "Model",
    "label": "Style",
    "about": "Subject",
    "temperature": "Temperature",
    "form": "Form",
    "rhyme": "Rhyme",
    "include": "Words to include",
    "ban": "Words to ban",
    "labels": "Labels",
}

# The labels of the page's buttons that set a parameter.
PAGE_BUTTON_LABELS = {"resume": "Resume", "suffix": "Rewrite"}
_LABEL_BY_PARAMETER = PAGE_LABELS | PAGE_BUTTON_LABELS
# Naming a checkbox or a button implies these values.
_IMPLIED_VALUES = (None, "True", "small")

_JSON_LITERALS = {"True": "true", "False": "false", "None": "null"}


def get_field_name(parameter: str) -> str:
    """Return the name of the request field for the library's `parameter`."""
    return _OPENAI_FIELD_NAMES.get(parameter, parameter)


def format_api_field(parameter: str, value: str | None) -> str:
    """Spell `parameter`, with its `value` if there is one, as a request field."""
    field_name = get_field_name(parameter)
    if value is None:
        return field_name
    return f"{field_name}={_JSON_LITERALS.get(value, value)}"


def format_page_label(parameter: str, value: str | None) -> str:
    """Like `format_api_field`, but use the label of the page's control, or else plain words."""
    if parameter not in _LABEL_BY_PARAMETER:
        return parameter.replace("_", " ")
    label = f"“{_LABEL_BY_PARAMETER[parameter]}”"
    return label if value in _IMPLIED_VALUES else f"{label} = {value}"


def select_formatter(headers: Mapping[str, str]) -> ParameterFormatter:
    """Return the formatter for the client that sent `headers`. The page identifies itself."""
    return format_page_label if headers.get("textgen-client") == "page" else format_api_field


def render_for_client(message: str, format_parameter: ParameterFormatter) -> str:
    """Like `render_message`, but the page gets no advice about a parameter that it cannot set."""
    if format_parameter is format_page_label:
        message = remove_unavailable_advice(message, _LABEL_BY_PARAMETER)
    return render_message(message, format_parameter)


def render_upload_message(message: str, upload_directory: Path) -> str:
    """Render `message` for the page, with the paths in it relative to `upload_directory`."""
    text = render_for_client(message, format_page_label)
    text = text.replace(f"{upload_directory}{os.sep}", "")
    return text.replace(str(upload_directory), "the upload")
