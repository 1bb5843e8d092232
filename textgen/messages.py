"""User-facing messages that refer to parameters without fixing how they are spelled.

The same parameter is `top_k` in Python, `--top-k` on the command line and a field in an HTTP
request. The library writes the Python name, and each front end renders its own.
"""

import re
from collections.abc import Callable, Collection
from typing import Any, Self

# Takes a parameter's Python name and the text of its value, or None if the message gives no value.
ParameterFormatter = Callable[[str, str | None], str]

_SENTENCE_BOUNDARY = re.compile(r"(?<=\.) ")
_ALTERNATIVE_BOUNDARY = re.compile(r",? or |, ")


def format_keyword(name: str, value: str | None) -> str:
    """Spell a parameter as a Python keyword argument: `name` or `name=value`."""
    return f"`{name}`" if value is None else f"`{name}={value}`"


class Message(str):
    """A string whose parameter references can be rendered again for another front end.

        Message("{path} exists. Set `overwrite=True` or change `out`.", path=path)

    Args:
        template: A `str.format` template, in which backticks enclose `name` or `name=value`.
            It must be a literal: pass user-supplied text in `fields`, where it is never parsed.
        **fields: Values for the template's fields. A value may be another `Message`.
    """

    template: str
    fields: dict[str, Any]

    def __new__(cls, template: str, /, **fields: Any) -> Self:
        message = super().__new__(cls, _render_template(template, fields, format_keyword))
        message.template = template
        message.fields = fields
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.template,), self.fields


def render_message(message: str, format_parameter: ParameterFormatter) -> str:
    """Spell each parameter in `message` with `format_parameter`. A plain `str` is unchanged."""
    if not isinstance(message, Message):
        return message
    return _render_template(message.template, message.fields, format_parameter)


def remove_unavailable_advice(message: str, available_parameters: Collection[str]) -> str:
    """Remove each alternative of `message` that names a parameter outside `available_parameters`.

    The first sentence is the cause, and is kept. A sentence with no alternative left ends the
    message. Only the template is split, so the user's text is never affected.
    """
    if not isinstance(message, Message):
        return message
    fields = {
        name: remove_unavailable_advice(value, available_parameters)
        for name, value in message.fields.items()
    }

    def is_available(template: str) -> bool:
        return _list_parameters(Message(template, **fields)).issubset(available_parameters)

    cause, *advice = _SENTENCE_BOUNDARY.split(message.template)
    sentences = [cause]
    for sentence in advice:
        if is_available(sentence):
            sentences.append(sentence)
            continue
        alternatives = _ALTERNATIVE_BOUNDARY.split(sentence.removesuffix("."))
        if not (" or " in sentence and is_available(alternatives[0])):
            break
        sentences.append(", or ".join(filter(is_available, alternatives)) + ".")
    return Message(" ".join(sentences), **fields)


def _list_parameters(message: Message) -> set[str]:
    names = set()

    def record_parameter(name: str, _value: str | None) -> str:
        names.add(name)
        return name

    render_message(message, record_parameter)
    return names


def _render_template(
    template: str, fields: dict[str, Any], format_parameter: ParameterFormatter
) -> str:
    rendered_fields = {
        name: render_message(value, format_parameter) if isinstance(value, str) else value
        for name, value in fields.items()
    }
    segments = [segment.format_map(rendered_fields) for segment in template.split("`")]
    for index in range(1, len(segments), 2):  # odd segments were between backticks
        name, separator, value = segments[index].partition("=")
        segments[index] = format_parameter(name, value if separator else None)
    return "".join(segments)
