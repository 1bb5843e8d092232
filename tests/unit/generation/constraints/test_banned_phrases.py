import pytest

from tests.support.fake_predictor import LEVELS, build_token_table, feed_text
from textgen.generation.constraints.banned_phrases import BannedPhrasesConstraint
from textgen.generation.constraints.base import ConstraintStatus


def is_allowed(phrases, text, level, prompt="", **profile_fields):
    table = build_token_table(prompt + text, level, **profile_fields)
    constraint = BannedPhrasesConstraint(table, phrases)
    result = feed_text(constraint, table, text, prompt)
    return result.status == ConstraintStatus.OK and bool(constraint.can_finish(result.state))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("cat", "a cat sat", False),
        ("cat", "a Cat, then", False),
        ("cat", "a cat", False),
        ("cat", "cats scatter", True),
        ("in the", "in  the sea", False),
        ("in the", "in\nthe sea", False),
        ("in the", "in a theme", True),
        ("don't", "I Don’t go", False),
        ("don't", "my don’ts go", True),
        ("\n", "a\nb", False),
        ("\n", "a b", True),
    ],
)
def test_phrase_matches_whole_words(level, phrase, text, expected):
    assert is_allowed([phrase], text, level) == expected


@pytest.mark.parametrize("level", LEVELS)
def test_banned_word_in_prompt_is_allowed(level):
    assert is_allowed(["cat"], " sat", level, prompt="a cat")


def test_banned_word_cannot_complete_the_prompt():
    assert not is_allowed(["the"], "e sea", "char", prompt="by th")


@pytest.mark.parametrize("level", LEVELS)
def test_phrase_that_starts_in_prompt_is_banned(level):
    assert not is_allowed(["in the"], " the sea", level, prompt="in")


def test_phrase_matches_inside_short_list_item():
    assert not is_allowed(["nn"], "anna", "char", is_list=True)


@pytest.mark.parametrize(
    ("level", "expected"),
    [("word", ConstraintStatus.REJECTED), ("char", ConstraintStatus.BACKTRACK)],
)
def test_multi_token_word_requests_backtracking(level, expected):
    table = build_token_table(level=level)
    result = feed_text(BannedPhrasesConstraint(table, ["cat"]), table, "the cat sat")
    assert result.status == expected
