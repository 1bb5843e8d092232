"""A dataset that `keras.Model.fit` can read for any number of epochs, unlike a generator."""

from collections.abc import Callable, Iterator
from functools import cached_property

import keras
import numpy as np

type ExampleBatch = tuple[np.ndarray, np.ndarray]  # inputs and labels


class BatchDataset(keras.utils.PyDataset):
    """Builds each batch when it is requested.

    Args:
        build_batch: Takes the epoch and the index of a batch within it, and returns the batch.
        batch_count: The number of batches in an epoch.
    """

    def __init__(self, build_batch: Callable[[int, int], ExampleBatch], batch_count: int) -> None:
        super().__init__()
        self._build_batch = build_batch
        self._batch_count = batch_count
        self._epoch = 0

    def __len__(self) -> int:
        return self._batch_count

    def __getitem__(self, index: int) -> ExampleBatch:
        return self._build_batch(self._epoch, range(self._batch_count)[index])

    def __next__(self) -> ExampleBatch:
        return next(self._iterator)

    def on_epoch_end(self) -> None:
        """Keras calls this after each epoch."""
        self._epoch += 1

    @cached_property
    def _iterator(self) -> Iterator[ExampleBatch]:
        return iter(self)
