"""A replacement for `huggingface_hub.hf_hub_download` that serves a local directory."""

import httpx2
import huggingface_hub

COMMIT_HASH = "c" * 40
_WEIGHTS_BYTES = 269_000_000  # reported to the progress bar, whatever the real size
_CONFIG_BYTES = 700


class FakeHub:
    """Serves `snapshot_directory` for every repository, as a mirror of the Hub would.

    Attributes:
        is_online: If False, only files that were downloaded before are available.
        requests: The (filename, revision) of each call.
        original_contents: Each file as first downloaded, which `force_download` restores.
    """

    def __init__(self, root_directory):
        self.snapshot_directory = root_directory / "snapshots" / COMMIT_HASH
        self.is_online = True
        self.requests = []
        self.downloaded_filenames = set()
        self.original_contents = {}

    def download(self, repository_id, filename, revision, force_download, tqdm_class):
        self.requests.append((filename, revision))
        path = self.snapshot_directory / filename
        if force_download and filename in self.original_contents:
            path.write_bytes(self.original_contents[filename])
        if self.is_online and path.exists():
            self.original_contents.setdefault(filename, path.read_bytes())
            size = _WEIGHTS_BYTES if path.suffix == ".safetensors" else _CONFIG_BYTES
            with tqdm_class(total=size, initial=0) as progress_bar:
                progress_bar.update(size)
            self.downloaded_filenames.add(filename)
        if filename in self.downloaded_filenames:
            return str(path)
        cause = ConnectionError()
        if self.is_online:
            response = httpx2.Response(404, request=httpx2.Request("HEAD", filename))
            cause = huggingface_hub.errors.HfHubHTTPError(filename, response=response)
        raise huggingface_hub.errors.LocalEntryNotFoundError(filename) from cause


def install_fake_hub(directory, monkeypatch):
    """Return a `FakeHub` in `directory`, and use `monkeypatch` to install it and an empty cache."""
    hub = FakeHub(directory / "hub")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    monkeypatch.setenv("TEXTGEN_CACHE", str(directory / "cache"))
    return hub
