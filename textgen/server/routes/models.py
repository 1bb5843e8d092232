"""OpenAI's models API."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request

from textgen.display.scores import explain_score
from textgen.errors import TextgenError
from textgen.server.workers import resolve_model_path, run_with_model
from textgen.storage.checkpoint import read_model_kind
from textgen.storage.runs import list_saved_models

router = APIRouter(prefix="/v1")


@router.get("/models")
def list_models() -> dict[str, Any]:
    """List the saved models, newest first, without loading any."""
    models = [_serialize_model(name, path) for name, path in list_saved_models().items()]
    return {"object": "list", "data": models}


@router.get("/models/{name}")
async def retrieve_model(name: str, request: Request) -> dict[str, Any]:
    """Load the model `name`, and describe it with its `info()` and its score in words."""
    path = resolve_model_path(name)
    info = await run_with_model(request, path, lambda model: model.info())
    return _serialize_model(name, path) | {"info": info, "score_explanation": explain_score(info)}


def _serialize_model(name: str, path: Path) -> dict[str, Any]:
    try:
        kind = read_model_kind(path)
    except TextgenError:
        kind = "unreadable"  # a request for this model returns the error
    return {
        "id": name,
        "object": "model",
        "created": int(path.stat().st_mtime),
        "owned_by": "textgen",
        "kind": kind,
    }
