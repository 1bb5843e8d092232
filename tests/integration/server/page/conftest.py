"""One real `textgen serve`, one real browser and one stand-in Hub, which the page's tests share."""

import os
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.integration.server.page.actions import (
    COMMON_LABEL,
    RARE_LABEL,
    RESET_STORAGE_SCRIPT,
    TOKEN,
    open_view,
    wait_for_suggestions,
)
from tests.support.files import FORMAT_2_DIRECTORY, write_file
from tests.support.hub_server import pad_weights, start_hub_server
from tests.support.serving import launch_chromium, start_server
from tests.support.tiny_base import write_tiny_base
from tests.support.tiny_encoder import write_tiny_encoder
from textgen.classify.decision import DecisionRule
from textgen.classify.options import DEFAULT_ENCODER
from textgen.pretrained.cache import hash_files
from textgen.pretrained.hub import CONFIG_NAME, TOKENIZER_NAME, WEIGHTS_NAME
from textgen.pretrained.loading import REVISION_BY_ALIAS

PHONE_VIEWPORT = {"width": 360, "height": 640}
# The page offers only the base "small", whose files are pinned by their hash.
PIN_SCRIPT = """
from dataclasses import replace
from textgen.pretrained.loading import REVISION_BY_ALIAS
REVISION_BY_ALIAS["small"] = replace(REVISION_BY_ALIAS["small"], sha256={sha256!r})
"""

expect.set_options(timeout=60_000)


# Not "session": Playwright's event loop would break `asyncio.run` in later tests.
@pytest.fixture(scope="package")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def hub(tmp_path_factory):
    """It serves a tiny base and a tiny encoder under the names of the default ones."""
    directory = tmp_path_factory.mktemp("hub")
    write_tiny_base(directory / REVISION_BY_ALIAS["small"].name)
    write_tiny_encoder(directory / DEFAULT_ENCODER)
    for model_directory in directory.glob("*/*"):
        pad_weights(model_directory)
    with start_hub_server(directory) as hub:
        yield hub


@pytest.fixture(scope="package")
def server(tmp_path_factory, hub, word_model, review_classifier):
    """A server with a token, which the page must send with every request."""
    directory = tmp_path_factory.mktemp("server")
    checkpoints_directory = directory / "checkpoints"
    checkpoints_directory.mkdir()
    shutil.copy(FORMAT_2_DIRECTORY / "labelled.safetensors", checkpoints_directory)
    imbalanced_classifier = replace(
        review_classifier, labels=[RARE_LABEL, COMMON_LABEL], decision_rule=DecisionRule((1e6, 1))
    )
    imbalanced_classifier.save(checkpoints_directory / "imbalanced.safetensors")

    base_directory = hub.root_directory / REVISION_BY_ALIAS["small"].name
    base_paths = [base_directory / name for name in (CONFIG_NAME, TOKENIZER_NAME, WEIGHTS_NAME)]
    pin_script = PIN_SCRIPT.format(sha256=hash_files(base_paths))
    script_directory = write_file(directory / "site" / "sitecustomize.py", pin_script).parent
    python_paths = filter(None, [str(script_directory), os.environ.get("PYTHONPATH")])
    environment = hub.build_environment(directory / "downloads") | {
        "TEXTGEN_TOKEN": TOKEN,
        "TEXTGEN_CACHE": str(directory / "cache"),
        "PYTHONPATH": os.pathsep.join(python_paths),
    }
    model_paths = {"verse": word_model.path, "reviews": review_classifier.path}
    with start_server(directory, model_paths, environment) as server:
        yield server


@pytest.fixture(scope="package")
def shared_page(browser):
    """A page for each test would start a renderer process for each."""
    options = {"viewport": PHONE_VIEWPORT, "reduced_motion": "reduce", "has_touch": True}
    with browser.new_context(**options) as context:
        context.add_init_script(RESET_STORAGE_SCRIPT)
        yield context.new_page()


@pytest.fixture
def page(shared_page):
    """A page that must raise no script error, request nothing remote, and fit a phone's width."""
    page = shared_page
    script_errors = []
    request_urls = []
    listeners = {
        "pageerror": lambda error: script_errors.append(error),
        "request": lambda request: request_urls.append(request.url),
    }
    for event_name, listener in listeners.items():
        page.on(event_name, listener)
    yield page
    for event_name, listener in listeners.items():
        page.remove_listener(event_name, listener)
    page.unroute_all()
    for other_page in page.context.pages[1:]:
        other_page.close()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert script_errors == []
    assert [url for url in request_urls if "//127.0.0.1:" not in url] == []


@pytest.fixture
def editor(page, server):
    """The Write view's textarea, once it has its first suggestions."""
    open_view(page, server, "write")
    wait_for_suggestions(page)
    return page.locator("#draft")
