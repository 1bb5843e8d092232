import pytest

from tests.support.fake_predictor import LEVELS, build_token_table
from textgen.errors import ParameterError
from textgen.generation.verse.forms import Form
from textgen.generation.verse.lexicon import Lexicon
from textgen.models.subject.words import build_corpus_subject

LEXICON = Lexicon(Form(kind="prose", word_counts={"the": 900, "and": 98, "sea": 1, "bird": 1}))


def build_subject(about, level="word"):
    return build_corpus_subject(about, build_token_table(level=level), LEXICON)


@pytest.mark.parametrize("level", LEVELS)
def test_subject_has_the_known_content_words(level):
    subject = build_subject("The Sea and the birds", level)
    assert subject.weight_by_word == {"sea": 0.5, "bird": 0.5}
    assert subject.notes == ()


@pytest.mark.parametrize("level", LEVELS)
def test_unknown_words_are_reported(level):
    subject = build_subject("sea monsters", level)
    assert subject.weight_by_word == {"sea": 1}
    assert subject.notes == ("The model has not learned these words of `about`: monsters.",)


def test_frequent_word_is_a_subject_by_itself():
    assert build_subject("and").weight_by_word == {"and": 1}


@pytest.mark.parametrize(
    ("about", "message"),
    [
        ("monsters", "`base="),
        ("the monsters", "`base="),
        ("?!", "`base="),
        ("sea " * 51, "at most"),
    ],
)
def test_unusable_subject_is_rejected(about, message):
    with pytest.raises(ParameterError, match=message) as caught:
        build_subject(about)
    assert caught.value.parameter == "about"
