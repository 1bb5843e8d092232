"""The defaults and limits that the page needs."""

from typing import Any

from fastapi import APIRouter

from textgen.generation.config import GenerationConfig
from textgen.options import get_option_specs
from textgen.server import limits

router = APIRouter(prefix="/api")


@router.get("/settings")
def get_settings() -> dict[str, Any]:
    """Return the values that the page uses to fill in and validate its forms."""
    specs = get_option_specs(GenerationConfig)
    return {
        "forms": specs["form"].choices,
        "temperature": specs["temperature"].default,
        "explained_characters": limits.MAX_EXPLAINED_CHARACTERS,
        "upload_bytes": limits.MAX_UPLOAD_BYTES,
        "upload_files": limits.MAX_UPLOAD_FILES,
    }
