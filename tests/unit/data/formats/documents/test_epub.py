import pytest

from tests.support.documents import build_epub
from tests.support.loading import BOOK, load_file, load_text
from textgen.errors import TextgenError


def build_encryption_member(path):
    return {"META-INF/encryption.xml": f'<e xmlns:x="urn:x"><x:CipherReference URI="{path}"/></e>'}


def test_chapters_are_loaded_in_spine_order_with_line_breaks():
    pages = [f"<p>{paragraph.replace('\n', '<br/>\n')}</p>" for paragraph in BOOK.split("\n\n")]
    assert load_text("a.epub", build_epub(pages)) == BOOK


def test_non_linear_and_repeated_sections_are_skipped_and_counted():
    spine = '<itemref idref="p0" linear="no"/>' + '<itemref idref="p1"/>' * 5000
    documents = load_file("a.epub", build_epub(["Cover", "Chapter"], spine))
    assert documents.texts == ["Chapter\n"]
    assert "Skipped 5,000 auxiliary or repeated sections." in documents.messages


def test_book_with_encrypted_chapter_is_rejected():
    book = build_epub(["Chapter"], extra_members=build_encryption_member("a/p%200.xhtml"))
    with pytest.raises(TextgenError, match="DRM"):
        load_file("a.epub", book)


def test_book_with_rights_file_and_obfuscated_font_is_loaded():
    members = build_encryption_member("a/font.otf") | {"META-INF/rights.xml": "<rights/>"}
    assert load_text("a.epub", build_epub(["Chapter"], extra_members=members)) == "Chapter\n"
