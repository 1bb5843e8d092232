import pytest

from tests.support.fake_predictor import (
    SMALL_TEXT,
    build_bloom_filter,
    build_token_table,
    feed_text,
)
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.ngrams import NoRepeatNGramConstraint, TrainingOverlapConstraint


@pytest.mark.parametrize(
    ("level", "ngram_size", "expected_text"),
    [
        ("word", 2, "the cat sat on the cat"),
        ("char", 6, "the cat sat on the ca"),
        ("subword", 5, "the cat sat on the ca"),
    ],
)
def test_no_repeat_rejects_token_that_completes_repeat(level, ngram_size, expected_text):
    table = build_token_table(level=level)
    constraint = NoRepeatNGramConstraint(table, ngram_size)
    result = feed_text(constraint, table, "the cat sat on the cat sat")
    assert result.consumed_text == expected_text
    assert result.status == ConstraintStatus.REJECTED


def test_no_repeat_includes_prompt():
    table = build_token_table()
    result = feed_text(NoRepeatNGramConstraint(table, 2), table, " and the cat sat", "the cat sat")
    assert result.consumed_text == " and the cat"


def test_no_repeat_remembers_beyond_initial_capacity():
    text = " ".join(f"w{index}" for index in range(300))
    table = build_token_table(text)
    result = feed_text(NoRepeatNGramConstraint(table, 2), table, text + " w5 w6 w7")
    assert result.consumed_text == text + " w5 w6"


def feed_overlap_constraint(level, copy_length, text, prompt=""):
    table = build_token_table(level=level)
    constraint = TrainingOverlapConstraint(
        table, build_bloom_filter(SMALL_TEXT, table), copy_length
    )
    return feed_text(constraint, table, text, prompt)


@pytest.mark.parametrize(
    ("level", "copy_length", "expected_text"),
    [("word", 7, "the cat sat on the mat,\nand"), ("char", 30, SMALL_TEXT[:30])],
)
def test_overlap_rejects_token_that_completes_copy(level, copy_length, expected_text):
    result = feed_overlap_constraint(level, copy_length, SMALL_TEXT)
    assert result.consumed_text == expected_text
    assert result.status == ConstraintStatus.REJECTED_AS_COPY


def test_overlap_includes_prompt():
    result = feed_overlap_constraint("word", 5, " the mat", prompt="the cat sat on")
    assert result.consumed_text == " the"


def test_overlap_allows_recombined_phrases():
    result = feed_overlap_constraint("word", 5, "the cat sat on a bird sang in a hat")
    assert result.status == ConstraintStatus.OK
