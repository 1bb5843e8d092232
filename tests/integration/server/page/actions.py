"""What the page's tests do in the browser, and the values that they share."""

import json
import os
import re
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

TOKEN = "a b"  # the space tests URL encoding
HTML_TEXT = "<img src=x onerror=alert(1)><b>bold</b>"  # must be displayed as text
RARE_LABEL = "a complaint about the delivery, the packaging or the courier"
COMMON_LABEL = "anything else"
CREATE_DATA_TRANSFER_SCRIPT = """([filename, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], filename));
    return dataTransfer;
}"""
DEFAULT_STORAGE = {"token": TOKEN, "model.write": "verse", "model.classify": "reviews"}
# Runs before the page's scripts. It saves a navigation for each test, which costs 0.5 s of CPU.
RESET_STORAGE_SCRIPT = """{
    const items = new URLSearchParams(location.search).get("storage");
    if (items) {
        localStorage.clear();
        Object.assign(localStorage, JSON.parse(items));
        history.replaceState(null, "", location.pathname + location.hash);
    }
}"""
IS_CLIPPED_SCRIPT = "items => items.map(item => item.scrollWidth > item.clientWidth)"


def wait_for_suggestions(page):
    textarea = page.locator("#draft")
    expect(textarea).to_have_attribute("aria-activedescendant", re.compile("suggestion"))


def download_text(page, button_name):
    with page.expect_download() as download_info:
        page.get_by_role("button", name=button_name).press("Enter")
    return Path(download_info.value.path()).read_text("utf-8-sig")


def drop_file(page, dropzone_selector, filename, text):
    data_transfer = page.evaluate_handle(CREATE_DATA_TRANSFER_SCRIPT, [filename, text])
    page.dispatch_event(dropzone_selector, "drop", {"dataTransfer": data_transfer})


def open_view(page, server, route, **stored_items):
    """Load `#route`, with only `DEFAULT_STORAGE` and `stored_items` in the browser's storage."""
    items = {f"textgen.{key}": value for key, value in (DEFAULT_STORAGE | stored_items).items()}
    page.goto(f"{server.url}/?storage={quote(json.dumps(items))}#{route}")


def mock_response(page, url_pattern, **response):
    page.route(url_pattern, lambda route: route.fulfill(**response))


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def assert_readable_below_picker(page, selector):
    """Assert that no match of `selector` is cut off, and that the model picker is above them."""
    items = page.locator(selector)
    assert items.evaluate_all(IS_CLIPPED_SCRIPT) == [False] * items.count()
    picker = page.locator(".model-picker:visible")
    assert picker.bounding_box()["y"] < items.first.bounding_box()["y"]


def rewrite_file(path):
    """Save `path` again. Chromium compares modification times in whole seconds."""
    modification_time = path.stat().st_mtime + 5
    path.write_bytes(path.read_bytes() + b"\n")
    os.utime(path, (modification_time, modification_time))
