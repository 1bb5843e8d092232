import pytest

from tests.support.loading import load_text
from textgen.errors import TextgenError


def format_srt(cues):
    return "".join(
        f"{number}\n00:00:{number:02},000 --> 00:00:{number + 1:02},000\n{cue}\n\n"
        for number, cue in enumerate(cues, 1)
    )


@pytest.mark.parametrize(
    "cues",
    [
        ["From 00:10:00,000 to 00:20:00,000 we slept.", "Good."],
        ["Row.", "Row.", "Row."],
        [r"Open D:\notes\Home now", "{sic} x < y"],
        ["How many?", "3", "4"],
        ["(я не знаю)", "(to herself)"],
    ],
)
def test_speech_is_loaded_as_written(cues):
    assert load_text("a.srt", format_srt(cues)).splitlines() == cues


def test_one_repeated_line_is_not_a_roll_up():
    assert load_text("a.srt", format_srt(["Row.", "Row.\nHarder."])) == "Row.\nRow. Harder.\n"


def test_cue_numbers_are_dropped_without_blank_lines():
    assert load_text("a.srt", format_srt(["One", "Two"]).replace("\n\n", "\n")) == "One\nTwo\n"


def test_automatic_captions_are_loaded_once():
    text = (
        "WEBVTT\nKind: captions\n\n00:01.000 --> 00:01.990\n \nrow<00:01.500><c> on</c>\n\n"
        "00:01.990 --> 00:02.000\nrow on\n \n\n00:02.000 --> 00:03.000\nrow on\nto shore\n"
    )
    assert load_text("a.vtt", text) == "row on\nto shore\n"


def test_subviewer_times_are_dropped():
    text = "0:00:01.000,0:00:02.500\nRow on\nto shore\n\n0:00:03.000,0:00:04.000\n12\n"
    assert load_text("a.sbv", text) == "Row on to shore\n12\n"


@pytest.mark.parametrize("text", [format_srt(["[waves]"]), "WEBVTT\n", "[Script Info]\nTitle: A\n"])
def test_subtitles_without_speech_are_rejected(text):
    with pytest.raises(TextgenError, match="has no text"):
        load_text("a.srt", text)


def test_prose_that_quotes_cues_is_unchanged():
    text = "On subtitles\nA cue has\nthree parts,\nlike this:\n\n" + format_srt(["One", "Two"])
    assert load_text("a.txt", text) == text
