import numpy as np
import pytest

from tests.support.fake_predictor import LEVELS, build_token_table, feed_text
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.line import LineConstraint
from textgen.generation.verse.forms import SyllableRange
from textgen.generation.verse.pronunciation import PronunciationDictionary

PRONUNCIATIONS = PronunciationDictionary((), is_english=True)


def build_constraint(table, must_end_sentence=False, is_clause=False):
    return LineConstraint(table, PRONUNCIATIONS, SyllableRange(3, 4), must_end_sentence, is_clause)


def get_status(text, level, prompt="", **arguments):
    table = build_token_table(prompt + text, level)
    return feed_text(build_constraint(table, **arguments), table, text, prompt).status


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cat\n", ConstraintStatus.REJECTED),
        ("a cat sat\n", ConstraintStatus.FINISHED),
        ("a rabbit sat,\n", ConstraintStatus.FINISHED),
    ],
)
def test_line_break_requires_minimum_syllables(level, text, expected):
    assert get_status(text, level) == expected


@pytest.mark.parametrize(
    ("level", "expected"), [("word", ConstraintStatus.REJECTED), ("char", ConstraintStatus.FAILED)]
)
def test_word_beyond_maximum_is_not_accepted(level, expected):
    assert get_status("a cat sat running\n", level) == expected


@pytest.mark.parametrize("level", LEVELS)
def test_only_last_line_of_prompt_counts(level):
    assert get_status(" sat\n", level, prompt="a rabbit ran\na cat") == ConstraintStatus.FINISHED


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cat sat.\n", ConstraintStatus.FINISHED),
        ("a cat. sat\n", ConstraintStatus.REJECTED),
        ("a rabbit sat,", ConstraintStatus.REJECTED),
    ],
)
def test_line_can_be_required_to_end_sentence(level, text, expected):
    assert get_status(text, level, must_end_sentence=True) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("山水月，", ConstraintStatus.FINISHED), ("山水月\n", ConstraintStatus.REJECTED)],
)
def test_clause_ends_with_punctuation(text, expected):
    table = build_token_table(text, "char", has_word_spaces=False)
    assert feed_text(build_constraint(table, is_clause=True), table, text).status == expected


def test_full_line_masks_every_word():
    table = build_token_table()
    constraint = build_constraint(table)
    scores = np.ones((1, table.vocab_size), np.float32)
    constraint.process_scores(feed_text(constraint, table, "the cat sat on").state, scores)
    assert set(table.vocabulary.decode(np.flatnonzero(scores))) == {"", "\n", ",", "."}


@pytest.mark.parametrize(
    ("text", "expected"), [("the cat", []), ("the cat sat", ["\n", "."]), ("the cat sat,", ["\n"])]
)
def test_ending_is_proposed_once_line_is_long_enough(text, expected):
    table = build_token_table()
    constraint = build_constraint(table, must_end_sentence=True)
    state = feed_text(constraint, table, text).state
    all_branches = constraint.list_branches(state, np.ones((1, table.vocab_size)))
    token_ids = np.concatenate([branches.token_ids for branches in all_branches])
    assert table.vocabulary.decode(token_ids) == expected
