"""The ASGI application."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from textgen.server.errors import EXCEPTION_HANDLERS
from textgen.server.routes import (
    chat,
    classification,
    completions,
    models,
    settings,
    suggestions,
    training,
)
from textgen.server.security import SecurityMiddleware

PAGE_DIRECTORY = Path(__file__).with_name("page")


def create_app(token: str | None) -> ASGIApp:
    """Return the application. If `token` is set, API requests must send it as a bearer token."""
    # FastAPI's documentation pages are disabled, because they load scripts from a CDN.
    app = FastAPI(openapi_url=None, exception_handlers=EXCEPTION_HANDLERS)
    for module in chat, classification, completions, models, settings, suggestions, training:
        app.include_router(module.router)
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry often maps it to text/plain
    app.mount("/", StaticFiles(directory=PAGE_DIRECTORY, html=True))
    return SecurityMiddleware(app, token)
