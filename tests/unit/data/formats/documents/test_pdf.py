import io

import pypdf
import pytest

from tests.support.documents import build_pdf, format_pdf_page
from tests.support.loading import load_file, load_text
from textgen.data.formats.documents import pdf
from textgen.errors import TextgenError

PAGES = [["One gull", "Two gulls", "", "Three gulls", "Four gulls"], ["Five gulls", "1914"]]
EXPECTED_TEXT = "".join(f"{line}\n" for lines in PAGES for line in lines)
DOCUMENT = build_pdf(map(format_pdf_page, PAGES))


def encrypt_pdf(user_password):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(DOCUMENT))
    writer.encrypt(user_password, "owner", algorithm="AES-128")
    buffer = io.BytesIO()
    writer.write(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["a.pdf", "download"])
def test_lines_and_stanza_breaks_are_loaded(name):
    assert load_text(name, DOCUMENT) == EXPECTED_TEXT


def test_page_numbers_and_pages_without_text_are_counted():
    pages = [[*lines, "", f"- {number} -"] for number, lines in enumerate(PAGES, 7)]
    documents = load_file("a.pdf", build_pdf(map(format_pdf_page, [*pages, []])))
    assert documents.texts == [EXPECTED_TEXT]
    assert documents.messages[1:] == ["Skipped 1 PDF page with no text.", "Dropped 2 page numbers."]


def test_pdf_that_opens_without_password_is_loaded():
    assert load_text("a.pdf", encrypt_pdf("")) == EXPECTED_TEXT


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (encrypt_pdf("secret"), "password-protected"),
        (build_pdf([""]), "OCR"),
        (DOCUMENT[:200], "corrupt PDF"),
        (build_pdf(["q Q " * 1_000_000]), "exceeds the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_pdf_error_gives_cause(content, expected_message):
    with pytest.raises(TextgenError, match=expected_message):
        load_file("a.pdf", content)


def test_time_limit_stops_pages_that_share_a_stream(monkeypatch):
    monkeypatch.setattr(pdf, "_BASE_CPU_SECONDS", 0.05)
    monkeypatch.setattr(pdf, "_CPU_SECONDS_PER_MEGABYTE", 0)
    with pytest.raises(TextgenError, match="CPU time"):
        load_file("a.pdf", build_pdf([format_pdf_page(["a"] * 2000)], repeat_count=200))
