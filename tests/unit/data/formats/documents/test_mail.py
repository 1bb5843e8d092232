from email.message import EmailMessage

import pytest

from tests.support.files import write_file
from tests.support.loading import load_file, load_text
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions

BODY = "Dear Zoë,\n\nFrom here the pier looks small."
SEPARATOR = b"From ann Mon Jan  4 09:00:00 2021\n"


def build_message(body=BODY, **content_options):
    message = EmailMessage()
    message["From"] = "Ann"
    message.set_content(body, **content_options)
    return message


def build_mbox(*messages):
    return b"\n".join(
        SEPARATOR + message.as_bytes().replace(b"\nFrom ", b"\n>From ") for message in messages
    )


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "latin-1"])
@pytest.mark.parametrize("name", ["a.mbox", "Sent"])
def test_each_body_in_mbox_is_decoded(name, charset, cte):
    message = build_message(charset=charset, cte=cte)
    assert load_file(name, build_mbox(message, message)).texts == [BODY + "\n\n"] * 2


@pytest.mark.parametrize("line_ending", [b"\r\n", b"\r"])
def test_mbox_is_split_with_any_line_ending(line_ending):
    mbox = build_mbox(build_message(), build_message()).replace(b"\n", line_ending)
    assert load_file("a.mbox", mbox).texts == [BODY + "\n\n"] * 2


def test_one_alternative_is_loaded_without_attachments():
    message = build_message()
    message.add_alternative("<p>The same</p>", subtype="html")
    message.add_attachment("A list", filename="a.txt")
    documents = load_file("a.eml", message.as_bytes().replace(b"\n", b"\r\n"))
    assert documents.texts == [BODY + "\n\n"]
    assert "1 attachment" in documents.messages[-1]


@pytest.mark.parametrize(
    ("content_type", "payload"),
    [
        ("text/html", "<style>p{}</style><p>The caf&eacute; is\nshut</p>"),
        ("text/plain; format=flowed", "The café \nis shut"),
        ("text/plain; charset=unknown-8bit", "The café is shut"),
    ],
)
def test_body_is_rendered_by_content_type(content_type, payload):
    assert load_text("a.eml", f"Content-Type: {content_type}\n\n{payload}") == "The café is shut\n"


def test_each_mbox_is_a_class():
    paths = [
        write_file(f"{name}.mbox", build_mbox(*[build_message(f"Some {name} mail")] * 2))
        for name in ("good", "junk")
    ]
    examples = load_documents(paths, LoadOptions(for_classifier=True))
    assert examples.labels == ["good", "good", "junk", "junk"]


def test_letter_that_starts_like_headers_is_unchanged():
    text = "From: Ann\nTo: Bo\nReceived: Tuesday\n\nFrom here at 9:00\nBo: come home.\n"
    assert load_text("a.txt", text) == text


def test_raw_load_keeps_headers():
    assert load_text("a.eml", build_message().as_bytes(), raw=True).startswith("From: Ann")
