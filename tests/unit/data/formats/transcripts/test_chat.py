import pytest

from tests.support.loading import LINES, load_file, load_text

SPEAKERS = ["Ann Lee", "Bo"] * 4
ANDROID_PREFIX = "1/3/21, 9:59 - "
IOS_PREFIX = "[1/3/21, 09:59:00] "


def format_chat(prefix):
    return "".join(f"{prefix}{name}: {line}\n" for name, line in zip(SPEAKERS, LINES, strict=False))


def load_appended_text(prefix, lines):
    """Return what `lines` add to the text of a chat, and check that they add no speaker."""
    documents = load_file("a.txt", format_chat(prefix) + lines)
    assert set(documents.labels) == set(SPEAKERS)
    return " ".join("".join(documents.texts).partition(LINES[7])[2].split())


@pytest.mark.parametrize(
    "prefix",
    [
        "01.03.21, 6:05 nachm. - ",
        "2021. 3. 1. 오후 6:05 - ",
        "2021年3月1日 晚上6:05 - ",
        "18:05, 01/03/2021 - ",
        "1.3.2021 klo 18.05 - ",
        "2021-03-01, 18 h 05 - ",
        "1.03.21 г., 18:05 ч. - ",
        "1/3/21 6:05 de la tarde - ",
        "01-03-2021 - 18:05 - ",
        "١\u200f/٣\u200f/٢٠٢١، ٦:٠٥ م - ",
        "[2021/3/1 下午6:05:00] ",
        "\u200e[21/3/1 (18:05:00)] ",
        "[1 Mar 2021, 6:05\u202fpm] ",
        "(6:05:00 PM) ",
        "2021-03-01 18:05:00: ",
    ],
)
def test_messages_are_recognized_in_any_locale(prefix):
    documents = load_file("a.txt", format_chat(prefix))
    assert documents.texts == [f"{line}\n" for line in LINES[:8]]
    assert documents.labels == SPEAKERS


@pytest.mark.parametrize(
    ("prefix", "entry", "expected_text"),
    [
        (ANDROID_PREFIX, "Bo: <Médias omis>", ""),
        (ANDROID_PREFIX, "Bo: Diese Nachricht wurde gelöscht.", ""),
        (ANDROID_PREFIX, "Bo: VID-20210301-WA0001.mp4 (liitetiedosto)\nOur boat", "Our boat"),
        (ANDROID_PREFIX, "Bo: At six <Mensagem editada>", "At six"),
        (ANDROID_PREFIX, "Ann Lee added Cy", ""),
        (ANDROID_PREFIX, "Bo was rowing all day", "Bo was rowing all day"),
        (ANDROID_PREFIX, 'Bo changed the subject to "Plan: boats"', ""),
        (IOS_PREFIX, "Bo: \u200ekuva jätetty pois", ""),
        (IOS_PREFIX, "Bo: Our boat \u200e<attached: 01-PHOTO.jpg>", "Our boat"),
        (ANDROID_PREFIX, "Bo: <waves an oar>", "<waves an oar>"),
        (ANDROID_PREFIX, "Bo: You deleted the map", "You deleted the map"),
        (ANDROID_PREFIX, "Bo: Gran sent a photo.", "Gran sent a photo."),
        (ANDROID_PREFIX, "Nobody signed this line", "Nobody signed this line"),
        (ANDROID_PREFIX, "Bo: So\nsail 2/3/21, 6:00 - Bo rows", "So sail 2/3/21, 6:00 - Bo rows"),
        (IOS_PREFIX, "Bo: Plan\n[06:15] Tide: low\nrow", "Plan [06:15] Tide: low row"),
    ],
)
def test_only_notices_are_dropped(prefix, entry, expected_text):
    assert load_appended_text(prefix, f"{prefix}{entry}\n") == expected_text


@pytest.mark.parametrize("prefix", ["", ANDROID_PREFIX])
def test_text_before_first_message_is_kept(prefix):
    text = f"{prefix}Our trip\n{format_chat(ANDROID_PREFIX)}"
    assert load_text("a.txt", text).startswith("Our trip\n")


def test_banner_identifies_lines_without_sender_as_notices():
    chat = format_chat(ANDROID_PREFIX)
    text = f"{ANDROID_PREFIX}Alles ist verschlüsselt.\n{chat}{ANDROID_PREFIX}Cy ist beigetreten\n"
    assert load_text("a.txt", text) == load_text("a.txt", chat)


def test_irc_notices_are_dropped_and_actions_are_kept():
    text = "--- Log opened Mon\n10:01 -!- bo has joined\n" + "10:02 <ann> row\n" * 5
    assert load_text("a.log", text + "10:03  * ann rows\n") == "row\n" * 4 + "row * ann rows\n"


def test_numbered_verses_are_unchanged():
    text = "".join(f"[3:{number}] And he said: row\n" for number in range(10, 20))
    assert load_text("a.txt", text) == text


@pytest.mark.parametrize("prefix", ["2021-03-01 21:00 ", ANDROID_PREFIX, IOS_PREFIX])
def test_diary_is_unchanged(prefix):
    text = "".join(
        f"{prefix}Sleep: ok\n{prefix}Wind: low\n{prefix}Wind: high\n{prefix}{line}\n\n"
        for line in LINES
        if len(line) > 30
    )
    assert load_text("a.txt", text) == text


def test_application_log_is_unchanged():
    text = f"{IOS_PREFIX}app.INFO: started\n{IOS_PREFIX}app.ERROR: stopped\n" * 5
    assert load_text("a.log", text) == text
