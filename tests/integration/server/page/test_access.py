"""The token, and responses that the page cannot use."""

import pytest
from playwright.sync_api import expect

from tests.integration.server.page.actions import (
    TOKEN,
    drop_file,
    mock_response,
    open_view,
    wait_for_suggestions,
)


@pytest.mark.parametrize(("token", "status"), [("wrong", 401), (TOKEN, 200)])
def test_api_requires_the_token(page, server, token, status):
    headers = {"authorization": f"Bearer {token}"}
    assert page.request.get(f"{server.url}/v1/models", headers=headers).status == status


def test_page_works_once_its_url_supplies_the_token(page, server):
    open_view(page, server, "", token="")
    expect(page.get_by_role("alert")).to_contain_text("needs the token")
    page.goto(server.page_url)
    wait_for_suggestions(page)
    assert "token" not in page.url


def test_plain_text_error_is_explained(page, server):
    open_view(page, server, "learn")
    for status, expected in (413, "is too large"), (502, "HTTP 502"):
        mock_response(page, "**/api/read", status=status, body="Not JSON")
        drop_file(page, "#training-dropzone", "a.txt", "The sea")
        expect(page.locator("#training-error")).to_contain_text(expected)
