"""The Classify view."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.integration.server.page.actions import (
    COMMON_LABEL,
    HTML_TEXT,
    RARE_LABEL,
    assert_readable_below_picker,
    click_button,
    download_text,
    drop_file,
    open_view,
    rewrite_file,
)
from tests.support.files import build_csv, write_file
from tests.support.serving import start_server
from textgen.classify import from_labels
from textgen.classify.options import DEFAULT_ENCODER


@pytest.fixture
def classify_view(page, server):
    open_view(page, server, "classify")
    expect(page.locator("#classifier-select")).to_have_value("reviews")
    return page.locator("#view-classify")


def download_labels(page):
    rows = csv.DictReader(download_text(page, "Download CSV").splitlines())
    return [row["label"] for row in rows]


def test_example_classifier_trains_and_explains_a_text(page, hub, tmp_path):
    text = f"The waiter was rude, {HTML_TEXT}"
    with start_server(tmp_path, env=hub.build_environment(tmp_path)) as server:
        page.goto(f"{server.page_url}#classify")
        click_button(page, "Or type the labels, and use no model")
        expect(page.locator("#labels-input")).to_be_focused()
        page.evaluate("localStorage.clear()")
        page.reload()
        page.get_by_role("button", name="Try the bundled reviews").press("Enter")
        expect(page.locator("#preview-labels")).to_contain_text("positive · 200")
        page.get_by_role("button", name="Start training").press("Enter")
        page.get_by_role("button", name="Classify with it").press("Enter")
        page.get_by_label("Text to label").fill(text)
        expect(page.locator("#predicted-label")).to_have_text("negative")
        expect(page.locator("#attributions")).to_have_text(text)
        assert "rude" in page.locator("#attributions .positive-attribution").all_text_contents()


def test_table_is_classified_after_an_invalid_one(page, classify_view):
    drop_file(page, "#table-dropzone", "a.csv", "")
    expect(page.locator("#table-error")).to_contain_text("a.csv")
    input_rows = [("=1+1", "Excellent"), ("é", f"The waiter was rude, {HTML_TEXT}")]
    drop_file(page, "#table-dropzone", "a.csv", build_csv(input_rows, ("id", "text")))
    rows = csv.DictReader(download_text(page, "Download CSV").splitlines())
    assert [(row["id"], row["label"]) for row in rows] == [("'=1+1", "positive"), ("é", "negative")]


def test_less_probable_label_has_its_own_probability_and_a_reason(
    page, classify_view, review_classifier
):
    text = "A good film"
    probability = review_classifier.predict(text).probabilities["negative"]
    assert 0.001 < probability < 0.5
    page.locator("#classifier-select").select_option("imbalanced.safetensors")
    page.get_by_label("Text to label").fill(text)
    expect(page.locator("#predicted-label")).to_have_text(RARE_LABEL)
    expect(page.locator("#predicted-probability")).to_have_text(f"{probability:.1%}")
    expected_reason = f"“{COMMON_LABEL}” is more probable, at {1 - probability:.1%}."
    expect(page.locator("#prediction-reason")).to_contain_text(expected_reason)
    assert_readable_below_picker(page, "#probabilities .bar-label")

    page.locator("#classifier-select").select_option("reviews")
    expect(page.locator("#predicted-label")).to_have_text("positive")
    expect(page.locator("#prediction-reason")).to_be_empty()


def test_column_is_chosen_from_a_list_and_reset_for_the_next_table(page, classify_view):
    column_select = classify_view.locator("[name=text_column]")
    rows = [("The food was excellent and very good", "The waiter was rude and very slow")]
    drop_file(page, "#table-dropzone", "a.csv", build_csv(rows, ("meal", "service")))
    expect(page.locator("#table-error")).to_contain_text("Set “Text column”")
    expect(column_select.locator("option")).to_have_text(["Automatic", "meal", "service"])
    column_select.select_option("service")
    assert download_labels(page) == ["negative"]

    drop_file(page, "#table-dropzone", "b.csv", build_csv(rows, ("text", "service")))
    expect(page.locator("#table-row-count")).to_contain_text("b.csv")
    expect(column_select).to_have_value("")
    assert download_labels(page) == ["positive"]


def test_table_that_changed_on_disk_is_reported(page, classify_view):
    path = write_file("a.csv", build_csv([("1", "Excellent")], ("id", "text")))
    page.locator("#table-dropzone [type=file]").set_input_files(path)
    expect(page.locator("#table-result")).to_be_visible()
    rewrite_file(path)
    page.locator("#classifier-select").select_option("imbalanced.safetensors")
    expect(page.locator("#table-error")).to_contain_text("a.csv has changed")


def test_zero_shot_labels_download_the_encoder_only_when_asked(page, classify_view, hub):
    labels = ["sea", "farm", "town"]
    text = "a gull on the tide"
    page.locator("#classifier-select").select_option(label="None: type the labels")
    page.locator("#labels-input").fill(", ".join(labels))
    page.get_by_label("Text to label").fill(text)
    expect(page.locator("#encoder-notice")).to_contain_text("Downloads 133 MB")
    expect(page.locator("#classify-hint")).to_have_text("Download the encoder first.")
    assert DEFAULT_ENCODER not in [repository_id for _, repository_id, _ in hub.requests]

    with hub.stall_downloads():
        click_button(page, "Download it")
        expect(page.locator("#encoder-progress")).to_have_attribute("value", re.compile(r"^0\.5"))
    expected = from_labels(labels, encoder=hub.root_directory / DEFAULT_ENCODER).predict(text)
    expect(page.locator("#predicted-label")).to_have_text(expected.label)

    page.reload()
    expect(page.locator("#classifier-summary")).to_contain_text("Untrained")
    drop_file(page, "#table-dropzone", "a.csv", build_csv([("1", text)], ("id", "text")))
    assert download_labels(page) == [expected.label]
    expect(page.locator("#encoder-notice")).to_be_hidden()
