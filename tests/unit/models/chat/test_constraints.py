import pytest

from tests.support.chat_logs import build_turns, format_play
from tests.support.untrained_model import build_untrained_model
from textgen.generation.constraints.base import ConstraintStatus
from textgen.models.chat.constraints import TurnEndCriterion
from textgen.models.chat.dialogue import describe_play


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yes\nNo\n\nANN:", "Yes\nNo"),
        ("Yes\nANN:\nNo", "Yes"),
        ("Tell ANN: no\nAN end\n\n", "Tell ANN: no\nAN end"),
    ],
)
def test_turn_ends_at_a_blank_line_or_a_header_and_streams_neither(text, expected):
    model = build_untrained_model(format_play(build_turns(20)), "char")
    dialogue = describe_play(model.form)
    criterion = TurnEndCriterion(model.token_table, dialogue, can_end=True)
    state = criterion.get_initial_state("")
    generated = ""
    for character in text:
        state, status = criterion.get_next_state(state, character)
        if status == ConstraintStatus.FINISHED:
            break
        generated += character
        assert expected.startswith(dialogue.trim_partial_turn(generated))
    assert criterion.trim_text(generated, character).strip() == expected
