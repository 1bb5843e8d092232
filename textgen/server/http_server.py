"""Binding a socket and running the application on it."""

import logging
import socket
from contextlib import suppress
from urllib.parse import quote

import uvicorn

from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.server.app import create_app
from textgen.server.security import resolve_token

_WILDCARD_HOSTS = ("", "0.0.0.0", "::")
_SHUTDOWN_TIMEOUT_SECONDS = 1


class Server:
    """Serves the models in `checkpoints/`. It listens immediately, and responds once `run` starts.

    Args:
        host: The address to listen on. Any address but loopback requires a token.
        port: The port to listen on, or 0 for any free port.

    Attributes:
        token: The API key, or None if none is required.
        url: The scheme, host and port.
        page_url: The URL to open in a browser, which includes the token.
    """

    def __init__(self, host: str, port: int) -> None:
        self.token = resolve_token(host)
        self._socket = _create_socket(host, port)
        self.url = _format_url(host, port=self._socket.getsockname()[1])
        self.page_url = f"{self.url}/"
        if self.token:
            self.page_url += f"#token={quote(self.token)}"  # browsers do not send the fragment

    def run(self) -> None:
        """Handle requests until Ctrl-C."""
        config = uvicorn.Config(
            create_app(self.token),
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        server = uvicorn.Server(config)
        # Ctrl-C cancels active requests, and each would log a traceback.
        logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
        with suppress(KeyboardInterrupt):
            server.run([self._socket])


def _create_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server_socket = socket.create_server((host, port), family=family)
    except OSError as error:
        message = Message(
            "Cannot listen on {host}, port {port}: {reason}. Choose another `port` or `host`.",
            host=host,
            port=port,
            reason=str(error.strerror).partition(" (")[0],  # the rest repeats the address
        )
        raise TextgenError(message) from None
    # asyncio does not set this on a socket that it is given, which delays each response by 40 ms.
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server_socket


def _format_url(host: str, port: int) -> str:
    hostname = socket.gethostname() if host in _WILDCARD_HOSTS else host
    if ":" in hostname:  # an IPv6 address
        hostname = f"[{hostname}]"
    return f"http://{hostname}:{port}"
