import re

import numpy as np
import pytest

from tests.support.fake_predictor import (
    LEVELS,
    build_context,
    build_resources,
    build_token_table,
    feed_text,
)
from textgen.generation.constraints.base import ConstraintStatus, FinishReason
from textgen.generation.constraints.line import LineConstraint
from textgen.generation.constraints.phrasal import BranchingPhraseConstraint, PhrasalConstraint
from textgen.generation.strategies.candidates import sample_candidates
from textgen.generation.verse.forms import SyllableRange
from textgen.generation.verse.pronunciation import PronunciationDictionary


@pytest.fixture(params=LEVELS)
def context(request):
    return build_context(build_resources(level=request.param))


def sample_texts(context, phrases, **arguments):
    table = context.token_table
    phrasal = PhrasalConstraint(table, phrases, context.rng, horizon=8, **arguments)
    candidates = sample_candidates(context, context.create_state(None), [phrasal], 64, 30)
    if arguments.get("stop_after_phrase"):
        candidates = [item for item in candidates if item.finish_reason == FinishReason.SEGMENT]
    assert len(candidates) > 3
    return [table.decode(candidate.token_ids.tolist(), context.prompt) for candidate in candidates]


def test_every_candidate_contains_phrase(context):
    for text in sample_texts(context, ["bird ran"]):
        assert re.search(r"\bbird ran\b", text)


def test_phrase_position_varies(context):
    assert len({text.index("bird") for text in sample_texts(context, ["bird"])}) > 3


def test_last_phrase_is_followed_by_terminator(context):
    for text in sample_texts(context, ["sea"], is_last=True, stop_after_phrase=True):
        assert re.search(r"\bsea[.\n]\Z", text)


@pytest.mark.parametrize("level", LEVELS)
def test_phrase_is_capitalized_at_line_start(level):
    context = build_context(
        build_resources("Rain fell on rain on a rain day.\n", level, smoothing=1e-6)
    )
    texts = sample_texts(context, ["rain"])
    assert any(text.startswith("Rain") for text in texts)
    assert not any(text.startswith("rain") for text in texts)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("text", "is_last", "expected"),
    [
        ("the sea", False, True),
        ("the sea was calm", False, True),
        ("the seat was calm", False, False),
        ("the sea's calm", False, False),
        ("a nausea", False, False),
        ("the sea,\n", True, True),
        ("the sea was calm\n", True, False),
        ("sea to sea.", True, True),
    ],
)
def test_branching_constraint_recognizes_whole_phrase(level, text, is_last, expected):
    table = build_token_table(f"{text} sea\nsea", level)
    constraint = BranchingPhraseConstraint(table, ["sea"], is_last=is_last)
    assert constraint.can_finish(feed_text(constraint, table, text).state) == expected


def build_rhyme_constraint(table, min_probability=0):
    pronunciations = PronunciationDictionary((), is_english=True)
    line = LineConstraint(table, pronunciations, SyllableRange(4, 4), False, False)
    return BranchingPhraseConstraint(table, ["sea"], min_probability, is_last=True, line=line)


@pytest.mark.parametrize(
    ("text", "min_probability", "expected"),
    [("the cat sat", 0.01, ["sea"]), ("the cat sat", 0.1, []), ("the cat", 0.01, [])],
    ids=["plausible", "implausible", "too_early"],
)
def test_rhyme_is_proposed_where_it_fills_line(text, min_probability, expected):
    table = build_token_table()
    constraint = build_rhyme_constraint(table, min_probability)
    probabilities = np.full((1, table.vocab_size), 0.05)
    (branches,) = constraint.list_branches(feed_text(constraint, table, text).state, probabilities)
    assert table.vocabulary.decode(branches.token_ids) == expected


def test_full_line_without_rhyme_is_rejected():
    table = build_token_table()
    result = feed_text(build_rhyme_constraint(table), table, "the cat sat on")
    assert result.status == ConstraintStatus.REJECTED
