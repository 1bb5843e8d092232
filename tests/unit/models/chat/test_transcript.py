import pytest

from textgen.models.chat import transcript
from textgen.models.chat.transcript import Transcript, Turn

TURNS = [
    Turn("Ann", "Where's the boat?"),
    Turn("Bob", "At the pier."),
    Turn("Ann", "wheres the boat"),
    Turn("Bob", "at the pier"),
    Turn("Bob", "I think"),
    Turn("Cy", "Tea?"),
    Turn("Bob", "Yes"),
    Turn("Ann", "Tea?"),
    Turn("Bob", "No"),
    Turn("Ann", "👍"),
    Turn("Bob", "Good"),
    Turn("", ""),
    Turn("Bob", "Anyone there?"),
]


@pytest.fixture
def index():
    return Transcript(Transcript.from_turns(TURNS).compressed_turns).get_reply_index("Bob")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("WHERE’S THE BOAT", "At the pier."),
        ("👍", "Good"),
        ("👎", None),
        ("Tea?", None),  # it has two answers
        ("at the pier", None),  # Bob followed his own message
        ("", None),
    ],
)
def test_only_reply_is_found_if_it_never_varied(index, message, expected):
    assert index.find_only_reply(message) == expected


def test_similar_exchanges_share_rare_words_with_the_message(index):
    replies = {exchange.reply.text for exchange in index.find_similar_exchanges("more tea", 3)}
    assert replies == {"Yes", "No"}
    assert index.find_similar_exchanges("good morning", 3) == []


def test_usual_partner_is_replied_to_most_often(index):
    assert index.usual_partner == "Ann"


def test_long_transcript_keeps_its_last_turns(monkeypatch):
    monkeypatch.setattr(transcript, "MAX_TRANSCRIPT_CHARACTERS", len("GoodAnyone there?"))
    assert transcript.select_latest_turns(TURNS) == TURNS[-3:]
