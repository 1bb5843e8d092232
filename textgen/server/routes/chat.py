"""OpenAI's chat completions API."""

import math
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, BeforeValidator, Field

from textgen.generation.config import GenerationConfig
from textgen.generation.generator import TextGenerator
from textgen.models.language_model import LanguageModel
from textgen.server import limits
from textgen.server.errors import ApiError
from textgen.server.routes.openai_protocol import (
    SHARED_UNSUPPORTED_FIELDS,
    Choice,
    Completion,
    OpenAIRequest,
    UnsupportedField,
)
from textgen.server.workers import resolve_model_path
from textgen.storage.runs import list_saved_models
from textgen.storage.schema import GENERATOR

router = APIRouter(prefix="/v1")

_PENALTY_FIELDS = ("frequency_penalty", "presence_penalty")
_UNSUPPORTED_FIELDS = {
    **{
        name: field
        for name, field in SHARED_UNSUPPORTED_FIELDS.items()
        if name not in _PENALTY_FIELDS
    },
    "top_logprobs": UnsupportedField((0,), "read each choice's log_probability"),
    "tool_choice": UnsupportedField(("auto", "none")),
    "function_call": UnsupportedField(("auto", "none")),
    "response_format": UnsupportedField(({"type": "text"},)),
    "modalities": UnsupportedField((["text"],)),
    "audio": UnsupportedField(()),
    "moderation": UnsupportedField(()),
    "web_search_options": UnsupportedField(()),
}
_NEUTRAL_REPETITION_PENALTY = 2  # most models' default
_MAX_REPETITION_PENALTY = 20

_Penalty = Annotated[float, Field(ge=0, le=2)]
_TokenLimit = Annotated[int, Field(ge=1)]


def _join_content_parts(content: Any) -> Any:
    """Convert a message's content to a string. Null is an assistant's call of a tool."""
    if not isinstance(content, list):
        return "" if content is None else content
    texts = []
    for part in content:
        part_type = part.get("type") if isinstance(part, dict) else None
        if part_type not in ("text", "refusal") or not isinstance(part.get(part_type), str):
            raise ValueError(f"a content part must be text, not {part_type or part!r:.40}")
        texts.append(part[part_type])
    return "\n".join(texts)


class ChatMessage(BaseModel):
    """One of `messages`. Other fields are ignored, since clients send back whole responses."""

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[str, BeforeValidator(_join_content_parts)] = ""
    name: str | None = None


class ChatRequest(OpenAIRequest):
    """The body of a request for chat completions."""

    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    # Only upper bounds, which front ends set far above the server's limit.
    max_tokens: _TokenLimit | None = None
    max_completion_tokens: _TokenLimit | None = None
    frequency_penalty: _Penalty | None = None
    presence_penalty: _Penalty | None = None
    # See _UNSUPPORTED_FIELDS.
    top_logprobs: Any = None
    tool_choice: Any = None
    function_call: Any = None
    response_format: Any = None
    modalities: Any = None
    audio: Any = None
    moderation: Any = None
    web_search_options: Any = None
    # Ignored. A model may always answer without a tool, and the rest are hints or bookkeeping.
    tools: Any = None
    functions: Any = None
    parallel_tool_calls: Any = None
    reasoning_effort: Any = None
    verbosity: Any = None
    prediction: Any = None
    metadata: Any = None
    store: Any = None
    service_tier: Any = None
    safety_identifier: Any = None
    prompt_cache_key: Any = None
    prompt_cache_options: Any = None
    prompt_cache_retention: Any = None

    def build_config(self, speaker: str | None) -> GenerationConfig:
        """Return the generation options, given the `speaker` that `model` names, if any."""
        options = self.generation_options
        if speaker is not None:
            label = options.setdefault("label", speaker)
            if str(label).casefold() != speaker.casefold():
                message = f"model names the speaker {speaker!r}, but label is {label!r}. Omit one."
                raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name="label")
        if max_tokens := self.max_completion_tokens or self.max_tokens:
            options["length"] = min(max_tokens, limits.MAX_NEW_TOKENS)
        # OpenAI's penalties are subtracted from a logit, and textgen's divides a probability.
        if penalty_sum := sum(getattr(self, name) or 0 for name in _PENALTY_FIELDS):
            penalty = _NEUTRAL_REPETITION_PENALTY * math.exp(penalty_sum)
            options.setdefault("repetition_penalty", min(penalty, _MAX_REPETITION_PENALTY))
        return GenerationConfig(**options)


@router.post("/chat/completions")
async def create_chat_completion(body: ChatRequest, request: Request) -> Response:
    """Answer the messages of `body`, in one JSON response or as server-sent events."""
    body.validate_limits(_UNSUPPORTED_FIELDS)
    _validate_last_message(body.messages[-1])
    model_name, speaker = _split_model_name(body.model)
    model_path = resolve_model_path(model_name, GENERATOR)
    completion = _ChatCompletion(body, request, body.build_config(speaker))
    return await completion.create_response(model_path)


def _validate_last_message(message: ChatMessage) -> None:
    """Limit only the message to answer. Old messages leave the model's context by themselves."""
    if len(message.content) > limits.MAX_PROMPT_CHARACTERS:
        raise ApiError(
            HTTPStatus.BAD_REQUEST,
            f"The last message has {len(message.content):,} characters, and the limit is "
            f"{limits.MAX_PROMPT_CHARACTERS:,}.",
            field_name="messages",
            code="context_length_exceeded",
        )


def _split_model_name(name: str) -> tuple[str, str | None]:
    """Split NAME:SPEAKER. Either part can contain a colon, so the longest saved name is used."""
    prefixes = [saved for saved in list_saved_models() if f"{name}:".startswith(f"{saved}:")]
    model_name = max(prefixes, key=len, default=name.partition(":")[0])
    return model_name, name[len(model_name) + 1 :] or None


class _ChatCompletion(Completion[ChatRequest]):
    id_prefix = "chatcmpl"
    object_name = "chat.completion"
    chunk_object_name = "chat.completion.chunk"

    def __init__(self, body: ChatRequest, request: Request, config: GenerationConfig) -> None:
        super().__init__(body, request)
        self._config = config
        self._started_indices: set[int] = set()

    def create_generators(self, model: LanguageModel) -> list[TextGenerator]:
        messages = [message.model_dump() for message in self.body.messages]
        return [model.create_reply_generator(messages, self._config)]

    def serialize_text(self, index: int, text: str) -> Choice:
        if not self.body.stream:
            return {"message": {"role": "assistant", "content": text, "refusal": None}}
        if index in self._started_indices:
            return {"delta": {"content": text}}
        self._started_indices.add(index)
        return {"delta": {"role": "assistant", "content": text}}

    def split_final_chunk(self, choice: Choice) -> list[Choice]:
        """Send `finish_reason` with an empty delta, since some clients stop reading at it."""
        last_piece = {key: choice[key] for key in ("index", "delta", "logprobs")}
        chunks = [last_piece | {"finish_reason": None}] if any(choice["delta"].values()) else []
        return [*chunks, choice | {"delta": {}}]
