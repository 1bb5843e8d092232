"""The Write view."""

import json
import re

import pytest
from playwright.sync_api import expect

import textgen
from tests.integration.server.page.actions import (
    HTML_TEXT,
    assert_readable_below_picker,
    click_button,
    download_text,
    mock_response,
    open_view,
    wait_for_suggestions,
)
from tests.support.words import split_words

TYPED_TEXT = f"{HTML_TEXT}\nThe sea "
STANZA_LINES = ["My father had a little boat", "Zzz zzz", "He sold it at the fair in May"]
UNDO_KEYS = "ControlOrMeta+z"
REDO_KEYS = "ControlOrMeta+Shift+z"


def type_and_wait_for_suggestions(page, text):
    """Return the response to the request for suggestions."""
    with page.expect_response("**/suggestions") as response_info:
        page.keyboard.insert_text(text)
    wait_for_suggestions(page)
    return response_info.value


def open_draft(page, server, text, authors=None):
    """Open a stored draft, in the format that has no history, and return the textarea."""
    stored_draft = json.dumps({"text": text, "authors": authors or "u" * len(text)})
    open_view(page, server, "write", draft=stored_draft)
    wait_for_suggestions(page)
    return page.locator("#draft")


def select_range(editor, start, end):
    editor.evaluate("(textarea, range) => textarea.setSelectionRange(...range)", [start, end])


def mock_suggestion(page, text):
    mock_response(page, "**/suggestions", json=[{"text": text, "probability": 0.5}])


def generate_and_wait(page, button_name):
    """Press the button, and return the body of its request."""
    with page.expect_response("**/completions") as response_info:
        click_button(page, button_name)
    expect(page.locator("#generate-button")).to_have_text("Write on")
    expect(page.locator("#write-error")).to_be_empty()
    return response_info.value.request.post_data_json


def get_highlights(page):
    return page.locator("#draft-backdrop mark")


def test_typing_shows_the_model_distribution_with_default_options(page, editor, word_model):
    response = type_and_wait_for_suggestions(page, TYPED_TEXT)
    assert response.request.post_data_json["temperature"] == textgen.Sampling.temperature
    top_tokens = word_model.next_tokens(TYPED_TEXT, 8)
    expected = [f"{100 * probability:.1f}%" for _, probability in top_tokens]
    expect(page.locator("#next-tokens .probability")).to_have_text(expected)


def test_accepted_suggestion_is_highlighted_after_a_reload(page, editor):
    suggestion = type_and_wait_for_suggestions(page, TYPED_TEXT).json()[1]["text"]
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Tab")
    page.keyboard.type(" mine")
    expected_text = f"{TYPED_TEXT}{suggestion} mine"
    expect(editor).to_have_value(expected_text)
    page.reload()
    expect(editor).to_have_value(expected_text)
    highlighted_text = "".join(page.locator("#draft-backdrop mark").all_text_contents())
    assert highlighted_text == suggestion.replace("\n", "")
    assert page.locator("#draft-backdrop :is(img, b)").count() == 0


def test_tab_moves_the_focus_after_escape(page, editor):
    type_and_wait_for_suggestions(page, "The")
    expect(editor).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(editor).not_to_be_focused()


def test_invalid_option_is_reported_by_its_label(page, editor):
    page.get_by_label("Rhyme").fill("A1")
    expect(page.locator("#write-error")).to_contain_text("“Rhyme” must be up to")


def test_generation_follows_the_options(page, editor):
    page.get_by_label("Form").select_option("haiku")
    page.get_by_label("Words to include").fill("rain")
    page.get_by_label("Words to ban").fill("and, the")
    editor.press("Control+Enter")
    expect(editor).to_have_value(re.compile(r"^(.+\n){3}$"))
    assert {"rain", "and", "the"} & set(split_words(editor.input_value())) == {"rain"}
    expect(page.locator("#word-counts")).to_contain_text("0 words yours")


def test_stored_draft_is_loaded_downloaded_and_restored_by_undo(page, server):
    editor = open_draft(page, server, "The sea\nis", "uuuummmuuu")
    assert download_text(page, "Download") == "The sea\nis"
    click_button(page, "Clear")
    expect(editor).to_have_value("")
    page.keyboard.press(UNDO_KEYS)
    expect(editor).to_have_value("The sea\nis")
    expect(get_highlights(page)).to_have_text(["sea"])


