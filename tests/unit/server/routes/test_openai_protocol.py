import pytest

from textgen.server.routes.openai_protocol import OutputBuffer


@pytest.mark.parametrize(("echo", "expected"), [(False, " is"), (True, "The sea is")])
def test_buffer_sends_the_prompt_only_with_echo(echo, expected):
    assert OutputBuffer("The sea", (), echo).append(" is") == expected


def test_buffer_withholds_a_stop_that_spans_pieces():
    buffer = OutputBuffer("The sea", ["e a"], echo=False)
    pieces = [" is", " wide", " and", " cold"]
    streamed_text = "".join(buffer.append(piece) for piece in pieces)
    assert streamed_text == " is wid"
    assert buffer.get_unsent_text("The sea is wide and cold") == ""


def test_buffer_ignores_a_stop_in_the_prompt():
    buffer = OutputBuffer("The sea", ["sea"], echo=True)
    assert buffer.get_unsent_text("The sea is wide") == "The sea is wide"
