"""A local HTTP server that stands in for the Hugging Face Hub, for the real Hub client."""

import hashlib
import os
import threading
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.fake_hub import COMMIT_HASH

# The client reports progress after each 10 MiB.
STALL_OFFSET_BYTES = 11_000_000
PADDED_WEIGHTS_BYTES = 20_000_000
_LENGTH_BYTES = 8  # of the integer that precedes a safetensors header


class HubServer(ThreadingHTTPServer):
    """Serves `root_directory/OWNER/NAME` as the repository `OWNER/NAME`.

    Attributes:
        requests: The (method, repository id, filename) of each request for a file.
        is_flowing: While it is clear, a download stalls after `STALL_OFFSET_BYTES`.
    """

    def __init__(self, root_directory):
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.root_directory = Path(root_directory)
        self.requests = []
        self.is_flowing = threading.Event()
        self.is_flowing.set()

    def build_environment(self, cache_directory):
        """Return the variables with which a process uses only this server and `cache_directory`."""
        return {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": os.fspath(cache_directory),
            "HF_HUB_CACHE": os.fspath(cache_directory / "hub"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "HF_HUB_ETAG_TIMEOUT": "60",
            "HF_HUB_DOWNLOAD_TIMEOUT": "600",  # so that a retry never ends a stall
            "no_proxy": "127.0.0.1",
        }

    @contextmanager
    def stall_downloads(self):
        self.is_flowing.clear()
        try:
            yield
        finally:
            self.is_flowing.set()


class _HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._send_headers()

    def do_GET(self):
        content = self._send_headers()
        with suppress(ConnectionError):  # the client was stopped
            self.wfile.write(content[:STALL_OFFSET_BYTES])
            if len(content) > STALL_OFFSET_BYTES:
                self.server.is_flowing.wait()
                self.wfile.write(content[STALL_OFFSET_BYTES:])

    def log_message(self, *arguments):
        pass

    def _send_headers(self):
        """Answer for the path `/OWNER/NAME/resolve/REVISION/FILENAME`, and return the content."""
        repository_id, _, remainder = self.path.removeprefix("/").partition("/resolve/")
        revision, _, filename = remainder.partition("/")
        self.server.requests.append((self.command, repository_id, filename))
        path = self.server.root_directory / repository_id / filename
        content = path.read_bytes() if path.is_file() else b""
        self.send_response(HTTPStatus.OK if content else HTTPStatus.NOT_FOUND)
        if not content:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", COMMIT_HASH if revision == "main" else revision)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return content


@contextmanager
def start_hub_server(root_directory):
    """Yield a running `HubServer` for `root_directory`."""
    with HubServer(root_directory) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield server
        finally:
            server.shutdown()


def pad_weights(directory):
    """Enlarge the weights file in `directory`, so that its download reports progress."""
    path = Path(directory, "model.safetensors")
    content = path.read_bytes()
    header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    header = content[_LENGTH_BYTES:header_end].ljust(PADDED_WEIGHTS_BYTES)  # spaces are allowed
    path.write_bytes(len(header).to_bytes(_LENGTH_BYTES, "little") + header + content[header_end:])
