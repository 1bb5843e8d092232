"""Deterministic training and validation splits of a token sequence."""

import math
from itertools import pairwise

import numpy as np

from textgen.data.token_sequence import TokenSequence

_SPLIT_SEED = 0
_MAX_VALIDATION_BLOCKS = 16
_TOKENS_PER_EXTRA_BLOCK = 200
_BOUNDARY_CONTEXT_TOKENS = 200  # on each side: longer than any n-gram in the overlap filter
_SUBSAMPLE_TOLERANCE = 1.1
_MAX_TURNS_PER_BLOCK = 20
_MIN_TURN_BLOCKS = 4


def split_train_validation(
    sequence: TokenSequence, validation_tokens: int, by_line: bool = False
) -> tuple[TokenSequence, TokenSequence]:
    """Return the training part and the validation part of `sequence`.

    Args:
        sequence: The corpus.
        validation_tokens: The approximate length of the validation part.
        by_line: Whether to hold out random single lines. Otherwise a few evenly spaced blocks are
            held out, aligned to line boundaries where the lines are short enough.
    """
    if by_line:
        return _split_lines(sequence, validation_tokens, max_block_lines=1)
    offsets = [0, *_compute_block_boundaries(sequence, validation_tokens), len(sequence)]
    blocks = [sequence[start:end] for start, end in pairwise(offsets)]
    train = TokenSequence.concatenate(blocks[::2])
    validation = TokenSequence.concatenate(blocks[1::2])
    return train, validation


def split_conversation(
    sequence: TokenSequence, validation_tokens: int
) -> tuple[TokenSequence, TokenSequence]:
    """Like `split_train_validation`, but hold out blocks of whole lines, which are messages."""
    return _split_lines(sequence, validation_tokens, _MAX_TURNS_PER_BLOCK)


def extract_boundary_contexts(sequence: TokenSequence, validation_tokens: int) -> TokenSequence:
    """Return the tokens around each block boundary of `split_train_validation`.

    Neither part of the split contains the n-grams that cross a boundary. `sequence` and
    `validation_tokens` must be the arguments of that split.
    """
    contexts = [
        sequence[max(0, boundary - _BOUNDARY_CONTEXT_TOKENS) : boundary + _BOUNDARY_CONTEXT_TOKENS]
        for boundary in _compute_block_boundaries(sequence, validation_tokens)
    ]
    return TokenSequence.concatenate(contexts)


def subsample_sequence(
    sequence: TokenSequence, max_tokens: int, by_line: bool = False
) -> TokenSequence:
    """Return at most about `max_tokens` of `sequence`, in single lines if `by_line` is true."""
    if len(sequence) <= _SUBSAMPLE_TOLERANCE * max_tokens:
        return sequence
    _, sample = split_train_validation(sequence, max_tokens, by_line)
    return sample


def _split_lines(
    sequence: TokenSequence, validation_tokens: int, max_block_lines: int
) -> tuple[TokenSequence, TokenSequence]:
    """Hold out random blocks of consecutive lines."""
    line_count = sequence.line_count
    validation_line_count = max(1, round(line_count * validation_tokens / len(sequence)))
    block_lines = min(max_block_lines, math.ceil(validation_line_count / _MIN_TURN_BLOCKS))
    block_count = math.ceil(line_count / block_lines)
    block_starts = np.random.default_rng(_SPLIT_SEED).permutation(block_count) * block_lines
    line_indices = (block_starts[:, None] + np.arange(block_lines)).ravel()
    line_indices = line_indices[line_indices < line_count]
    train = sequence.select_lines(np.sort(line_indices[validation_line_count:]))
    validation = sequence.select_lines(np.sort(line_indices[:validation_line_count]))
    return train, validation


def _compute_block_boundaries(sequence: TokenSequence, validation_tokens: int) -> list[int]:
    """Return the start and end offset of each validation block, in ascending order."""
    block_count = min(_MAX_VALIDATION_BLOCKS, 1 + validation_tokens // _TOKENS_PER_EXTRA_BLOCK)
    block_length = validation_tokens // block_count
    # The midpoints of `block_count` equal intervals of the valid start offsets.
    max_start = len(sequence) - block_length
    starts = (2 * np.arange(block_count) + 1) * max_start // (2 * block_count)
    boundaries = np.column_stack([starts, starts + block_length]).ravel()  # (2 * block_count,)

    # Move each boundary to the next line start, if that is less than half a block away.
    next_line_indices = sequence.line_offsets.searchsorted(boundaries)
    line_starts = sequence.line_offsets[np.minimum(next_line_indices, sequence.line_count)]
    is_near = np.abs(line_starts - boundaries) < block_length // 2
    return np.sort(np.where(is_near, line_starts, boundaries)).tolist()
