import numpy as np
import pytest

from tests.support.fake_predictor import LEVELS, build_token_table, feed_text
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.prefix import PrefixConstraint


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("text", "expected"), [(" sang in", ConstraintStatus.OK), (" sat", ConstraintStatus.REJECTED)]
)
def test_first_word_must_start_with_prefix(level, text, expected):
    table = build_token_table(level=level)
    assert feed_text(PrefixConstraint(table, "SAN"), table, text, "the").status == expected


def test_scores_are_masked_to_matching_tokens():
    table = build_token_table()
    constraint = PrefixConstraint(table, "sa")
    scores = np.ones((1, table.vocab_size), np.float32)
    constraint.process_scores(constraint.create_state(table.encode("")), scores)
    assert set(table.vocabulary.decode(np.flatnonzero(scores))) == {"sat", "sang"}
