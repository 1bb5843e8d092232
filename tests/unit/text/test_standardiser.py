import pytest

from textgen.errors import ParameterError
from textgen.text import Standardiser


@pytest.mark.parametrize(
    ("step", "text", "expected"),
    [
        ("strip_html", "A<br />b &amp; c < d <3", "a b & c < d <3"),
        ("strip_punctuation", "Don't-go!", "don't go"),
        ("stop_words", "The harbour and the ship", "harbour ship"),
        ("stem", "running ships", "run ship"),
        ("lemmatise", "geese were", "goose be"),
        ("spell", "a beautifull mornning", "a beautiful morning"),
    ],
)
def test_step_transforms_text(step, text, expected):
    assert Standardiser(**{step: True})(text).split() == expected.split()


@pytest.mark.parametrize("step", ["stop_words", "stem", "lemmatise", "spell"])
def test_step_rejects_unsupported_language(step):
    with pytest.raises(ParameterError, match="`language=xx`"):
        Standardiser(**{step: True}, language="xx")("word")
