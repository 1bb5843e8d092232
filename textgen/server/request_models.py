"""Base classes for request bodies. Option fields are derived from the library's declarations."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from textgen.generation.config import GenerationConfig
from textgen.options import OptionSpec, get_option_specs
from textgen.server import limits
from textgen.server.messages import get_field_name

# Lets a list field accept a single string.
WRAP_STRING_IN_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)

Prompt = Annotated[str, Field(max_length=limits.MAX_PROMPT_CHARACTERS)]
_Phrase = Annotated[str, Field(max_length=limits.MAX_PHRASE_CHARACTERS)]
_Phrases = Annotated[list[_Phrase], Field(max_length=limits.MAX_PHRASES), WRAP_STRING_IN_LIST]
_LineCount = Annotated[int, Field(le=limits.MAX_LINES)]

# The options for which the server has a lower limit than the library. The library checks the rest.
_LIMITED_ANNOTATIONS: dict[str, Any] = {
    "length": Annotated[int, Field(le=limits.MAX_NEW_TOKENS)],
    "effort": Annotated[float, Field(le=limits.MAX_EFFORT)],
    "include": _Phrases,
    "ban": _Phrases,
    "stop": _Phrases,
    "ends_with": _Phrase,
    "about": _Phrase,
    "suffix": Prompt,
    "num_lines": _LineCount,
    "sentences": _LineCount,
    "min_chars": Annotated[int, Field(le=limits.MAX_PROMPT_CHARACTERS)],
    "syllables": Annotated[list[int] | str, Field(max_length=limits.MAX_LINES)] | int,
}

# The values with which OpenAI-compatible clients turn an option off.
_DISABLING_VALUES: dict[str, tuple[int, ...]] = {"random_seed": (-1,), "top_k": (0, -1)}


class RequestBody(BaseModel):
    """A request body that rejects unknown fields."""

    # With a maximum length, pydantic also rejects lone surrogates, which UTF-8 cannot encode.
    model_config = ConfigDict(extra="forbid", str_max_length=limits.MAX_TEXT_CHARACTERS)


class ModelRequest(RequestBody):
    """A request for the saved model whose name is `model`."""

    model: str


def add_option_fields(
    base: type[RequestBody], specs: Mapping[str, OptionSpec], names: Iterable[str]
) -> Any:
    """Return a subclass of `base` with the options `names`, as they are declared in `specs`."""
    fields: dict[str, Any] = {name: (specs[name].annotation, specs[name].default) for name in names}
    return create_model("OptionFields", __base__=base, **fields)


def _add_generation_fields(base: type[RequestBody]) -> Any:
    fields: dict[str, Any] = {}
    for name, spec in get_option_specs(GenerationConfig).items():
        annotation = _LIMITED_ANNOTATIONS.get(name, spec.annotation)
        fields[get_field_name(name)] = (annotation | None, None)
    return create_model("GenerationFields", __base__=base, **fields)


_GenerationFields: Any = _add_generation_fields(ModelRequest)


class GenerationRequest(_GenerationFields):
    """A request with a field for each option of `GenerationConfig`. Null selects the default."""

    @property
    def generation_options(self) -> dict[str, Any]:
        """The options that are set, by the library's parameter names."""
        options = {}
        for name in get_option_specs(GenerationConfig):
            value = getattr(self, get_field_name(name))
            if name == "stop" and value:  # clients send an empty string for no stop sequence
                value = [sequence for sequence in value if sequence]
            if value is not None and value not in _DISABLING_VALUES.get(name, ()):
                options[name] = value
        return options
