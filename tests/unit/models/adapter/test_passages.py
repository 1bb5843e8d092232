"""Selecting the prompt prefix and the training passages of a long text."""

from types import SimpleNamespace

import numpy as np
import pytest

from textgen.data.token_sequence import TokenSequence
from textgen.generation.profile import CorpusProfile
from textgen.models.adapter.passages import select_prefixes_and_passages
from textgen.text.vocabulary import NEWLINE_ID

MAX_TOKENS = 8000


@pytest.fixture(scope="module")
def selection():
    """The selection from a text in which each token but the newline is unique and increasing."""
    token_ids = np.arange(2, 100_002)
    token_ids[7::8] = NEWLINE_ID
    token_table = SimpleNamespace(
        profile=CorpusProfile(level="subword"), is_terminator=np.zeros(len(token_ids) + 2, bool)
    )
    (prefix_ids,), passages = select_prefixes_and_passages(
        TokenSequence(token_ids), token_table, MAX_TOKENS
    )
    passage_ids = TokenSequence.concatenate(passages).token_ids
    return SimpleNamespace(prefix_ids=prefix_ids, passage_ids=passage_ids)


def test_prefix_is_not_trained_on(selection):
    assert np.intersect1d(selection.prefix_ids, selection.passage_ids).tolist() == [NEWLINE_ID]


def test_prefix_has_a_bounded_length(selection):
    assert 300 < len(selection.prefix_ids) <= 520


def test_passages_total_about_max_tokens(selection):
    assert 7000 < len(selection.passage_ids) < 8800


def test_passages_come_from_across_the_text(selection):
    counts, _ = np.histogram(selection.passage_ids, bins=8)
    assert counts.min() > 500
