"""The networks' configuration, initial weights and forward pass.

The forward pass is written once, for both `keras.ops` and NumPy. Texts are padded on the right and
pooling is masked. So padding changes no prediction, and no recurrent layer needs a mask, which
would disable cuDNN.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textgen.classify.options import RECURRENT_ARCHITECTURES
from textgen.nn.cells import Array
from textgen.nn.initializers import initialize_dense, initialize_recurrent, sample_uniform
from textgen.storage.tensors import Tensors
from textgen.text.sequences import pad_sequences

_LSTM_GATE_COUNT = 4
# Small, so that a word that is rarely seen in training has little effect.
_TOKEN_EMBEDDING_INIT_LIMIT = 0.05
_CHAR_EMBEDDING_INIT_LIMIT = 0.5


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The architecture and dimensions of a neural classifier.

    Args:
        arch: One of `NEURAL_ARCHITECTURES`.
        vocab_size: The number of token ids, including 0 for an unknown token.
        class_count: The number of classes.
        embedding_dim: The size of a token embedding.
        hidden_size: The number of units or filters in each hidden layer.
        layer_count: The number of layers of a recurrent architecture.
        max_length: The number of tokens that a text is truncated to.
        kernel_size: The width of the convolution of "conv".
    """

    arch: str
    vocab_size: int
    class_count: int
    embedding_dim: int
    hidden_size: int
    layer_count: int
    max_length: int
    kernel_size: int

    @property
    def is_recurrent(self) -> bool:
        """Whether the network has recurrent layers, instead of one layer named "hidden"."""
        return self.arch in RECURRENT_ARCHITECTURES

    @property
    def cell_type(self) -> str:
        """The cell of a recurrent architecture: "rnn", "lstm" or "gru"."""
        return self.arch.removeprefix("bi")

    @property
    def directions(self) -> tuple[str, ...]:
        """The prefixes of the recurrent layers' names."""
        return ("forward", "backward") if self.arch == "bilstm" else ("forward",)

    @property
    def recurrent_input_sizes(self) -> dict[str, int]:
        """The input size of each recurrent layer, by name."""
        if not self.is_recurrent:
            return {}
        output_size = len(self.directions) * self.hidden_size
        return {
            f"{direction}{index}": self.embedding_dim if index == 0 else output_size
            for index in range(self.layer_count)
            for direction in self.directions
        }

    @property
    def hidden_input_size(self) -> int:
        """The input size of the layer named "hidden"."""
        if self.arch == "dense":
            return self.max_length * self.embedding_dim
        if self.arch == "conv":
            return self.kernel_size * self.embedding_dim
        return self.embedding_dim

    @property
    def feature_size(self) -> int:
        """The input size of the output layer."""
        if self.arch in ("dense", "pool"):
            return self.hidden_size
        return 2 * len(self.directions) * self.hidden_size  # max pooling and mean pooling

    @property
    def estimated_parameter_count(self) -> int:
        """An estimate for enforcing size limits. It counts every recurrent cell as an LSTM."""
        recurrent_weights_per_unit = sum(
            _LSTM_GATE_COUNT * (input_size + self.hidden_size)
            for input_size in self.recurrent_input_sizes.values()
        )
        weights_per_unit = recurrent_weights_per_unit + self.hidden_input_size
        return self.vocab_size * self.embedding_dim + weights_per_unit * self.hidden_size


def initialize_weights(config: NetworkConfig, seed: int, is_char_level: bool) -> Tensors:
    """Draw the weights for `config` from `seed`. Embeddings start larger if `is_char_level`."""
    rng = np.random.default_rng(seed)
    limit = _CHAR_EMBEDDING_INIT_LIMIT if is_char_level else _TOKEN_EMBEDDING_INIT_LIMIT
    weights = {"embedding": sample_uniform(rng, limit, config.vocab_size, config.embedding_dim)}
    for name, input_size in config.recurrent_input_sizes.items():
        weights |= initialize_recurrent(rng, name, config.cell_type, input_size, config.hidden_size)
    if not config.is_recurrent:
        weights |= initialize_dense(rng, "hidden", config.hidden_input_size, config.hidden_size)
    return weights | initialize_dense(rng, "output", config.feature_size, config.class_count)


