"""When `show_progress_in_notebooks` supplies a callback."""

from contextlib import nullcontext

import pytest

from textgen.display import html, notebook


@pytest.mark.parametrize(
    ("is_notebook", "keywords", "expected"),
    [
        (True, {}, "notebook callback"),
        (True, {"on_event": "explicit callback"}, "explicit callback"),
        (False, {}, "default callback"),
    ],
)
def test_callback_is_supplied_only_in_a_notebook_and_if_omitted(
    monkeypatch, is_notebook, keywords, expected
):
    monkeypatch.setattr(notebook, "is_notebook", lambda: is_notebook)
    monkeypatch.setattr(html, "display_progress_as_html", lambda: nullcontext("notebook callback"))

    @notebook.show_progress_in_notebooks
    def get_callback(on_event="default callback"):
        return on_event

    assert get_callback(**keywords) == expected
