import pytest

from tests.support.fake_predictor import LEVELS, build_bloom_filter, build_token_table, feed_text
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.word_overlap import WordOverlapConstraint

LONG_LINE = "one two three four five six seven eight nine\n"
TEXT = "red green blue cyan pink\nup down left right\n" + LONG_LINE


def feed_constraint(level, text):
    table = build_token_table(TEXT + text, level)
    bloom_filter = build_bloom_filter(TEXT * 500, table)  # a larger filter has fewer collisions
    return feed_text(WordOverlapConstraint(table, bloom_filter), table, text)


@pytest.mark.parametrize(("level", "last_piece"), [("char", "e"), ("subword", "ei")])
def test_first_token_of_eighth_copied_word_is_rejected(level, last_piece):
    result = feed_constraint(level, LONG_LINE)
    assert result.consumed_text == "one two three four five six seven " + last_piece
    assert result.status == ConstraintStatus.REJECTED_AS_COPY


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Red green, blue cyan pink", ConstraintStatus.REJECTED_AS_COPY),
        ("up red green blue cyan pink", ConstraintStatus.OK),
        ("up down left right\n", ConstraintStatus.OK),
    ],
)
def test_only_whole_lines_of_five_words_are_rejected(level, text, expected):
    assert feed_constraint(level, text).status == expected
