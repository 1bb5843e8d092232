"""Autocomplete, from Python and in the terminal editor."""

from pathlib import Path

import pexpect
import pytest

from tests.support.processes import TEXTGEN_COMMAND
from tests.support.words import split_words
from textgen.errors import ParameterError
from textgen.language.suggestions import suggest

DOWN_ARROW = "\x1b[B"
TAB = "\t"
CTRL_C = "\x03"
CTRL_L = "\x0c"  # redraws the screen
CTRL_W = "\x17"  # raises the temperature
CTRL_Z = "\x1a"  # undoes
POLL_SECONDS = 0.05
MAX_POLLS = 300


def test_suggestions_are_distinct(model_at_each_level):
    suggestions = suggest(model_at_each_level, "Down by the", random_seed=0)
    assert len({suggestion.text for suggestion in suggestions}) == 5


def test_suggestions_are_sorted_by_probability(model_at_each_level):
    suggestions = suggest(model_at_each_level, "Down by the", random_seed=0)
    probabilities = [suggestion.probability for suggestion in suggestions]
    assert probabilities == sorted(probabilities, reverse=True)


def test_partial_word_is_completed(model_at_each_level):
    text = "He rose in the morni"
    completions = [
        suggestion.text
        for seed in range(5)
        for suggestion in suggest(model_at_each_level, text, temperature=0.4, random_seed=seed)
    ]
    assert sum(completion.startswith("ng") for completion in completions) > len(completions) / 2


def test_line_completions_rhyme(word_model):
    verse = "He rose and took his coat,\nAnd walked down to the sea,\nHe had no oar or boat,\nBut"
    suggestions = suggest(word_model, verse, random_seed=0)
    word_lists = [split_words(suggestion.text) for suggestion in suggestions]
    last_words = [words[-1] for words in word_lists if len(words) > 3]
    assert last_words
    assert all(word.endswith(("e", "ea", "y")) for word in last_words)


@pytest.mark.parametrize("plain", [True, False])
def test_suggestions_include_a_required_word(model_at_each_level, plain):
    suggestions = suggest(
        model_at_each_level, "Down by", include="gold", plain=plain, random_seed=0
    )
    assert suggestions
    assert all("gold" in split_words(suggestion.text) for suggestion in suggestions)


def test_required_word_is_not_satisfied_by_a_longer_word(word_model):
    suggestions = suggest(word_model, "The train came, ", include="rain", random_seed=0)
    assert suggestions
    assert all("rain" in split_words(suggestion.text) for suggestion in suggestions)


def test_partial_word_is_not_completed_to_a_banned_word(model_at_each_level):
    text = "Down by th"
    suggestions = suggest(model_at_each_level, text, ban="the", random_seed=0)
    assert suggestions
    assert all("the" not in split_words(text + suggestion.text) for suggestion in suggestions)


def test_option_for_whole_samples_is_refused(word_model):
    with pytest.raises(ParameterError, match="`num_lines` applies to a whole sample"):
        suggest(word_model, "Down by", num_lines=2)


def read_draft():
    return Path("draft.txt").read_text("utf-8")


def send_keys_and_wait(terminal, keys, condition):
    """Send `keys`, and return the saved draft once it satisfies `condition`."""
    terminal.send(keys)
    for _ in range(MAX_POLLS):
        terminal.expect([pexpect.TIMEOUT], timeout=POLL_SECONDS)  # drains the editor's output
        draft = read_draft()
        if condition(draft):
            return draft
    raise AssertionError(f"After {keys!r}, the draft is {draft!r}")


def test_editor_session_saves_typed_and_accepted_text(word_model):
    executable, *arguments = TEXTGEN_COMMAND
    arguments += ["write", "Down by", "--model", str(word_model.path)]
    terminal = pexpect.spawn(
        executable, arguments, encoding="utf-8", timeout=30, dimensions=(24, 80)
    )
    typed_text = "Down by the café"

    def has_only_typed_text(draft):
        return draft == typed_text

    def has_accepted_suggestion(draft):
        return len(draft) > len(typed_text)

    terminal.expect(r"\d%.*temperature")
    send_keys_and_wait(terminal, " the café", has_only_typed_text)
    send_keys_and_wait(terminal, DOWN_ARROW + TAB, has_accepted_suggestion)
    send_keys_and_wait(terminal, CTRL_Z, has_only_typed_text)
    terminal.send(CTRL_W * 20 + CTRL_L)
    terminal.expect("temperature 2.9")
    final_draft = send_keys_and_wait(terminal, TAB, has_accepted_suggestion)

    terminal.send(CTRL_C)
    terminal.expect("Saved in draft.txt\r\n")
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.exitstatus == 0
    assert read_draft() == final_draft
