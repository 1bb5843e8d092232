import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import VERSE_TEXT, build_csv
from tests.support.loading import NUMBERED_LINES, load_file, load_text
from textgen.data.cleaning import redaction
from textgen.data.cleaning.redaction import anchors
from textgen.data.report import LoadReport
from textgen.text.vocabulary import REDACTION_MARK

PRIVATE_STRINGS = [
    "wren.ash+x@mail.example.org",
    "+1 202 555 0143",
    "(202) 555-0143",
    "202.555.0143",
    "020 7946 0958",
    "07700900123",
    "+44 (0)20 7946 0958",
    "01 99 00 12 34",
    "555-0143",
    "4111 1111 1111 1111",
    "4111111111111111",
    "3782-822463-10005",
    "078-05-1120",
    "Xq7vLp29zKm4Tt81bWn3",
    "sk-" + "a1B2" * 8,
    "5d41402abc4b2a76b9719d911017c592",
    "123e4567-e89b-12d3-a456-426614174000",
    "GB82 WEST 1234 5698 7654 32",
]

# The private part of each text is between ⟦ and ⟧.
ANNOTATED_TEXTS = """\
The guest password is ⟦Maple#Harbor7⟧.
Password: ⟦swordfish⟧
my password is ⟦marmalade⟧, don't share it
the password for the upstairs router is ⟦otter99⟧ I think
passphrase: ⟦purple monkey lantern drum⟧
I changed my password to ⟦N3wOne!⟧
He whispered that the password was "⟦open barley⟧".
{"user": "bo", "password": "⟦letmein⟧"}
DB_PASSWORD=⟦rootroot⟧
export PGPASSWORD='⟦a b c d⟧'
Server=db;Pwd=⟦x9!kk⟧;Database=shop
login bo, pw ⟦kettle42⟧
user: bo pass: ⟦kettle42⟧
what's the wifi password?\\nBo: it's ⟦Kettle4242⟧
Password:\\n  ⟦kettle42⟧
Das Passwort ist ⟦Sonne2031⟧
mot de passe : ⟦soleil⟧
Contraseña: ⟦luna77⟧, senha: ⟦lua777⟧, Kennwort: ⟦mond77⟧, wachtwoord: ⟦maan77⟧
The passcode is ⟦7302⟧, and the OTP is ⟦493021⟧.
пароль от почты: ⟦зима2031⟧
密码是⟦abc12345⟧，别忘了
PIN: ⟦0937⟧
the pin for my card is ⟦7 3 0 2⟧
use my pin ⟦7302⟧ at the till
the door code is ⟦5519⟧#
the code for the gate is ⟦5519⟧
Your verification code is ⟦493 021⟧.
⟦493021⟧ is your login code
CVV ⟦318⟧, security code: ⟦204⟧
api_key = "⟦plainletters⟧"
clientSecret: ⟦wQzRTyuPLkmNBvcXZas⟧
The licence key is ⟦AB3D-9KLM-77QP-ZX21⟧.
https://example.org/v1?token=⟦ab12cd34ef⟧&page=2
-----BEGIN PRIVATE KEY-----\\n⟦MIIabcdefghijklmnopqrstuv\\nwxyz==⟧\\n-----END PRIVATE KEY-----
redis://⟦:opensesame⟧@cache:6379/0
https://⟦bo:p@ss/word⟧@example.org/repo
to ⟦NL91ABNA0417164300⟧ please
⟦be68 5390 0754 7034⟧ from me
⟦5555555555554444|09/31|777⟧
⟦5555.5555.5555.4444⟧
7,⟦378282246310005⟧,paid
SSN ⟦219099998⟧, account number: ⟦31926819⟧
Dad's number is ⟦3125550172⟧
⟦3125550172⟧ is my cell
⟦312-555-0172⟧/⟦312-555-0173⟧;⟦(312) 555-0174 ext. 9⟧
Bo Lind, ⟦312 555 0172⟧
⟦+1 312 555 0172⟧ 24 hours a day
⟦+44 7700 900456⟧ or ⟦0044 20 7946 0123⟧
⟦06 39 98 56 78⟧ ou ⟦030 23125 123⟧
⟦ольга@почта.рф⟧, ⟦o'neil@example.ie⟧, ⟦li@163.com⟧
请写信给⟦li@example.cn⟧谢谢
""".splitlines()
ORDINARY_TEXTS = """\
The key is patience, and the secret is butter.
She turned the key: nothing happened.
Key: F#m7b5
The key to the 19th-century novel is money.
You could hear a pin drop in 1916.
The pin is 1200 mm long. Connect pin 13 to pin 1024.
As a token of love: seventeen roses.
The password is incorrect. My password was stolen.
A password is something that you know.
The password is on the fridge, and the password is case-sensitive.
Your password was changed.
The password is 12 characters long.
Forgot your password? Click here.
Password: ********
Das Passwort ist falsch.
password = input("Password: ")
def log_in(user: str, password: str) -> None:
self.password = password
api_key = os.environ["API_KEY"]
sorted(rows, key=lambda row: row[0])
They shall not pass: nobody ever has.
The error code is 5003, and the zip code is 02134-1234.
ISBN 0-19-852663-6, or 0198526636, or 9780198526636
The heights were 210 340 1500.
320 480 1080
412 518 2210 734 921
The draw: 03 17 22 38 45
Sales grew by +2 450 000, then by +12 345 678 901.
Write 00101101 01100110 or 0110100101.
Order 4821937465 shipped at 1700000000.
Part number 312-555-0172
Open 0900-1700 from 01.02.2031 or 03/04/2031 10:30
Pi is 3.141592653589793, and the server is 192.168.100.200.
The call came in 1914-1918.
Use banner@3x.jpg and left-pad@1.3.0.tgz, @bo.
Visit https://example.org:8080/users/@bo today.
Octanol is CH3CH2CH2CH2CH2CH2CH2CH2OH.
1234 5678 9012 3456
""".splitlines()


