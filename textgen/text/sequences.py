"""Converting sequences of tokens or ids to model inputs and labels."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from textgen.errors import TextgenError, validate_choice, validate_range
from textgen.messages import Message

PADDING_SIDES = ("pre", "post")
MAX_ARRAY_ELEMENTS = 500_000_000
INT32_MIN = -(2**31)
INT32_MAX = 2**31 - 1


def pad_sequences(
    sequences: Sequence[Sequence[int] | np.ndarray],
    length: int | None = None,
    padding: str = "pre",
    truncating: str = "pre",
    value: int = 0,
) -> np.ndarray:
    """Return an int32 array of shape (len(sequences), length), as Keras's `pad_sequences` does.

    Args:
        sequences: Sequences of token ids.
        length: The length of each row. The default is that of the longest sequence.
        padding: Whether to pad a short sequence at its start ("pre") or its end ("post").
        truncating: Whether to truncate a long sequence at its start ("pre") or its end ("post").
        value: The padding value.
    """
    validate_range("length", length, 1, MAX_ARRAY_ELEMENTS)
    validate_choice("padding", padding, PADDING_SIDES)
    validate_choice("truncating", truncating, PADDING_SIDES)
    validate_range("value", value, INT32_MIN, INT32_MAX)
    length = length or max(map(len, sequences), default=0)
    validate_array_size(len(sequences) * length, "length")
    padded = np.full((len(sequences), length), value, np.int32)
    for row, token_ids in zip(padded, sequences, strict=True):
        truncated = token_ids[-length:] if truncating == "pre" else token_ids[:length]
        start = length - len(truncated) if padding == "pre" else 0
        row[start : start + len(truncated)] = truncated
    return padded


def build_prefix_sequences(sequences: Iterable[Sequence[int]]) -> list[list[int]]:
    """Return every prefix of two or more tokens of each of `sequences`.

    `[[4, 2, 7]]` gives `[[4, 2], [4, 2, 7]]`. The last token of a prefix is the label for the rest.
    """
    sequences = list(sequences)
    validate_array_size(sum(len(token_ids) ** 2 // 2 for token_ids in sequences))
    return [
        list(token_ids[:end]) for token_ids in sequences for end in range(2, len(token_ids) + 1)
    ]


def encode_one_hot(labels: Sequence[int] | np.ndarray, size: int) -> np.ndarray:
    """Return the one-hot encoding of `labels` over `size` classes: float32, (..., size)."""
    label_ids = np.asarray(labels, np.int64)
    if label_ids.size and (label_ids.min() < 0 or label_ids.max() >= size):
        raise TextgenError(
            f"Labels must be between 0 and {size - 1}, but they range from {label_ids.min()} to "
            f"{label_ids.max()}."
        )
    one_hot = np.zeros((*label_ids.shape, size), np.float32)
    np.put_along_axis(one_hot, label_ids[..., None], 1, axis=-1)
    return one_hot


def build_ngrams(tokens: Sequence[str], max_order: int, separator: str = " ") -> list[str]:
    """Return the n-grams of `tokens` for n from 1 to `max_order`, each joined by `separator`."""
    return [
        separator.join(tokens[start : start + order])
        for order in range(1, max_order + 1)
        for start in range(len(tokens) - order + 1)
    ]


def hash_tokens(tokens: Iterable[str], hash_size: int) -> list[int]:
    """Map `tokens` to ids from 1 to `hash_size - 1` with MD5, which is stable across processes."""
    validate_range("hash_size", hash_size, 2, INT32_MAX)
    digests = (hashlib.md5(token.encode(), usedforsecurity=False).digest() for token in tokens)
    return [int.from_bytes(digest) % (hash_size - 1) + 1 for digest in digests]


def validate_array_size(element_count: int, size_parameter: str | None = None) -> None:
    """Raise `TextgenError` if a result is too large to allocate.

    Args:
        element_count: The number of elements in the result.
        size_parameter: The parameter that controls the size, or None if only the input does.
    """
    if element_count <= MAX_ARRAY_ELEMENTS:
        return
    advice = "Use shorter sequences."
    if size_parameter is not None:
        advice = Message("Decrease `{size_parameter}`.", size_parameter=size_parameter)
    message = Message(
        "The result would have {element_count:,} elements, and the limit is {limit:,}. {advice}",
        element_count=element_count,
        limit=MAX_ARRAY_ELEMENTS,
        advice=advice,
    )
    raise TextgenError(message)
