from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

from textgen.messages import Message, render_message
from textgen.server.app import PAGE_DIRECTORY
from textgen.server.messages import (
    PAGE_LABELS,
    format_api_field,
    format_page_label,
    render_for_client,
    render_upload_message,
)


@pytest.mark.parametrize(
    ("template", "api_text", "page_text"),
    [
        ("`length`", "max_tokens", "length"),
        ("`random_seed=1`", "seed=1", "random seed"),
        ("`allow_copies=True`", "allow_copies=true", "allow copies"),
        ("`resume=True`", "resume=true", "“Resume”"),
        ("`base=small`", "base=small", "“Borrow English from a pretrained model”"),
        ("`ban`", "ban", "“Words to ban”"),
        ("`lines=True`", "lines=true", "“Each line is an item of its own”"),
        ("`encoding=cp1251`", "encoding=cp1251", "“Encoding” = cp1251"),
    ],
)
def test_parameter_is_spelled_for_each_client(template, api_text, page_text):
    message = Message(template)
    assert render_message(message, format_api_field) == api_text
    assert render_message(message, format_page_label) == page_text


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("No. Raise `temperature` or set `allow_copies=True`.", "No. Raise “Temperature”."),
        ("No. Relax it, increase `effort`, or add text.", "No. Relax it, or add text."),
        ("No. Set `effort` or `top_k`. It is slower.", "No."),
        ("No. Use a `learning_rate` below {rate:g}.", "No."),
        ("No. If it is slow, lower `effort`.", "No."),
        ("It exceeds `max_length`. Check `{name}`.", "It exceeds max length. Check “Sheet”."),
        ("No. Check {text}, or set `effort`.", "No. Check a. `effort`, or b."),
        ("No. {nested}", "No. It is intact."),
    ],
)
def test_page_gets_no_advice_that_it_cannot_follow(template, expected):
    nested = Message("It is intact. Change `out`.")
    message = Message(template, rate=0.1, name="sheet", text="a. `effort`, or b", nested=nested)
    assert render_for_client(message, format_page_label) == expected
    assert render_for_client(message, format_api_field) == render_message(message, format_api_field)


def test_page_labels_match_the_html():
    page = LexborHTMLParser((PAGE_DIRECTORY / "index.html").read_text("utf-8"))
    page.strip_tags(["option", "small"])
    labels = {
        field.attributes["name"]: field.parent.text().strip()
        for field in page.css("label > [name]")
    }
    del labels["kind"], labels["name"]  # not parameters of the library
    assert labels == PAGE_LABELS


def test_upload_message_has_labels_and_relative_paths():
    directory = Path("uploads", "text")
    message = Message(
        "Set `text_column` for {path} in {directory}.",
        path=directory / "`encoding`.csv",
        directory=directory,
    )
    expected = "Set “Text column” for `encoding`.csv in the upload."
    assert render_upload_message(message, directory) == expected