def redact_text(text):
    texts = [text]
    redaction.redact_pii(texts, LoadReport())
    return texts[0]


def embed_in_text(string):
    return f"{VERSE_TEXT[:900]} ring me on {string}. Café\n"


@pytest.mark.parametrize("private_string", PRIVATE_STRINGS)
def test_private_string_is_redacted_and_counted(private_string):
    documents = load_file("a.txt", embed_in_text(private_string), raw=True)
    assert documents.texts == [embed_in_text(REDACTION_MARK)]
    assert "Masked 1 " in documents.messages[1]


@pytest.mark.parametrize("private_string", PRIVATE_STRINGS)
def test_keep_private_disables_redaction(private_string):
    text = embed_in_text(private_string)
    assert load_text("a.txt", text, keep_private=True) == text


@given(offset=st.integers(0, 200), filler=st.text("ab é\n", max_size=300))
def test_redaction_is_independent_of_block_boundaries(offset, filler):
    prefix = "a " * (anchors._BLOCK_CHARACTERS // 2 - offset // 2) + " " * (offset % 2)
    texts = [f"{prefix}+1 202 555 0143 {filler} Xq7vLp29zKm4Tt81bWn3", "a@example.org"]
    redaction.redact_pii(texts, LoadReport())
    assert texts == [f"{prefix}{REDACTION_MARK} {filler} {REDACTION_MARK}", REDACTION_MARK]


def test_private_label_is_renamed():
    rows = [(line, "Bo" if index % 2 else "ann@example.org") for index, line in NUMBERED_LINES]
    documents = load_file("a.csv", build_csv(rows, ("text", "from")))
    assert set(documents.labels) == {"private 1", "Bo"}


@pytest.mark.parametrize("annotated_text", ANNOTATED_TEXTS)
def test_only_the_private_part_is_redacted(annotated_text):
    annotated_text = annotated_text.replace(r"\n", "\n")
    expected = re.sub("⟦[^⟧]*⟧", REDACTION_MARK, annotated_text)
    assert redact_text(re.sub("[⟦⟧]", "", annotated_text)) == expected
    assert redaction.find_private_spans(expected) == []


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_ordinary_text_is_unchanged(text):
    assert redact_text(text) == text


def test_verse_is_unchanged():
    assert redact_text(VERSE_TEXT) == VERSE_TEXT


@pytest.mark.parametrize("offset", range(0, 60, 3))
def test_each_kind_of_anchor_is_found_at_a_block_boundary(offset):
    padding = " " * (anchors._BLOCK_CHARACTERS - offset)
    text = "password: otter99 b@example.org 312-555-0172 Xq7vLp29zKm4Tt81bWn3"
    assert redact_text(padding + text) == padding + "password: ⬚ ⬚ ⬚ ⬚"


def test_texts_are_redacted_independently():
    texts = ["a\0b", "the password is", "otter99 call", "3125550172", "", "PIN 7302"]
    redaction.redact_pii(texts, LoadReport())
    assert texts == ["a\0b", "the password is", "otter99 call", "3125550172", "", "PIN ⬚"]


def test_alias_differs_from_every_other_label():
    labels = redaction.redact_labels(["private 1", "b@example.org"], LoadReport())
    assert labels == ["private 1", "private 2"]


@pytest.mark.parametrize(
    "unit", ["a", "1", "1 ", "a1", "a@", "a.a@", "://a:", "key=", "password ", "sk-a1", "CH2", "+1"]
)
def test_cost_is_linear(unit):
    def measure_seconds(length):
        start_time = time.process_time()
        redact_text(unit * (length // len(unit)))
        return time.process_time() - start_time

    short_seconds = measure_seconds(2000)
    assert measure_seconds(16_000) < 24 * short_seconds + 0.05  # a quadratic cost has a ratio of 64
