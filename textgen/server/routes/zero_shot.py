"""The sentence encoder that all zero-shot requests share, and the page's view of its download."""

import logging
from functools import cache, lru_cache
from typing import Any

from fastapi import APIRouter, Request

from textgen.classify import Classifier
from textgen.classify.options import DEFAULT_ENCODER
from textgen.classify.zero_shot import build_zero_shot_classifier
from textgen.pretrained.encoder import SentenceEncoder
from textgen.pretrained.hub import WEIGHTS_NAME, ModelRepository, ignore_progress
from textgen.server.workers import run_on_encoder_thread

router = APIRouter(prefix="/api")

_CACHED_LABEL_SET_COUNT = 32

_download_progress: dict[str, float | None] = {"fraction": None}


@router.get("/encoder")
def get_encoder_status() -> dict[str, Any]:
    """Return whether the encoder is on this machine, and the fraction of an active download."""
    repository = ModelRepository.from_name_or_path(DEFAULT_ENCODER, "encoder", ignore_progress)
    return {"is_downloaded": repository.has_local_copy(WEIGHTS_NAME), **_download_progress}


@router.post("/encoder")
async def load_encoder(request: Request) -> None:
    """Load the encoder, and download it first if necessary."""
    await run_on_encoder_thread(request, _load_default_encoder)


@lru_cache(_CACHED_LABEL_SET_COUNT)
def get_classifier(labels: tuple[str, ...]) -> Classifier:
    """Return the zero-shot classifier for `labels`. Call it only on the encoder's thread."""
    return build_zero_shot_classifier(list(labels), _load_default_encoder())


@cache
def _load_default_encoder() -> SentenceEncoder:
    """Load the encoder. A download is also logged on the console, for clients of the API."""
    log_once = cache(logging.getLogger("uvicorn.error").warning)

    def record_progress(stage: str, fraction: float | None) -> None:
        log_once(stage)
        _download_progress["fraction"] = fraction

    try:
        return SentenceEncoder.from_pretrained(DEFAULT_ENCODER, record_progress)
    finally:
        _download_progress["fraction"] = None
