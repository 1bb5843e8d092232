import pytest

from tests.support.files import VERSE_TEXT
from tests.support.form_texts import CLAUSE_TEXT, PLAY_TEXT, PROSE_TEXT, SENTENCES, STANZAS
from tests.support.words import split_words
from textgen.generation.profile import CorpusProfile
from textgen.generation.verse.form_detection import detect_form

COUPLET_TEXT = "\n".join(stanza[index] for stanza in STANZAS for index in (1, 3))
CHAT_TEXT = "\n".join(f"{'AB'[index % 2]}o: {text}" for index, text in enumerate(SENTENCES))
FREE_VERSE_TEXT = "\n".join(
    " ".join(split_words(text)[: 1 + index * 7 % 12]) for index, text in enumerate(SENTENCES)
)
SOURCE_CODE = "".join(f"def f{index}(x):\n    return x + {index}\n" for index in range(50))


@pytest.mark.parametrize(
    ("text", "expected_description"),
    [
        pytest.param(
            VERSE_TEXT,
            "verse: quatrains of 8, 7, 9 and 7 syllables, rhyming ABCB, iambic",
            id="ballads",
        ),
        pytest.param(COUPLET_TEXT, "rhyming AABB", id="couplets"),
        pytest.param(PROSE_TEXT, "prose: sentences of about", id="prose"),
        pytest.param(PLAY_TEXT, "dialogue among 3 speakers", id="play"),
        pytest.param(CHAT_TEXT, "2 speakers, in prose", id="chat"),
        pytest.param(FREE_VERSE_TEXT, "no regular metre", id="free_verse"),
        pytest.param(CLAUSE_TEXT, "clauses of 5 or 7 characters", id="clauses"),
        pytest.param(SOURCE_CODE, "none that is regular", id="source_code"),
    ],
)
def test_form_is_detected(text, expected_description):
    profile = CorpusProfile(level="word", has_word_spaces=text != CLAUSE_TEXT)
    assert expected_description in str(detect_form(text, profile, text))


def test_metre_is_learned_for_each_line_length():
    form = detect_form(VERSE_TEXT, CorpusProfile(level="word"), VERSE_TEXT)
    assert set(form.stress_ngram_counts) == {"7", "8", "9"}


def test_abbreviation_does_not_end_a_sentence():
    text = ("Mr. Finn met Mrs. J. Ward there. " * 6 + "\n\n") * 10
    form = detect_form(text, CorpusProfile(level="word"), text)
    assert form.segment_word_deciles == [7] * 9
