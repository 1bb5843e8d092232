"""The defaults of the options that the user leaves unset when training a neural classifier."""

import math
from typing import NamedTuple

import numpy as np

from textgen.classify.neural.architectures import NetworkConfig
from textgen.classify.options import ClassifyOptions
from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.training.device import Device
from textgen.training.schedule import Schedule
from textgen.training.task import MAX_PARAMETER_COUNT


class _LevelDefaults(NamedTuple):
    max_length: int
    embedding_dim: int
    kernel_size: int
    token_dropout_ratio: float  # relative to the dropout rate


_CHAR_DEFAULTS = _LevelDefaults(
    max_length=1024, embedding_dim=32, kernel_size=7, token_dropout_ratio=0.1
)
_WORD_AND_SUBWORD_DEFAULTS = _LevelDefaults(
    max_length=512, embedding_dim=64, kernel_size=3, token_dropout_ratio=0.5
)

_HIDDEN_SIZE = 64
_CONV_FILTER_COUNT = 128
_DENSE_LENGTH_QUANTILE = 0.98
_DROPOUT = 0.5
_SLOW_FIT_DROPOUT = 0.2

_SMALL_DATASET_EXAMPLES = 10_000
_LARGE_DATASET_EXAMPLES = 50_000
_LARGE_DATASET_TOKENS = 2_000_000

_OPTIMIZER = "adam"
_LEARNING_RATE_BY_OPTIMIZER = {"adam": 0.005, "muon": 0.005, "rmsprop": 0.003, "sgd": 0.1}
_MIN_STEPS = 250
_MAX_WARMUP_STEPS = 10
_EVALUATION_COUNT = 8
_MAX_EVALUATION_COUNT = 100
_EARLY_STOPPING_PATIENCE = 4


def select_network_config(
    options: ClassifyOptions,
    *,
    vocab_size: int,
    class_count: int,
    sequence_lengths: np.ndarray,
    pretrained_embedding_dim: int | None,
) -> NetworkConfig:
    """Return the network's configuration.

    Args:
        options: The user's options, which take precedence.
        vocab_size: The size of the vocabulary.
        class_count: The number of classes.
        sequence_lengths: The number of tokens in each training text.
        pretrained_embedding_dim: The dimension of the pretrained word vectors, if there are any.
    """
    defaults = _get_level_defaults(options)
    max_length = defaults.max_length
    if options.arch == "dense":  # it has weights for each position
        typical_length = int(np.quantile(sequence_lengths, _DENSE_LENGTH_QUANTILE))
        max_length = min(max_length, max(2, typical_length))
    hidden_size = _CONV_FILTER_COUNT if options.arch == "conv" else _HIDDEN_SIZE
    config = NetworkConfig(
        arch=options.arch,
        vocab_size=vocab_size,
        class_count=class_count,
        embedding_dim=options.embedding_size or pretrained_embedding_dim or defaults.embedding_dim,
        hidden_size=options.units or hidden_size,
        layer_count=options.layers or 1,
        max_length=options.max_length or max_length,
        kernel_size=defaults.kernel_size,
    )
    if config.estimated_parameter_count > MAX_PARAMETER_COUNT:
        raise TextgenError(
            Message(
                "The network would have about {count:,} parameters, and the limit is {limit:,}. "
                "Reduce `units`, `layers` or `max_length`.",
                count=config.estimated_parameter_count,
                limit=MAX_PARAMETER_COUNT,
            )
        )
    return config


def select_batch_size(example_count: int, device: Device) -> int:
    """Return the default batch size for `example_count` training examples on `device`."""
    if device.is_gpu and example_count > _LARGE_DATASET_EXAMPLES:
        return 256
    return 32 if example_count < _SMALL_DATASET_EXAMPLES else 64


def select_dropout_rates(options: ClassifyOptions, freeze_embeddings: bool) -> tuple[float, float]:
    """Return the dropout rate and the token dropout rate for `options` and `freeze_embeddings`."""
    dropout = options.dropout
    if dropout is None:
        dropout = _SLOW_FIT_DROPOUT if _fits_slowly(options, freeze_embeddings) else _DROPOUT
    return dropout, dropout * _get_level_defaults(options).token_dropout_ratio


def select_schedule(
    options: ClassifyOptions, steps_per_epoch: int, token_count: int, freeze_embeddings: bool
) -> Schedule:
    """Return the training schedule.

    Args:
        options: The user's options, which take precedence. `epochs` disables early stopping.
        steps_per_epoch: The number of batches in an epoch.
        token_count: The number of tokens in the training texts.
        freeze_embeddings: Whether the embedding table is excluded from training.
    """
    epoch_count = 2 if token_count > _LARGE_DATASET_TOKENS else 4  # more tokens need fewer passes
    if _fits_slowly(options, freeze_embeddings):
        epoch_count *= 2
    epoch_count = max(epoch_count, math.ceil(_MIN_STEPS / steps_per_epoch))
    total_steps = (options.epochs or epoch_count) * steps_per_epoch
    evaluation_count = options.epochs or _EVALUATION_COUNT
    optimizer = options.optimizer or _OPTIMIZER
    return Schedule(
        total_steps=total_steps,
        steps_per_epoch=steps_per_epoch,
        evaluation_count=min(evaluation_count, _MAX_EVALUATION_COUNT, total_steps),
        early_stopping_patience=None if options.epochs else _EARLY_STOPPING_PATIENCE,
        optimizer=optimizer,
        learning_rate=options.learning_rate or _LEARNING_RATE_BY_OPTIMIZER[optimizer],
        warmup_steps=min(_MAX_WARMUP_STEPS, total_steps // 10),
        decay_fraction=1.0,
        time_limit_seconds=options.time,
    )


def _get_level_defaults(options: ClassifyOptions) -> _LevelDefaults:
    return _CHAR_DEFAULTS if options.level == "char" else _WORD_AND_SUBWORD_DEFAULTS


def _fits_slowly(options: ClassifyOptions, freeze_embeddings: bool) -> bool:
    """Characters and frozen word vectors need more epochs, and less dropout."""
    return options.level == "char" or freeze_embeddings
