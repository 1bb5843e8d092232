"""Inference in NumPy, saving and loading for the neural classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from textgen.classify.neural.architectures import (
    NetworkConfig,
    build_padded_inputs,
    compute_features,
    truncate_middle,
)
from textgen.classify.preprocessing import TextPreprocessor
from textgen.nn.cells import STATE_COUNTS, CellWeights, project_inputs, scan_layer
from textgen.storage.schema.classifier import NETWORK_CONFIG_SCHEMA
from textgen.storage.schema.training import NETWORK_PREFIX
from textgen.storage.tensors import Tensors, add_prefix, extract_prefixed
from textgen.text.sequences import pad_sequences
from textgen.text.tokenizers import is_word_token
from textgen.text.vocabulary import Vocabulary
from textgen.training.backends import initialize_device

_BATCH_TOKENS = 16_384
# Limits on the values in a file, which may be corrupt.
_MAX_LAYER_COUNT = 8
_MAX_KERNEL_SIZE = 99


@dataclass(frozen=True, eq=False)
class NeuralScorer:
    """Computes logits with a trained network, without importing Keras.

    Args:
        config: The network's configuration.
        vocabulary: Maps tokens to rows of the embedding.
        weights: The network's weights, by name.
        inverse_temperature: Multiplies the logits, to calibrate the probabilities.
    """

    max_passage_tokens: ClassVar[int] = 300  # see `explain_by_occlusion`

    config: NetworkConfig
    vocabulary: Vocabulary
    weights: Tensors
    inverse_temperature: float = 1.0

    def score_texts(
        self, texts: Sequence[str], preprocessor: TextPreprocessor
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return logits of shape (texts, classes), and whether each of `texts` has a known word."""
        vocabulary = self.vocabulary
        documents = [preprocessor.tokenize(text) for text in texts]
        has_known_word = [
            any(is_word_token(token.lstrip()) and token in vocabulary for token in tokens)
            for tokens in documents
        ]
        logits = self.compute_logits([vocabulary.encode(tokens) for tokens in documents])
        return logits, np.array(has_known_word)

    def compute_logits(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """Return calibrated logits of shape (texts, classes) for `sequences` of token ids."""
        sequences = [truncate_middle(token_ids, self.config.max_length) for token_ids in sequences]
        logits = np.zeros((len(sequences), self.config.class_count), np.float32)
        # Longest first, so that each batch has similar lengths and little padding.
        pending_rows = np.argsort([-len(token_ids) for token_ids in sequences])
        while len(pending_rows):
            padded_length = max(1, len(sequences[pending_rows[0]]))
            batch_size = 1 + _BATCH_TOKENS // padded_length
            rows, pending_rows = np.split(pending_rows, [batch_size])
            inputs = build_padded_inputs([sequences[row] for row in rows], padded_length)
            logits[rows] = self.compute_batch_logits(inputs)
        return logits * self.inverse_temperature

    def compute_batch_logits(self, inputs: Tensors) -> np.ndarray:
        """Return uncalibrated logits for `inputs`, which come from `build_padded_inputs`."""
        weights = self.weights
        features = compute_features(
            np,
            self.config,
            weights.__getitem__,
            self._run_recurrent_layer,
            weights["embedding"][inputs["token_ids"].T],
            inputs["mask"],
            inputs["reverse_positions"],
        )
        return features @ weights["output/kernel"] + weights["output/bias"]

    def _run_recurrent_layer(self, layer_name: str, x: np.ndarray) -> np.ndarray:
        cell_type = self.config.cell_type
        sequence_length, batch_size, input_size = x.shape
        weights = CellWeights.from_layer(layer_name, self.weights.__getitem__)
        projected_inputs = project_inputs(weights, x.reshape(-1, input_size))
        zeros = np.zeros((batch_size, self.config.hidden_size), np.float32)
        initial_state = [zeros] * STATE_COUNTS[cell_type]
        outputs, _ = scan_layer(cell_type, weights, projected_inputs, initial_state)
        return outputs.reshape(sequence_length, batch_size, -1)

    def to_keras(self) -> Any:
        """Return an equivalent `keras.Model`, with the calibration folded into its output layer."""
        initialize_device()  # configures Keras, so it must precede the import
        from textgen.classify.neural.keras_model import build_keras_model

        calibrated_weights = {
            name: self.weights[name] * self.inverse_temperature
            for name in ("output/kernel", "output/bias")
        }
        return build_keras_model(self.config, self.weights | calibrated_weights)

    def encode_for_keras(self, documents: Sequence[Sequence[str]]) -> np.ndarray:
        """Convert tokenized `documents` to the input of `to_keras()`, whose id 0 is padding."""
        max_length = self.config.max_length
        sequences = [
            truncate_middle(self.vocabulary.encode(tokens or [""]), max_length) + 1
            for tokens in documents  # an empty one becomes one unknown token
        ]
        return pad_sequences(sequences, max_length if self.config.arch == "dense" else None, "post")

    def get_info(self) -> dict[str, Any]:
        """Return this scorer's entries in `Classifier.info()`."""
        parameter_count = sum(weight.size for weight in self.weights.values())
        return NETWORK_CONFIG_SCHEMA.serialize(self.config) | {"parameters": parameter_count}

    def serialize(self) -> tuple[dict[str, Any], Tensors]:
        """Return this scorer's entries in a checkpoint's header, and its tensors."""
        header = {
            "shape": NETWORK_CONFIG_SCHEMA.serialize(self.config),
            "vocabulary": self.vocabulary.tokens[1:],
            "sharpness": self.inverse_temperature,
        }
        return header, add_prefix(NETWORK_PREFIX, self.weights)

    @classmethod
    def deserialize(cls, header: dict[str, Any], tensors: Tensors) -> Self:
        """Load from a checkpoint's `header` and `tensors`."""
        config = NETWORK_CONFIG_SCHEMA.deserialize(NetworkConfig, header["shape"])
        vocabulary = Vocabulary(header["vocabulary"])
        weights = extract_prefixed(NETWORK_PREFIX, tensors)
        expected_shapes = {
            "embedding": (len(vocabulary), config.embedding_dim),
            "output/kernel": (config.feature_size, config.class_count),
        }
        for name, expected_shape in expected_shapes.items():
            if weights[name].shape != expected_shape:
                raise ValueError(f"{name} has shape {weights[name].shape}, not {expected_shape}")
        if not 1 <= config.layer_count <= _MAX_LAYER_COUNT:
            raise ValueError(f"layer_count={config.layer_count} is out of range")
        if config.kernel_size > _MAX_KERNEL_SIZE:
            raise ValueError(f"kernel_size={config.kernel_size} is out of range")
        return cls(config, vocabulary, weights, header["sharpness"])
