"""The endpoints that the Write view calls as the user types."""

import re
from typing import Any

from fastapi import APIRouter, Request

from textgen.models.language_model import LanguageModel
from textgen.models.suggestions import suggest
from textgen.server.request_models import GenerationRequest, Prompt
from textgen.server.workers import resolve_model_path, run_with_model
from textgen.storage.schema import GENERATOR
from textgen.text.patterns import WORD_CHARACTER_PATTERN

router = APIRouter(prefix="/api")

_NEXT_TOKEN_COUNT = 8
_LEADING_LETTERS = re.compile(rf"^{WORD_CHARACTER_PATTERN}*")


class SuggestionRequest(GenerationRequest):
    """The `text` before the caret, with generation options."""

    text: Prompt


@router.post("/suggestions")
async def suggest_continuations(body: SuggestionRequest, request: Request) -> list[dict[str, Any]]:
    """Return short continuations of `body.text`, the most probable first."""

    def compute_suggestions(model: LanguageModel) -> list[dict[str, Any]]:
        suggestions = suggest(model, body.text, **body.generation_options)
        return [{"text": item.text, "probability": item.probability} for item in suggestions]

    model_path = resolve_model_path(body.model, GENERATOR)
    return await run_with_model(request, model_path, compute_suggestions)


@router.post("/next")
async def predict_next_tokens(body: SuggestionRequest, request: Request) -> list[dict[str, Any]]:
    """Return the most probable tokens after `body.text`."""

    def compute_top_tokens(model: LanguageModel) -> list[dict[str, Any]]:
        top_tokens = model.next_tokens(body.text, _NEXT_TOKEN_COUNT, body.label)
        return [{"text": text, "probability": probability} for text, probability in top_tokens]

    model_path = resolve_model_path(body.model, GENERATOR)
    return await run_with_model(request, model_path, compute_top_tokens)


@router.post("/word-ending")
async def complete_last_word(body: SuggestionRequest, request: Request) -> str:
    """Return the letters that finish the last word of `body.text`, or "" if it may be whole."""

    def compute_ending(model: LanguageModel) -> str:
        if model.token_table.has_whole_word_tokens:
            last_words = body.text.split()[-1:]
            if not model.token_table.encode("".join(last_words)).unknown_tokens:
                return ""
        suggestions = suggest(model, body.text, **body.generation_options)
        endings = [_LEADING_LETTERS.findall(item.text)[0] for item in suggestions]
        return endings[0] if endings and all(endings) else ""

    model_path = resolve_model_path(body.model, GENERATOR)
    return await run_with_model(request, model_path, compute_ending)