def test_cleared_draft_is_restored_by_touch_after_a_reload(page, server):
    editor = open_draft(page, server, "The sea\nis", "uuuummmuuu")
    page.get_by_role("button", name="Clear").tap()
    page.reload()
    expect(page.locator("#restore-hint")).to_be_visible()
    expect(editor).to_have_value("")
    page.get_by_role("button", name="Undo").tap()
    expect(editor).to_have_value("The sea\nis")
    expect(get_highlights(page)).to_have_text(["sea"])


def test_undo_and_redo_follow_an_edit_in_another_tab(page, editor):
    page.keyboard.type("The sea.")
    other_page = page.context.new_page()
    other_page.goto(page.url)
    other_editor = other_page.locator("#draft")
    expect(other_editor).to_have_value("The sea.")
    select_range(other_editor, 0, 0)
    other_editor.press_sequentially("Oh ")
    expect(editor).to_have_value("Oh The sea.")
    editor.press(UNDO_KEYS)
    expect(editor).to_have_value("The sea.")
    expect(other_editor).to_have_value("The sea.")
    editor.press(REDO_KEYS)
    expect(editor).to_have_value("Oh The sea.")
    expect(other_editor).to_have_value("Oh The sea.")


def test_undo_reverts_typing_by_phrase(page, editor):
    page.keyboard.type("The sea, the skies")
    for _ in "ies":
        page.keyboard.press("Backspace")
    page.keyboard.type("y")
    states = ["The sea, the sky", "The sea, the sk", "The sea, the skies", "The sea,", ""]
    for keys, expected_texts in (UNDO_KEYS, states[1:]), (REDO_KEYS, states[-2::-1]):
        for expected_text in expected_texts:
            page.keyboard.press(keys)
            expect(editor).to_have_value(expected_text)


def test_merged_edits_are_undone_and_redone_exactly(page, editor):
    # Every pair of replacements in a short text, recorded in one undo group.
    failures = page.evaluate("""async () => {
        const { EditHistory, applyEdit, sliceSpan } = await import("./history.js");
        const listEdits = (span, inserted) => [...span.text, ""].flatMap((_, index) =>
            [0, 1, 3].map(length =>
                ({ index, removed: sliceSpan(span, index, index + length), inserted })));
        const undoAll = (span, step) => {
            for (let edit; edit = step();) span = applyEdit(span, edit);
            return span;
        };
        const original = { text: "abcde", authors: "umumu" };
        return listEdits(original, { text: "XY", authors: "mu" }).flatMap(first =>
            listEdits(applyEdit(original, first), { text: "Z", authors: "m" }).filter(second => {
                const history = new EditHistory();
                history.record(first, "group");
                history.record(second, "group");
                const edited = applyEdit(applyEdit(original, first), second);
                const undone = undoAll(edited, () => history.undo());
                const redone = undoAll(undone, () => history.redo());
                return JSON.stringify([undone, redone]) !== JSON.stringify([original, edited]);
            }));
    }""")
    assert failures == []


def test_highlight_moves_with_cut_and_paste(page, server):
    editor = open_draft(page, server, "The sea\nThe sky\n", "uuuummmuuuuuuuuu")
    select_range(editor, 0, len("The sea\n"))
    page.keyboard.press("ControlOrMeta+x")
    select_range(editor, len("The sky\n"), len("The sky\n"))
    page.keyboard.press("ControlOrMeta+v")
    expect(editor).to_have_value("The sky\nThe sea\n")
    expect(get_highlights(page)).to_have_text(["sea"])
    expect(page.locator("#word-counts")).to_have_text("3 words yours · 1 the model’s")


def test_style_is_kept_after_a_reload(page, editor):
    page.locator("[name=model]").select_option("labelled.safetensors")
    page.locator("[name=label]").select_option("positive")
    with page.expect_request("**/suggestions") as request_info:
        page.reload()
    expect(page.locator("[name=label]")).to_have_value("positive")
    assert request_info.value.post_data_json["label"] == "positive"


