"""The mapping between tokens and integer ids."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, repeat
from typing import NamedTuple

import numpy as np

UNKNOWN_ID = 0  # also the padding id
NEWLINE_ID = 1  # in a generator's vocabulary, which reserves the first id for the line feed
REDACTION_MARK = "⬚"  # replaces private data. A token that contains it is never learned.


class IndexedTokens(NamedTuple):
    """The sequence `[tokens[index] for index in indices]`, in a form that is fast to encode."""

    tokens: Sequence[str]
    indices: np.ndarray


class Vocabulary:
    """A list of tokens, whose indices are their ids.

    Args:
        tokens: The tokens for ids 1 and up. Id 0 represents every other token and decodes to "".
    """

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = ["", *tokens]

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, token: object) -> bool:
        return token in self.token_to_id

    @cached_property
    def token_to_id(self) -> dict[str, int]:
        """The id of each token, excluding id 0."""
        return dict(zip(self.tokens[1:], count(1)))

    def encode(self, tokens: Sequence[str]) -> np.ndarray:
        """Return the int32 id of each of `tokens`, or `UNKNOWN_ID` if it has none."""
        token_ids = map(self.token_to_id.get, tokens, repeat(UNKNOWN_ID))
        return np.fromiter(token_ids, np.int32, len(tokens))

    def decode(self, token_ids: Iterable[int]) -> list[str]:
        """Return the token for each of `token_ids`."""
        return [self.tokens[token_id] for token_id in token_ids]

    @classmethod
    def fit_encode(
        cls,
        documents: Iterable[Sequence[str] | IndexedTokens],
        max_size: int | None = None,
        reserved_tokens: Sequence[str] = (),
        exclude_redacted: bool = False,
    ) -> tuple[Vocabulary, list[np.ndarray]]:
        """Build a vocabulary and encode `documents` with it, in one pass over them.

        Tokens are sorted by descending frequency, and then by first occurrence.

        Args:
            documents: The tokens of each document.
            max_size: The maximum number of tokens, including `reserved_tokens` but not id 0.
            reserved_tokens: Tokens that get the first ids, regardless of frequency.
            exclude_redacted: Whether to exclude tokens that contain `REDACTION_MARK`.

        Returns:
            The vocabulary, and each document's ids in the smallest unsigned dtype that fits.
        """
        # Encode with provisional ids, which are assigned in order of first occurrence.
        provisional_id_by_token: dict[str, int] = defaultdict(count().__next__)
        assign_id = provisional_id_by_token.__getitem__
        for token in reserved_tokens:
            assign_id(token)
        encoded_documents = []
        for document in documents:
            tokens = document.tokens if isinstance(document, IndexedTokens) else document
            token_ids = np.fromiter(map(assign_id, tokens), np.uint32, len(tokens))
            token_ids = token_ids.astype(np.min_scalar_type(len(provisional_id_by_token)))
            if isinstance(document, IndexedTokens):
                token_ids = token_ids[document.indices]
            encoded_documents.append(token_ids)
        distinct_tokens = list(provisional_id_by_token)

        # Select the most frequent tokens.
        counts = np.zeros(len(distinct_tokens), np.int64)
        for token_ids in encoded_documents:
            np.add.at(counts, token_ids, 1)
        counts[: len(reserved_tokens)] = np.iinfo(np.int64).max
        selected_ids = np.argsort(-counts, kind="stable")
        if exclude_redacted:
            is_allowed = np.array([REDACTION_MARK not in token for token in distinct_tokens])
            selected_ids = selected_ids[is_allowed[selected_ids]]
        selected_ids = selected_ids[:max_size]

        # Map provisional ids to final ids, in place to limit peak memory.
        final_ids = np.zeros(len(distinct_tokens), np.min_scalar_type(len(selected_ids)))
        final_ids[selected_ids] = np.arange(1, len(selected_ids) + 1)
        for index, token_ids in enumerate(encoded_documents):
            encoded_documents[index] = final_ids[token_ids]
        vocabulary = cls(distinct_tokens[token_id] for token_id in selected_ids.tolist())
        return vocabulary, encoded_documents
