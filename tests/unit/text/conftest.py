import pytest

from tests.support.files import VERSE_TEXT
from textgen.text.tokenizers import SubwordTokenizer


@pytest.fixture(scope="session")
def subword_tokenizer():
    return SubwordTokenizer.train([VERSE_TEXT])
