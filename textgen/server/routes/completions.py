"""OpenAI's completions API."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Request, Response

from textgen.generation.config import GenerationConfig
from textgen.generation.generator import TextGenerator
from textgen.models.language_model import LanguageModel
from textgen.server.request_models import WRAP_STRING_IN_LIST, Prompt
from textgen.server.routes.openai_protocol import (
    SHARED_UNSUPPORTED_FIELDS,
    Choice,
    Completion,
    OpenAIRequest,
)
from textgen.server.workers import resolve_model_path
from textgen.storage.schema import GENERATOR

router = APIRouter(prefix="/v1")


class CompletionRequest(OpenAIRequest):
    """The body of a request for completions."""

    prompt: Annotated[list[Prompt], WRAP_STRING_IN_LIST] | None = None
    echo: bool | None = None

    @property
    def prompts(self) -> list[str]:
        """`prompt`, which defaults to one empty string."""
        return self.prompt or [""]


@router.post("/completions")
async def create_completion(body: CompletionRequest, request: Request) -> Response:
    """Continue each prompt of `body`, in one JSON response or as server-sent events."""
    body.validate_limits(SHARED_UNSUPPORTED_FIELDS, len(body.prompts))
    model_path = resolve_model_path(body.model, GENERATOR)
    return await _TextCompletion(body, request).create_response(model_path)


class _TextCompletion(Completion[CompletionRequest]):
    id_prefix = "cmpl"
    object_name = "text_completion"
    chunk_object_name = "text_completion"

    def __init__(self, body: CompletionRequest, request: Request) -> None:
        super().__init__(body, request)
        self.echoes_prompt = bool(body.echo)
        self._config = GenerationConfig(**body.generation_options)

    def create_generators(self, model: LanguageModel) -> Iterator[TextGenerator]:
        return (model.create_generator(prompt, self._config) for prompt in self.body.prompts)

    def serialize_text(self, index: int, text: str) -> Choice:
        return {"text": text}
