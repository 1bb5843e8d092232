"""Running `textgen serve` in a subprocess, and a browser. The benchmarks use these too."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import TEXTGEN_COMMAND

_CHROMIUM_EXECUTABLES = ("chromium", "chromium-browser", "google-chrome")


@dataclass(frozen=True)
class RunningServer:
    directory: Path  # its working directory
    pid: int
    url: str  # the scheme, host and port
    page_url: str  # as printed, with any token


@contextmanager
def start_server(directory, model_paths=None, env=None):
    """Yield a `RunningServer` on a free loopback port, and kill it on exit.

    Args:
        directory: The server's working directory.
        model_paths: Model files by name. Each one's run directory is copied to `checkpoints/`.
        env: Additional environment variables.
    """
    checkpoints_directory = Path(directory, "checkpoints")
    checkpoints_directory.mkdir(exist_ok=True)
    for name, path in (model_paths or {}).items():
        shutil.copytree(Path(path).parent, checkpoints_directory / name)
    command = [*TEXTGEN_COMMAND, "serve", "--port", "0", "--no-browser"]
    environment = os.environ | (env or {})
    with subprocess.Popen(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            page_url = process.stdout.readline().split()[-1]
            url = page_url.rpartition("/")[0]
            yield RunningServer(Path(directory), process.pid, url, page_url)
        finally:
            process.kill()


@contextmanager
def launch_chromium():
    """Yield the system's Chromium, or else Playwright's (see `make browser`), on loopback only."""
    from playwright.sync_api import sync_playwright

    installed_paths = filter(None, map(shutil.which, _CHROMIUM_EXECUTABLES))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(installed_paths, None),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
