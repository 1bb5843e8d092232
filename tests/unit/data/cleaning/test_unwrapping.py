import textwrap

import pytest

from tests.support.loading import PARAGRAPHS, load_text


@pytest.mark.parametrize(
    "block",
    [
        "  PILOT: We shall not clear the bar before the tide has turned.\n  MATE: Then we wait.",
        "Herring landed at the north pier      1,204 barrels     in May\nCod      96 barrels",
    ],
)
def test_speeches_and_table_rows_keep_their_lines(block):
    wrapped_paragraphs = [textwrap.fill(paragraph, 60) for paragraph in PARAGRAPHS]
    text = load_text("a.txt", "\n\n".join([*wrapped_paragraphs, block]))
    assert text == "\n\n".join([*PARAGRAPHS, block])
