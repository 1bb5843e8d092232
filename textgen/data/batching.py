"""Training batches from a token sequence."""

from functools import lru_cache

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.text.vocabulary import UNKNOWN_ID


class BPTTBatcher:
    """Batches for truncated backpropagation through time, as a pure function of the step.

    Each row continues the same row of the previous batch, so recurrent state can be carried over.
    Each epoch starts at a random offset and wraps around the end of the sequence.

    Args:
        sequence: The training corpus.
        batch_size: The number of rows in a batch.
        sequence_length: The number of target tokens in a row.
        context_length: The number of preceding tokens to include before the targets.
        shuffle_lines: Whether to shuffle the lines in each epoch, if they are independent.
        seed: The seed for the offsets and the line order.
    """

    def __init__(
        self,
        sequence: TokenSequence,
        batch_size: int,
        sequence_length: int,
        context_length: int,
        shuffle_lines: bool,
        seed: int,
    ) -> None:
        self.steps_per_epoch = max(1, round(len(sequence) / (batch_size * sequence_length)))
        self._sequence = sequence
        self._batch_size = batch_size
        self._sequence_length = sequence_length
        self._shuffle_lines = shuffle_lines
        self._seed = seed
        self._column_offsets = np.arange(-context_length, sequence_length)
        self._get_epoch = lru_cache(maxsize=1)(self._build_epoch)

    def __getitem__(self, step: int) -> TokenSequence:
        """Return the batch for `step`, of shape (batch_size, context_length + sequence_length)."""
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        sequence, row_starts = self._get_epoch(epoch)
        positions = row_starts + batch_index * self._sequence_length + self._column_offsets
        return sequence[positions % len(sequence)]

    def _build_epoch(self, epoch: int) -> tuple[TokenSequence, np.ndarray]:
        """Return the epoch's sequence, and each row's start offset with shape (batch_size, 1)."""
        rng = np.random.default_rng([self._seed, epoch])
        sequence = self._sequence
        if self._shuffle_lines:
            sequence = sequence.select_lines(rng.permutation(sequence.line_count))
        epoch_offset = rng.integers(len(sequence))
        row_starts = epoch_offset + np.arange(self._batch_size) * len(sequence) // self._batch_size
        return sequence, row_starts[:, None]


def build_padded_prefixes(
    sequence: TokenSequence, target_positions: np.ndarray, prefix_length: int
) -> np.ndarray:
    """Return the tokens that precede each target within its line, left-padded with zeros.

    Args:
        sequence: The corpus.
        target_positions: Offsets into `sequence`, with shape (batch_size,).
        prefix_length: The number of columns. A longer prefix is truncated at its start.

    Returns:
        An int32 array of shape (batch_size, prefix_length).
    """
    line_indices = sequence.line_offsets.searchsorted(target_positions, side="right") - 1
    line_starts = sequence.line_offsets[line_indices]  # (batch_size,)
    positions = target_positions[:, None] + np.arange(-prefix_length, 0)
    token_ids = sequence.token_ids[np.maximum(positions, 0)]  # (batch_size, prefix_length)
    is_in_line = positions >= line_starts[:, None]
    return np.where(is_in_line, token_ids, UNKNOWN_ID).astype(np.int32)