@pytest.mark.parametrize(
    ("text", "suggestion", "expected"),
    [
        ("And was out", "the", "And the was out"),
        ("And , out", "the", "And the, out"),
        ("And was out", "the\n", "And the\nwas out"),
        ("白日依山尽", "河", "白日依山河尽"),
    ],
)
def test_suggestion_is_separated_from_a_following_word(page, server, text, suggestion, expected):
    mock_suggestion(page, suggestion)
    editor = open_draft(page, server, text)
    with page.expect_response("**/suggestions"):
        select_range(editor, 4, 4)
    wait_for_suggestions(page)
    page.keyboard.press("Tab")
    expect(editor).to_have_value(expected)


def test_held_arrow_key_stops_at_the_end(page, server):
    mock_suggestion(page, " is wide")
    editor = open_draft(page, server, "The sea")
    with page.expect_response("**/suggestions"):
        page.keyboard.press("ArrowLeft")
    with page.expect_response("**/suggestions"):
        page.keyboard.down("ArrowRight")
    wait_for_suggestions(page)
    page.keyboard.down("ArrowRight")  # an automatic repeat, since the key was not released
    page.keyboard.up("ArrowRight")
    assert editor.input_value() == "The sea"
    page.keyboard.press("ArrowRight")
    expect(editor).to_have_value("The sea is")


@pytest.mark.parametrize(("typed_word", "expected_word"), [("Gal", r"Gal\w+"), ("the", "the")])
def test_generation_finishes_only_a_partial_word(page, editor, typed_word, expected_word):
    type_and_wait_for_suggestions(page, f"I went to {typed_word}")
    generate_and_wait(page, "Write on")
    assert re.match(rf"I went to {expected_word}\W", editor.input_value())
    page.keyboard.press(UNDO_KEYS)
    expect(editor).to_have_value(f"I went to {typed_word}")


def test_long_suggestion_is_readable_on_a_phone(page, editor):
    mock_suggestion(page, " and all the little boats came home across the bay at night")
    type_and_wait_for_suggestions(page, "The sea")
    assert_readable_below_picker(page, "#suggestions [dir]")


def test_form_accepts_the_lowest_temperature(page, editor):
    page.get_by_label("Form").select_option("haiku")
    page.get_by_role("slider").press("Home")
    assert generate_and_wait(page, "Write on")["temperature"] < 0.1
    expect(editor).to_have_value(re.compile(r"^(.+\n){3}$"))


def test_subject_applies_to_suggestions_and_generation(page, editor):
    with page.expect_request("**/suggestions") as request_info:
        page.get_by_label("Subject").fill("sea zeppelin")
    assert request_info.value.post_data_json["about"] == "sea zeppelin"
    page.get_by_label("Form").select_option("haiku")
    generate_and_wait(page, "Write on")
    expect(page.locator("#write-notes")).to_contain_text("words of “Subject”: zeppelin")


def test_advice_names_only_settings_that_the_page_has(page, editor):
    page.get_by_label("Subject").fill("zeppelin")
    error = page.locator("#write-error")
    expect(error).to_contain_text("train it again with “Borrow English from a pretrained model”.")


@pytest.mark.parametrize("line_count", [2, 3], ids=["last line", "middle line"])
def test_rewrite_replaces_only_the_line_with_the_caret(page, server, line_count):
    text = "\n".join(STANZA_LINES[:line_count])
    editor = open_draft(page, server, text)
    select_range(editor, text.index("zzz"), text.index("zzz"))
    generate_and_wait(page, "Rewrite")
    lines = editor.input_value().split("\n")
    new_line = lines.pop(1)
    assert lines == STANZA_LINES[:line_count:2]
    assert "zzz" not in new_line
    expect(get_highlights(page)).to_have_text([new_line])
    click_button(page, "Undo")
    expect(editor).to_have_value(text)


def test_rewrite_replaces_only_the_selected_words(page, server):
    editor = open_draft(page, server, "My father had zzz boat\nHe sold it")
    select_range(editor, len("My father had"), len("My father had zzz "))
    body = generate_and_wait(page, "Rewrite")
    assert (body["prompt"], body["suffix"]) == ("My father had ", " boat\nHe sold it")
    assert re.fullmatch(r"My father had (?!zzz)\S.* boat\nHe sold it", editor.input_value())
