import pytest

from tests.support.fake_predictor import build_token_table, feed_text
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.non_empty import NonEmptyConstraint

TABLE = build_token_table()


@pytest.mark.parametrize(
    ("prompt", "text", "expected"),
    [
        ("", "\n", ConstraintStatus.REJECTED),
        ("the", "\n\ncat", ConstraintStatus.OK),
        ("the", "\n\n\n", ConstraintStatus.REJECTED),
        ("", "the" + "\n" * 8, ConstraintStatus.OK),
        ("", "the" + "\n" * 9, ConstraintStatus.REJECTED),
    ],
)
def test_tokens_without_words_are_limited(prompt, text, expected):
    constraint = NonEmptyConstraint(TABLE, limit_non_words=True)
    assert feed_text(constraint, TABLE, text, prompt).status == expected


@pytest.mark.parametrize(("text", "expected"), [("\n", False), ("\ncat", True)])
def test_sample_can_finish_only_with_content(text, expected):
    constraint = NonEmptyConstraint(TABLE, limit_non_words=True)
    assert constraint.can_finish(feed_text(constraint, TABLE, text, "the").state) == expected
