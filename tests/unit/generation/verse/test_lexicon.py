import pytest

from textgen.generation.verse.forms import Form
from textgen.generation.verse.lexicon import Lexicon

FORM = Form(kind="verse", word_counts={"house": 40, "hound": 30, "kerry": 28, "once": 1})


def test_prefix_frequency_sums_matching_words():
    lexicon = Lexicon(FORM)
    assert lexicon.sum_prefix_frequencies("hou") == pytest.approx(0.7)
    assert lexicon.sum_prefix_frequencies("hox") == 0


def test_only_recurring_words_that_are_rare_in_general_have_keyness():
    lexicon = Lexicon(FORM, extra_words=["house", "table", "Hound"])
    words = ["house", "table", "hound", "kerry", "once"]
    assert [word for word in words if lexicon.compute_keyness(word) > 0] == ["kerry"]


def test_keyness_requires_extra_words():
    assert Lexicon(FORM).compute_keyness("kerry") == 0
