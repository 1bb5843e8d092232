"""Training batches for the neural classifiers, bucketed by length."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from textgen.classify.neural.architectures import NetworkConfig, build_padded_inputs
from textgen.training.task import Batch, sample_dropout_mask

_BUCKET_QUANTILES = (0.4, 0.75, 0.95, 1.0)
# The training step is compiled once for each bucket, so a small dataset gets a single bucket.
_MAX_PADDED_TOKENS_FOR_ONE_BUCKET = 200_000
_MAX_BATCHES_FOR_ONE_BUCKET = 20


class BucketedBatcher:
    """Builds the batch for any step, dropout masks included, as a pure function of the step.

    Args:
        sequences: The token ids of each text.
        targets: The class index of each text.
        config: The network's configuration.
        batch_size: The number of texts in every batch.
        dropout: The dropout rate of the pooled features. Embeddings get half of it.
        token_dropout: The probability that a token is replaced with the unknown token.
        seed: Determines the shuffling and the masks.
    """

    def __init__(
        self,
        sequences: Sequence[np.ndarray],
        targets: np.ndarray,
        config: NetworkConfig,
        *,
        batch_size: int,
        dropout: float,
        token_dropout: float,
        seed: int,
    ) -> None:
        self._sequences = sequences
        self._targets = targets
        self._config = config
        self._batch_size = batch_size
        self._dropout = dropout
        self._token_dropout = token_dropout
        self._seed = seed
        self._rows_by_padded_length = _assign_buckets(sequences, batch_size)
        self._get_epoch_plan = lru_cache(maxsize=1)(self._plan_epoch)
        self.steps_per_epoch = len(self._get_epoch_plan(0))

    def get_batch(self, step: int) -> Batch:
        """Return the batch for `step`, which counts from the start of the run."""
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        padded_length, rows = self._get_epoch_plan(epoch)[batch_index]
        config = self._config
        rng = np.random.default_rng([self._seed, step, 1])  # the 1 distinguishes it from an epoch
        inputs = build_padded_inputs([self._sequences[row] for row in rows], padded_length)
        inputs["token_ids"] *= rng.random(inputs["token_ids"].shape) >= self._token_dropout
        inputs["embedding_dropout_mask"] = sample_dropout_mask(
            rng, self._dropout / 2, len(rows), config.embedding_dim
        )
        inputs["feature_dropout_mask"] = sample_dropout_mask(
            rng, self._dropout, len(rows), config.feature_size
        )
        inputs["targets"] = self._targets[rows]
        return Batch(inputs, {}, len(rows))

    def _plan_epoch(self, epoch: int) -> list[tuple[int, np.ndarray]]:
        """Return the padded length and the rows of each batch of `epoch`."""
        rng = np.random.default_rng([self._seed, epoch])
        batches = []
        for padded_length, bucket_rows in self._rows_by_padded_length.items():
            batch_count = math.ceil(len(bucket_rows) / self._batch_size)
            # np.resize fills the last batch by repeating the first rows.
            batch_rows = np.resize(rng.permutation(bucket_rows), (batch_count, self._batch_size))
            batches += [(padded_length, rows) for rows in batch_rows]
        return [batches[index] for index in rng.permutation(len(batches))]


def _assign_buckets(sequences: Sequence[np.ndarray], batch_size: int) -> dict[int, np.ndarray]:
    """Return the indices of the `sequences` in each bucket, by the bucket's padded length."""
    lengths = np.array([max(1, len(token_ids)) for token_ids in sequences])
    is_small = (
        len(lengths) * lengths.max() <= _MAX_PADDED_TOKENS_FOR_ONE_BUCKET
        or len(lengths) <= _MAX_BATCHES_FOR_ONE_BUCKET * batch_size
    )
    quantiles = [1] if is_small else _BUCKET_QUANTILES
    padded_lengths = np.unique(np.quantile(lengths, quantiles, method="higher"))
    bucket_indices = padded_lengths.searchsorted(lengths)
    return {
        int(padded_length): np.flatnonzero(bucket_indices == index)
        for index, padded_length in enumerate(padded_lengths)
    }
