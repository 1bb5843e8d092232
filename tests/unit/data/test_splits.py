import numpy as np
import pytest

from textgen.data.splits import split_train_validation
from textgen.data.token_sequence import TokenSequence
from textgen.text.vocabulary import NEWLINE_ID

VALIDATION_TOKENS = 1000


@pytest.fixture
def sequence():
    """1,000 lines, each with 9 unique tokens and a newline."""
    token_ids = np.arange(2, 10_002)
    token_ids[9::10] = NEWLINE_ID
    return TokenSequence(token_ids)


@pytest.mark.parametrize("by_line", [False, True])
def test_split_is_a_partition(sequence, by_line):
    parts = split_train_validation(sequence, VALIDATION_TOKENS, by_line)
    assert sorted(TokenSequence.concatenate(parts).token_ids) == sorted(sequence.token_ids)


@pytest.mark.parametrize("by_line", [False, True])
def test_validation_part_has_requested_length(sequence, by_line):
    _, validation = split_train_validation(sequence, VALIDATION_TOKENS, by_line)
    assert len(validation) == pytest.approx(VALIDATION_TOKENS, rel=0.05)
