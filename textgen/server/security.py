"""Checks on every request: its host, origin, token and size."""

import ipaddress
import os
import re
import secrets
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from textgen.server import limits
from textgen.server.errors import ApiError

_RESPONSE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_API_PATH_PREFIXES = ("/v1/", "/api/")  # other paths are the page's files, which hold no user data
_UPLOAD_PATHS = ("/api/read", "/api/runs", "/api/table")
_TOKEN_BYTES = 24


def resolve_token(host: str) -> str | None:
    """Return $TEXTGEN_TOKEN if it is set, or else a random token unless `host` is loopback."""
    if token := os.environ.get("TEXTGEN_TOKEN"):
        return token
    return None if _is_loopback(host) else secrets.token_urlsafe(_TOKEN_BYTES)


class SecurityMiddleware:
    """Rejects untrusted and oversized requests, and adds security headers to every response.

    Args:
        app: The application to protect.
        token: The bearer token that API requests need. If None, the Host header must be loopback.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        is_api_request = scope["path"].startswith(_API_PATH_PREFIXES)
        is_upload = scope["path"] in _UPLOAD_PATHS
        max_bytes = limits.MAX_UPLOAD_BYTES if is_upload else limits.MAX_JSON_BYTES
        handler: ASGIApp
        try:
            # The Host check prevents DNS rebinding. A token does too, and a server with a token
            # can have any host name.
            if not self._token:
                _validate_host(headers)
            _validate_origin(headers, is_api_request)
            if self._token and is_api_request:
                _validate_token(headers, self._token)
            _validate_content_length(headers, max_bytes)
        except ApiError as error:
            handler = error.to_response()
        else:
            handler = RequestBodyLimitMiddleware(self._app, max_bytes)  # for undeclared lengths
        await handler(scope, receive, send_with_headers)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _validate_host(headers: Headers) -> None:
    host_without_port = re.sub(r":\d+\Z", "", headers.get("host", ""))
    if not _is_loopback(host_without_port.strip("[]")):
        message = "The Host header must be localhost or a loopback address."
        raise ApiError(HTTPStatus.FORBIDDEN, message, code="foreign_host")


def _validate_origin(headers: Headers, is_api_request: bool) -> None:
    host = headers.get("host", "")
    has_foreign_origin = headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
    # Browsers send no Origin header for images and scripts, but they do send Sec-Fetch-Site.
    is_foreign_fetch = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if has_foreign_origin or (is_api_request and is_foreign_fetch):
        message = "Cross-origin requests are not allowed."
        raise ApiError(HTTPStatus.FORBIDDEN, message, code="foreign_origin")


def _validate_token(headers: Headers, expected_token: str) -> None:
    token = headers.get("authorization", "").removeprefix("Bearer ")
    if not secrets.compare_digest(token.encode(), expected_token.encode()):
        message = "This request needs the token in the URL that textgen serve printed."
        raise ApiError(HTTPStatus.UNAUTHORIZED, message, code="invalid_api_key")


def _validate_content_length(headers: Headers, max_bytes: int) -> None:
    if int(headers.get("content-length", 0)) > max_bytes:
        message = f"The request body exceeds the limit of {max_bytes / 1e6:g} MB."
        raise ApiError(HTTPStatus.CONTENT_TOO_LARGE, message)
