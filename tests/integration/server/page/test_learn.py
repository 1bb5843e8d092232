"""The Learn view: the training form, runs, and removing a model."""

import json
import math
import re
import shutil
import time

import pytest
from filelock import FileLock
from playwright.sync_api import expect

import textgen
from tests.integration.server.page.actions import (
    HTML_TEXT,
    click_button,
    drop_file,
    open_view,
    rewrite_file,
    wait_for_suggestions,
)
from tests.support.files import VERSE_TEXT, build_csv, write_file
from tests.support.serving import start_server
from tests.support.tables import MOODS, SENTENCES
from tests.support.weights import read_history
from textgen.pretrained.hub import WEIGHTS_NAME
from textgen.pretrained.loading import REVISION_BY_ALIAS

COLUMN_NAMES = ("id", "text", "label", "shop")
TABLE_CSV = build_csv(
    [
        (f"A{1000 + index}", sentence, mood, HTML_TEXT)
        for index, (sentence, mood) in enumerate(zip(SENTENCES, MOODS, strict=True))
    ],
    COLUMN_NAMES,
)


@pytest.fixture
def form(page, server):
    open_view(page, server, "learn")
    return page.locator("#training-form")


def wait_until(predicate, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_progress(run_directory):
    return json.loads((run_directory / "web" / "progress.json").read_bytes())


def select_classifier_kind(page):
    page.get_by_role("radio", name="Labels").check()


def get_field(page, name):
    return page.locator(f"#training-form [name={name}]")


def preview_table(page, filename="table.csv"):
    """Drop `TABLE_CSV` for a classifier, and open the options."""
    select_classifier_kind(page)
    drop_file(page, "#training-dropzone", filename, TABLE_CSV)
    expect(page.locator("#preview")).to_be_visible()
    page.locator("#training-options summary").click()


def mock_start(page):
    """Answer a request to start a run with an existing model, so that nothing is trained."""

    def handle_route(route):
        if route.request.method == "POST":
            route.fulfill(json={"name": "reviews"})
        else:
            route.fallback()

    page.route("**/api/runs", handle_route)


def test_directory_upload_is_labelled_by_subdirectory(page, form):
    write_file("mail/sums/1.txt", "1 < 2")
    write_file("mail/plain/2.txt", "Good day")
    select_classifier_kind(page)
    with page.expect_file_chooser() as chooser_info:
        page.get_by_role("button", name="Choose a folder").press("Enter")
    chooser_info.value.set_files("mail")
    expect(page.locator("#preview-labels .chip")).to_have_text(["plain · 1", "sums · 1"])


def test_preview_warns_of_an_unsuitable_column(page, form):
    preview_table(page)
    warnings = page.locator("#preview-warnings")
    expect(warnings).to_be_empty()
    for field_name, column_name, expected in [  # each step keeps the other field's column
        ("label_column", "id", "There are 20 labels for 20 texts"),
        ("label_column", "shop", "Every text has the label"),
        ("text_column", "id", "The column id has ids, numbers or dates"),
        ("text_column", "label", "The column label has only 2 distinct values"),
    ]:
        get_field(page, field_name).select_option(column_name)
        expect(warnings).to_contain_text(expected)
        expect(warnings).to_be_in_viewport()


def test_failed_run_starts_again_with_other_settings(page, server, form):
    preview_table(page, "#1 é.csv")
    get_field(page, "label_column").select_option("shop")
    expect(page.locator("#preview-labels")).to_have_text(f"{HTML_TEXT} · 20")
    assert form.locator("img, #preview b").count() == 0
    click_button(page, "Start training")
    expect(page.locator("#run-error")).to_contain_text(f"of #1 é.csv has the label '{HTML_TEXT}'")
    expect(page.get_by_role("link", name="#1 é")).to_contain_text("failed")
    expect(page.get_by_role("button", name="Remove")).to_be_visible()

    page.reload()  # the browser no longer has the file
    click_button(page, "Change settings")
    expect(get_field(page, "label_column")).to_have_value("shop")
    expect(get_field(page, "name")).to_have_value("#1 é")
    get_field(page, "label_column").select_option("label")
    get_field(page, "name").fill("Dr. Seuss v1.2")
    click_button(page, "Start training")
    expect(page.locator("#run-state")).to_have_text("Finished.")
    checkpoints_directory = server.directory / "checkpoints"
    assert textgen.load(checkpoints_directory / "Dr. Seuss v1.2").labels == ["glad", "sad"]
    assert not (checkpoints_directory / "#1 é").exists()


def test_taken_name_is_reported(page, server, form):
    drop_file(page, "#training-dropzone", "verse.txt", VERSE_TEXT[:500])
    expect(page.locator("#name-note")).to_contain_text("“verse” is taken, so this one is “verse-2”")
    expect(get_field(page, "name")).to_have_value("verse-2")
    get_field(page, "name").fill("reviews")
    expect(page.locator("#name-note")).to_have_text("The name “reviews” is taken.")
    click_button(page, "Start training")
    expect(page.locator("#start-error")).to_contain_text("“reviews” is taken")
    expect(page.locator("#start-error")).to_be_in_viewport()
    assert not (server.directory / "checkpoints" / "reviews-2").exists()


def test_name_keeps_its_periods_and_survives_typing(page, form):
    drop_file(page, "#training-dropzone", "St. Brigid v1.2.txt", "The sea")
    expect(get_field(page, "name")).to_have_value("St. Brigid v1.2")
    get_field(page, "name").fill("mine")
    click_button(page, "Paste text")
    page.keyboard.type("The sky")
    expect(page.locator("#preview-texts")).to_have_text("The sky")
    expect(get_field(page, "name")).to_have_value("mine")


def test_click_on_start_is_not_lost_after_typing_an_option(page, form):
    mock_start(page)
    preview_table(page)
    page.get_by_role("button", name="Start training").hover()
    get_field(page, "encoding").fill("utf-8")
    with page.expect_response("**/api/read"):
        page.mouse.down()  # the preview is replaced while the button is down
    expect(page.locator("#preview")).to_be_visible()
    page.mouse.up()
    expect(page.locator("#run-name")).to_have_text("reviews")


def test_invalid_option_is_in_view_after_start(page, form):
    preview_table(page)
    get_field(page, "encoding").fill("hex")
    expected = "“Encoding” must be the name of a text encoding, not 'hex'."
    page.keyboard.press("Enter")
    expect(page.locator("#training-error")).to_contain_text(expected)
    expect(page.locator("#training-error")).to_be_in_viewport()
    expect(form).to_be_visible()


def test_columns_are_listed_joined_and_reset_for_the_next_file(page, form):
    preview_table(page)
    text_select = get_field(page, "text_column")
    expect(text_select.locator("option")).to_have_text(["Automatic", *COLUMN_NAMES])
    text_select.select_option("shop")
    text_select.select_option("shop+text")
    expect(page.locator("#preview-notes")).to_contain_text("Text from column shop+text")
    get_field(page, "encoding").fill("cp1252")

    next_csv = build_csv(zip(SENTENCES, MOODS, MOODS[::-1], strict=True), ("text", "²", "tone"))
    drop_file(page, "#training-dropzone", "next.csv", next_csv)
    expect(page.locator("#training-error")).to_contain_text("Set “Label column”")
    expect(text_select).to_have_value("")
    expect(get_field(page, "encoding")).to_have_value("")
    get_field(page, "label_column").select_option("²")
    expect(page.locator("#preview-notes")).to_contain_text("labels from column ²")


def test_file_that_changed_on_disk_is_reported(page, form):
    path = write_file("poem.txt", "The sea")
    form.locator("[type=file]").set_input_files(path)
    expect(page.locator("#preview")).to_be_visible()
    rewrite_file(path)
    click_button(page, "Start training")
    expect(page.locator("#start-error")).to_contain_text("poem.txt has changed")


def test_model_is_removed_only_after_confirmation(page, server, review_classifier):
    run_directory = server.directory / "checkpoints" / "unwanted"
    shutil.copytree(review_classifier.path.parent, run_directory)
    notes_path = write_file(run_directory / "notes.txt", "mine")
    open_view(page, server, "learn/unwanted")
    expect(page.get_by_role("link", name="unwanted")).to_be_visible()
    click_button(page, "Remove")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("It keeps 1 other file")
    click_button(page, "Keep it")
    assert textgen.load(run_directory).labels == review_classifier.labels

    page.locator("#remove-button").click()
    dialog.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("link", name="unwanted")).to_be_hidden()
    assert list(run_directory.iterdir()) == [notes_path]


