import pytest

from tests.support.loading import STANZAS, load_text

POEMS = "\n\n".join(STANZAS) + "\n"
HEADER = "The Project Gutenberg Etext of Oars\n\n"
SMALL_PRINT = "**START**THE SMALL PRINT!**START**\nNo warranty.\n*END*THE SMALL PRINT! V1*END*\n"
END_LINE = "\nEnd of Project Gutenberg's Oars\n"
RECENT_BOOK = (
    f"{HEADER}*** START OF THIS PROJECT GUTENBERG EBOOK OARS ***\n{POEMS}"
    "*** END OF THIS PROJECT GUTENBERG EBOOK OARS ***\nProject Gutenberg's terms.\n\nMore terms.\n"
)


@pytest.mark.parametrize(
    "text", [HEADER + SMALL_PRINT + POEMS + END_LINE, POEMS + END_LINE + SMALL_PRINT]
)
def test_small_print_is_dropped_before_or_after_the_book(text):
    assert load_text("a.txt", text) == POEMS


def test_text_around_books_is_kept():
    text = f"My preface\n{RECENT_BOOK}\n{RECENT_BOOK}\n{POEMS}"
    loaded_text = load_text("a.txt", text)
    assert loaded_text.startswith(f"My preface\n\n{POEMS}\n{POEMS}")
    assert loaded_text.count(POEMS) == 3
    assert "Gutenberg" not in loaded_text