def truncate_middle(token_ids: np.ndarray, max_length: int) -> np.ndarray:
    """Cut `token_ids` to `max_length`, keeping the start and the end, which matter most."""
    if len(token_ids) <= max_length:
        return token_ids
    head_length = max_length // 2
    tail_length = max_length - head_length
    return np.concatenate([token_ids[:head_length], token_ids[-tail_length:]])


def build_padded_inputs(sequences: Sequence[np.ndarray], sequence_length: int) -> Tensors:
    """Pad `sequences` to `sequence_length`. An empty sequence counts as one unknown token.

    Returns:
        Arrays of shape (batch, time): "token_ids", and the "mask" and "reverse_positions" of
        `compute_features`.
    """
    lengths = np.array([[max(1, len(token_ids))] for token_ids in sequences])  # (batch, 1)
    positions = np.arange(sequence_length)
    is_token = positions < lengths
    reverse_positions = np.where(is_token, lengths - 1 - positions, positions)
    return {
        "token_ids": pad_sequences(sequences, sequence_length, "post"),
        "mask": is_token.astype(np.float32),
        "reverse_positions": reverse_positions.astype(np.int32),
    }


def compute_features(
    xp: Any,
    config: NetworkConfig,
    get_weight: Callable[[str], Array],
    run_recurrent_layer: Callable[[str, Array], Array],
    x: Array,
    mask: Array,
    reverse_positions: Array,
) -> Array:
    """Run the layers between the embedding and the output layer: (batch, feature_size).

    Args:
        xp: The array namespace: `numpy` or `keras.ops`.
        config: The network's configuration.
        get_weight: Returns a weight by name.
        run_recurrent_layer: Maps a layer's name and its input to (time, batch, hidden_size).
        x: Token embeddings, of shape (time, batch, embedding_dim).
        mask: 1 for a token and 0 for padding, of shape (batch, time).
        reverse_positions: Indices that reverse each text and leave its padding at the end.
    """
    sequence_length, batch_size, _ = x.shape
    mask = xp.transpose(mask)[:, :, None]  # (time, batch, 1)
    x = x * mask

    def pool_mean(x: Array) -> Array:
        return xp.sum(x * mask, 0) / xp.sum(mask, 0)

    def pool_max(x: Array) -> Array:
        return xp.max(x * mask + (mask - 1), 0)  # padding becomes -1, and no activation is lower

    def apply_hidden_layer(x: Array) -> Array:
        # "dense" has kernel rows for `max_length` positions, and a shorter batch uses the first.
        kernel = get_weight("hidden/kernel")[: x.shape[-1]]
        return xp.maximum(x @ kernel + get_weight("hidden/bias"), 0)

    def flatten_time(x: Array) -> Array:
        return xp.reshape(x, (sequence_length * batch_size, -1))

    def reverse_time(x: Array) -> Array:
        flat_indices = xp.transpose(reverse_positions) * batch_size + xp.arange(batch_size)
        return xp.take(flatten_time(x), flat_indices, axis=0)

    if config.arch == "dense":
        return apply_hidden_layer(xp.reshape(xp.swapaxes(x, 0, 1), (batch_size, -1)))
    if config.arch == "pool":
        return apply_hidden_layer(pool_mean(x))
    if config.arch == "conv":
        padding = config.kernel_size // 2
        x = xp.pad(x, ((padding, padding), (0, 0), (0, 0)))
        shifted = [x[shift : shift + sequence_length] for shift in range(config.kernel_size)]
        windows = xp.concatenate(shifted, -1)  # (time, batch, kernel_size * embedding_dim)
        x = xp.reshape(apply_hidden_layer(flatten_time(windows)), (sequence_length, batch_size, -1))
    if config.is_recurrent:
        for index in range(config.layer_count):
            outputs = run_recurrent_layer(f"forward{index}", x)
            if config.arch == "bilstm":
                backward_outputs = run_recurrent_layer(f"backward{index}", reverse_time(x))
                if index < config.layer_count - 1:  # pooling, after the last layer, ignores order
                    backward_outputs = reverse_time(backward_outputs)
                outputs = xp.concatenate([outputs, backward_outputs], -1)
            x = outputs
    return xp.concatenate([pool_max(x), pool_mean(x)], -1)