def test_run_that_another_process_is_training_is_not_removed(page, server):
    open_view(page, server, "learn/verse")
    expect(page.locator("#run-score")).to_contain_text("n-gram baseline")
    with FileLock(server.directory / "checkpoints" / "verse" / ".lock"):
        click_button(page, "Remove")
        expect(page.locator("#run-error")).to_contain_text("verse is training")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_first_download_of_a_base_stops_and_starts_again(page, server, form, hub):
    run_directory = server.directory / "checkpoints" / "borrowed"
    drop_file(page, "#training-dropzone", "borrowed.txt", VERSE_TEXT[:4000])
    page.locator("#training-options summary").click()
    get_field(page, "base").check()
    with hub.stall_downloads():
        click_button(page, "Start training")
        expect(page.locator("#run-state")).to_have_text("Downloading SmolLM2-135M (20 MB)…")
        expect(page.locator("#run-progress-text")).to_have_text(re.compile(r"^5\d%$"))
        expect(page.locator("#remove-button")).to_be_hidden()
        click_button(page, "Stop")
        expect(page.locator("#run-state")).to_have_text("Stopped before it saved a model.")
    assert list((server.directory / "downloads").rglob("*.incomplete")) == []
    assert (run_directory / "web" / "log.txt").read_text() == ""

    click_button(page, "Resume")
    expect(page.locator("#run-state")).to_have_text("Finished.")
    assert hub.requests.count(("GET", REVISION_BY_ALIAS["small"].name, WEIGHTS_NAME)) == 2
    report = textgen.load(run_directory).report
    perplexity = math.exp(report["valid_loss"])
    base_perplexity = math.exp(report["base_loss"])
    expected = f"is {perplexity:.1f}, against {base_perplexity:.1f} for the pretrained model alone"
    expect(page.locator("#run-score")).to_contain_text(expected)


