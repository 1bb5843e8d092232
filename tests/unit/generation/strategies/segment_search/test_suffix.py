import numpy as np
import pytest

from tests.support.fake_predictor import (
    LEVELS,
    build_context,
    build_resources,
    build_token_table,
    feed_text,
)
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.strategies.segment_search.segments import SegmentSpec
from textgen.generation.strategies.segment_search.suffix import (
    GapQuotesConstraint,
    SpanConstraint,
    score_following_text,
)
from textgen.generation.verse.forms import SyllableRange
from textgen.generation.verse.pronunciation import PronunciationDictionary


def test_following_text_is_scored_after_segments_of_any_length():
    context = build_context(build_resources("a b x y\nb z\nc x z\n", smoothing=0))
    segments = [context.token_table.encode(text).token_ids for text in ("a b", "c")]
    scores = score_following_text(context, context.create_state(None), segments, " x y")
    assert np.exp(scores) == pytest.approx([1 / 2 * 1 / 2, 1 * 1 / 2])


def feed_span(text, level, kind, prompt=""):
    """Feed `text` to a span of two or three syllables that a comma ends."""
    table = build_token_table("a cat, a dog, a rat.\n", level)
    spec = SegmentSpec(kind=kind, end_token_id=table.encode_exactly(",")[0])
    pronunciations = PronunciationDictionary((), is_english=True)
    constraint = SpanConstraint(table, pronunciations, SyllableRange(2, 3), spec)
    return feed_text(constraint, table, text, prompt)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("kind", "expected"), [("line", " cat,"), ("sentence", " cat, a dog,")])
def test_end_token_finishes_span_that_is_long_enough(level, kind, expected):
    result = feed_span(" cat, a dog,", level, kind, prompt="a")
    assert (result.status, result.consumed_text) == (ConstraintStatus.FINISHED, expected)


@pytest.mark.parametrize("text", ["a rat.", "a rat\n"])
def test_span_cannot_end_its_line_or_sentence(text):
    assert feed_span(text, "word", "line").status == ConstraintStatus.REJECTED


@pytest.mark.parametrize(("suffix", "expected"), [('ran," he said', True), ('He said "go"', False)])
def test_gap_leaves_open_a_quote_that_the_suffix_closes(suffix, expected):
    table = build_token_table('"a cat sat"', "char")
    constraint = GapQuotesConstraint(table, uses_single_quotes=False, suffix=suffix)
    state = feed_text(constraint, table, " sat", prompt='"a cat').state
    assert constraint.can_finish(state) == expected
