import pytest

from textgen.generation.verse.pronunciation import PronunciationDictionary
from textgen.generation.verse.rhymes import RhymeIndex

WORDS = ["wind", "mind", "sinned", "sea", "see", "tree", "blorple", "purple", "lov'd", "gloved"]


@pytest.fixture(scope="module")
def pronunciations():
    return PronunciationDictionary(WORDS, is_english=True)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        pytest.param("sea", ["tree"], id="excludes_homophones"),
        pytest.param("lov'd", ["gloved"], id="respells_elision"),
        pytest.param("wind", ["sinned"], id="prefers_common_variant"),
        pytest.param("blorple", ["purple"], id="uses_spelling_of_unknown_word"),
    ],
)
def test_find_rhymes(pronunciations, word, expected):
    assert RhymeIndex(WORDS, pronunciations).find_rhymes([word]) == expected


def test_rhymes_with_accepts_any_variant(pronunciations):
    assert pronunciations["wind"].rhymes_with(pronunciations["mind"])


def test_syllables_are_counted_for_words_outside_dictionary(pronunciations):
    assert pronunciations.count_syllables("Blorple, lov'd") == 3


def test_syllables_are_counted_in_other_languages():
    pronunciations = PronunciationDictionary((), is_english=False)
    assert pronunciations.count_syllables("Мороз и солнце, día de sol") == 8
