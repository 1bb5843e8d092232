import textwrap

from tests.support.loading import BOOK, load_text


def build_gutenberg_text():
    paragraphs = [
        paragraph if "\n" in paragraph else textwrap.fill(paragraph, 60)
        for paragraph in BOOK.removesuffix("\n").split("\n\n")
    ]
    sections = [
        "Title: A",
        "*** START OF THE PROJECT GUTENBERG EBOOK A ***",
        "Produced by Us",
        *paragraphs,
        "*** END OF THE PROJECT GUTENBERG EBOOK A ***",
        "Licence\n",
    ]
    return "\n\n".join(sections)


def test_gutenberg_book_is_loaded_as_unwrapped_paragraphs_and_verse():
    assert load_text("a.txt", build_gutenberg_text()) == BOOK


def test_raw_load_keeps_boilerplate_and_wrapping():
    text = build_gutenberg_text()
    assert load_text("a.txt", text, raw=True) == text
