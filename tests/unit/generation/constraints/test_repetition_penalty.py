import numpy as np
import pytest

from tests.support.fake_predictor import (
    build_context,
    build_resources,
    build_token_table,
    feed_text,
)
from textgen.generation.constraints.repetition_penalty import RepetitionPenaltyProcessor
from textgen.generation.resources import DecodingSettings


def get_changed_scores(text, level):
    """Return the score of each token that is penalized after `text`, starting from 1."""
    table = build_token_table(text, level)
    processor = RepetitionPenaltyProcessor(table, penalty=2)
    scores = np.ones((1, table.vocab_size), np.float32)
    processor.process_scores(feed_text(processor, table, text).state, scores)
    return {
        token: score
        for token, score in zip(table.tokens, scores[0], strict=True)
        if token and score != 1
    }


def test_penalty_applies_once_per_occurrence():
    assert get_changed_scores("cat, dog, cat", "word") == {"cat": 0.25, "dog": 0.5}


def test_penalty_expires_after_24_words():
    text = " ".join(f"w{index}" for index in range(30))
    assert set(get_changed_scores(text, "word")) == {f"w{index}" for index in range(6, 30)}


@pytest.mark.parametrize(
    ("text", "expected"), [("horse hor", {"s": 0.5}), ("horse ho", {}), ("the th", {})]
)
def test_character_penalty_applies_to_fourth_letter(text, expected):
    assert get_changed_scores(text, "char") == expected


@pytest.mark.parametrize(("model_default", "expected"), [(None, False), (2.0, True)])
def test_model_settings_override_default_penalty(model_default, expected):
    settings = DecodingSettings(repetition_penalty=model_default)
    context = build_context(build_resources(level="subword", settings=settings))
    constraints = context.create_state(None).batch.constraints.constraints
    assert (RepetitionPenaltyProcessor in map(type, constraints)) == expected
