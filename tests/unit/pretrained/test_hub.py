"""Download errors, with the real Hub client and a local server in place of the Hub."""

from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import huggingface_hub
import pytest

from tests.support.fake_hub import COMMIT_HASH
from textgen.pretrained.hub import CONFIG_NAME, DownloadError, ModelRepository

CONTENT = b"{}"
FILE_HEADERS = {"X-Repo-Commit": COMMIT_HASH, "ETag": '"abc"'}
CACHE_DIRECTORY = Path("hub")


class HubHandler(BaseHTTPRequestHandler):
    """Answers every request with `server.response`: a status code and headers."""

    def do_HEAD(self):
        status_code, headers = self.server.response
        self.send_response(status_code)
        for header in (headers | {"Content-Length": len(CONTENT)}).items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.response = (200, FILE_HEADERS)
        download = partial(
            huggingface_hub.hf_hub_download,
            endpoint=f"http://127.0.0.1:{server.server_port}",
            cache_dir=CACHE_DIRECTORY,
            token=False,
        )
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield server
        server.shutdown()


def create_repository(name="someone/Tiny", **fields):
    return ModelRepository(name=name, is_local=False, role="base", **fields)


@pytest.mark.parametrize("force_download", [False, True])
@pytest.mark.parametrize(
    ("status_code", "headers", "message"),
    [
        (401, {"X-Error-Code": "GatedRepo"}, "It is gated"),
        (403, {"X-Error-Code": "GatedRepo"}, "It is gated"),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "was rejected"),
        (401, {"X-Error-Code": "RepoNotFound"}, "Check the name"),
        (404, {}, "Check the name"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "commit no longer exists"),
        (403, {}, "Access was denied"),
        (400, {}, "HTTP 400"),
    ],
)
def test_http_error_is_explained(server, status_code, headers, message, force_download):
    server.response = (status_code, headers)
    with pytest.raises(DownloadError, match=message):
        create_repository(force_download=force_download).get_file(CONFIG_NAME)


@pytest.mark.parametrize("force_download", [False, True])
def test_offline_mode_is_explained(server, monkeypatch, force_download):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(DownloadError, match="Unset HF_HUB_OFFLINE"):
        create_repository(force_download=force_download).get_file(CONFIG_NAME)


def test_invalid_name_is_explained(server):
    with pytest.raises(DownloadError, match="Check the name"):
        create_repository("no/such/directory").get_file(CONFIG_NAME)


def test_unwritable_download_cache_is_explained(server):
    CACHE_DIRECTORY.touch()
    with pytest.raises(DownloadError, match="change HF_HOME"):
        create_repository().get_file(CONFIG_NAME)


def test_deleted_commit_is_not_recorded_as_an_absent_file(server):
    repository = create_repository("someone/Rewritten", commit_hash=COMMIT_HASH)
    server.response = (404, {"X-Error-Code": "RevisionNotFound"})
    with pytest.raises(DownloadError, match="commit no longer exists"):
        repository.find_file("tokenizer.json")


def test_force_download_replaces_a_cached_file(server):
    create_repository().get_file(CONFIG_NAME).write_bytes(b"\0\0")
    assert create_repository(commit_hash=COMMIT_HASH).get_file(CONFIG_NAME).read_bytes() == b"\0\0"
    assert create_repository(force_download=True).get_file(CONFIG_NAME).read_bytes() == CONTENT
