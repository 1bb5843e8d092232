from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textgen.text import cached_tokenizer
from textgen.text.cached_tokenizer import CachedTokenizer
from textgen.text.tokenizers import CharacterTokenizer, LowercaseWordTokenizer, WordTokenizer


@pytest.fixture(scope="module", params=["word", "char", "lowercase", "subword"])
def tokenizer(request, subword_tokenizer):
    return {
        "word": WordTokenizer(),
        "char": CharacterTokenizer(),
        "lowercase": LowercaseWordTokenizer(),
        "subword": subword_tokenizer,
    }[request.param]


@given(text=st.text("ab  ,-\n\té\u0301猫", max_size=40))
def test_cached_tokens_equal_uncached_tokens(tokenizer, text):
    # The small limit and the repeated text exercise both cache hits and cache resets.
    with mock.patch.multiple(cached_tokenizer, _MIN_CACHED_TEXT_CHARACTERS=0, _MAX_CACHE_BYTES=500):
        cached = CachedTokenizer(tokenizer)
        for chunk in (text, text[::-1], text):
            tokens, indices = cached.tokenize(chunk)
            assert [tokens[index] for index in indices] == tokenizer.tokenize(chunk)
