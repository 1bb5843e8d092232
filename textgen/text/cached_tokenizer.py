"""Fast tokenization of a large corpus, by caching the tokens of each space-delimited segment.

On the Penn Treebank (5 MB), tokenizing and encoding by word takes 0.17 s instead of 0.60 s.
"""

from array import array
from collections import defaultdict
from itertools import count

import numpy as np

from textgen.text.tokenizers import NEWLINE, Tokenizer
from textgen.text.vocabulary import IndexedTokens

_MIN_CACHED_TEXT_CHARACTERS = 200_000
_MAX_CACHE_BYTES = 100_000_000
_ENTRY_OVERHEAD_BYTES = 150
_TOKEN_INDEX_BYTES = 4
_BLOCK_BYTES = 20_000  # small enough for a block's segments to stay in the CPU cache
_SEPARATOR = b"\xff"  # never occurs in UTF-8


class CachedTokenizer(dict[bytes, bytes]):
    """Produces the same tokens as `tokenizer`, but tokenizes each distinct segment only once.

    The cache maps a UTF-8 segment to its token indices, packed as bytes because those are the
    fastest to concatenate. It is a dict with `__missing__`, so a cache hit runs no Python code.

    Args:
        tokenizer: A tokenizer in which a space after a non-space character starts a new token.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._reset_cache()

    def tokenize(self, text: str) -> IndexedTokens:
        """Split `text` into tokens. A short text bypasses the cache."""
        if len(text) < _MIN_CACHED_TEXT_CHARACTERS:
            tokens = self._tokenizer.tokenize(text)
            return IndexedTokens(tokens, np.arange(len(tokens)))
        if self._cache_bytes > _MAX_CACHE_BYTES:
            self._reset_cache()

        # The first segment has no leading space, so it cannot share the cache.
        first_segment, separator, remainder = _mark_segments(text).partition(_SEPARATOR)
        first_tokens = self._tokenizer.tokenize(first_segment.decode(errors="surrogatepass"))
        packed_blocks = [self._pack_token_indices(first_tokens)]
        start = 0
        while separator and start <= len(remainder):
            end = remainder.find(_SEPARATOR, start + _BLOCK_BYTES)
            if end == -1:
                end = len(remainder)
            segments = remainder[start:end].split(_SEPARATOR)
            packed_blocks.append(b"".join(map(self.__getitem__, segments)))
            start = end + 1
        indices = np.frombuffer(b"".join(packed_blocks), np.uintc)
        return IndexedTokens(list(self._index_by_token), indices)

    def __missing__(self, segment: bytes) -> bytes:
        # "a" is a placeholder for the preceding text, whose tokens end before the space.
        tokens = self._tokenizer.tokenize("a " + segment.decode(errors="surrogatepass"))[1:]
        packed_indices = self._pack_token_indices(tokens)
        self[segment] = packed_indices
        self._cache_bytes += _ENTRY_OVERHEAD_BYTES + len(segment)
        return packed_indices

    def _pack_token_indices(self, tokens: list[str]) -> bytes:
        self._cache_bytes += _TOKEN_INDEX_BYTES * len(tokens)
        return array("I", map(self._index_by_token.__getitem__, tokens)).tobytes()

    def _reset_cache(self) -> None:
        self.clear()
        self._index_by_token: dict[str, int] = defaultdict(count().__next__)
        self._cache_bytes = 0


def _mark_segments(text: str) -> bytes:
    """Encode `text`, with `_SEPARATOR` for each space that follows no space or newline."""
    data = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8).copy()
    is_space = data == ord(" ")
    is_boundary = is_space[1:] & ~is_space[:-1] & (data[:-1] != ord(NEWLINE))
    data[1:] |= is_boundary * np.uint8(ord(_SEPARATOR))  # a masked assignment, without branches
    return data.tobytes()
