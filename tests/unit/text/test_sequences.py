import pytest

from textgen import text
from textgen.errors import TextgenError


def test_ngrams_include_every_lower_order():
    assert text.ngrams(["a", "b", "c"], 2) == ["a", "b", "c", "a b", "b c"]


def test_pad_rejects_result_above_size_limit():
    with pytest.raises(TextgenError, match="Decrease `length`"):
        text.pad([[1], [2]], 400_000_000)