def test_run_stops_resumes_and_outlives_the_server(page, tmp_path):
    run_directory = tmp_path / "checkpoints" / "mine"
    with start_server(tmp_path) as server:
        page.goto(server.page_url)
        page.get_by_role("button", name="Paste text").click()
        page.get_by_label("Text to learn from").fill(VERSE_TEXT[:12_000])
        expect(page.locator("#preview-texts")).to_contain_text("When Laurence went to Dublin town")
        page.get_by_label("Name").fill("mine")
        page.get_by_role("button", name="Start training").click()
        expect(page.locator("#run-state")).to_contain_text("Keras")

        # The run is too short for the page's polling interval, so poll its progress file.
        wait_until(lambda: read_progress(run_directory).get("fraction"))
        page.get_by_role("button", name="Stop").dispatch_event("click")
        expect(page.locator("#run-state")).to_contain_text("Stopped")
        stopped_progress = read_progress(run_directory)
        assert 0 < stopped_progress["fraction"] < 1
        assert (run_directory / "last.safetensors").exists()

        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
    expect(page.locator("#run-error")).to_contain_text("The server is not responding")

    with start_server(tmp_path) as server:
        page.goto(f"{server.page_url}#learn")
        page.get_by_role("link", name="mine").click()
        expect(page.locator("#run-state")).to_have_text("Finished.")
        stopped_curve = stopped_progress["curve"]
        assert read_progress(run_directory)["curve"][: len(stopped_curve)] == stopped_curve
        expect(page.locator("#loss-chart circle")).to_have_count(len(read_history(run_directory)))
        expect(page.locator("#sample-text")).not_to_be_empty()
        page.get_by_role("button", name="Write with it").click()
        wait_for_suggestions(page)
    assert textgen.load(run_directory).history == read_history(run_directory)
