"""A frozen sentence encoder. A classifier saves its weights, so prediction needs no download."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from textgen.errors import import_extra
from textgen.parallel import get_core_count
from textgen.pretrained.architectures import bert, get_encoder_converter
from textgen.pretrained.cache import get_cached_result
from textgen.pretrained.encoder_config import (
    EncoderConfig,
    read_encoder_config,
    read_module_directories,
)
from textgen.pretrained.hub import (
    CONFIG_NAME,
    WEIGHTS_NAME,
    ModelRepository,
    ProgressCallback,
    ignore_progress,
)
from textgen.pretrained.pooling import pool_hidden_states
from textgen.pretrained.runtime.session import create_session, import_onnxruntime, is_cuda_available
from textgen.pretrained.tokenizer import load_tokenizer
from textgen.pretrained.weights import WeightsReader, get_weight_files
from textgen.storage.schema.pretrained import (
    ENCODER_CONFIG_SCHEMA,
    ENCODER_MEAN_TENSOR,
    ENCODER_SCALE_TENSOR,
)
from textgen.storage.tensors import Tensors
from textgen.text.files import PathLike

_TOKENIZATION_CHUNK_SIZE = 4096  # texts
_MAX_BATCH_TOKENS = 512
_MAX_THREADS = 16
# A generous bound, so that truncating by characters first does not change the tokens.
_MAX_CHARACTERS_PER_TOKEN = 30

# Quantization is used if its mean squared error on these texts is below this fraction of their
# variance. RoBERTa exceeds it, because of a few outlier activations.
_MAX_QUANTIZATION_ERROR = 0.05
_PRECISIONS_DIRECTORY_NAME = "encoder-precisions-1"  # increment if the test or the kernel changes
_CALIBRATION_TEXTS = (
    "The soup was cold, and nobody came to take it away.",
    "Shares fell 3% on Monday after the bank raised its rates.",
    "what a goal!!! best match of the year",
    "Could you tell me how to reset my password?",
    "A slow film, but its last hour is worth the wait.",
    "Storms are expected along the coast tonight.",
)


class SentenceEncoder:
    """Maps texts to embeddings, as `sentence_transformers.SentenceTransformer` does.

    Args:
        config: The configuration of the tokenizer, the transformer and the pooling.
        weights: The tensors of the transformer and any dense layers. An older classifier's
            also include a mean and a scale, which standardize the embeddings.
    """

    def __init__(self, config: EncoderConfig, weights: Tensors) -> None:
        self.config = config
        self.weights = weights
        hidden_size = weights[bert.WORD_EMBEDDINGS].shape[1]
        self.embedding_dim: int = self._pool(np.ones((1, 1, hidden_size), np.float32)).shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return SentenceEncoder, (self.config, self.weights)  # a session cannot be pickled

    @classmethod
    def from_pretrained(
        cls, name_or_path: PathLike, on_progress: ProgressCallback = ignore_progress
    ) -> SentenceEncoder:
        """Load a model, quantized to 8 bits if that is accurate enough.

        Args:
            name_or_path: A local directory, or a repository id on the Hugging Face Hub.
            on_progress: Receives the progress of the download.
        """
        # Check the dependencies and the config first, so that the large download is not wasted.
        import_onnxruntime("encoder")
        import_extra("tokenizers", "encoder")
        repository = ModelRepository.from_name_or_path(name_or_path, "encoder", on_progress)
        with repository.translate_errors():
            raw_config = repository.read_json(CONFIG_NAME)
            converter = get_encoder_converter(raw_config)
            bert_config = converter.convert_config(raw_config)
            module_directories = read_module_directories(repository)
            config = read_encoder_config(repository, bert_config, module_directories)

            dense_paths = [
                repository.get_file(f"{directory}/{WEIGHTS_NAME}")
                for directory in module_directories.dense
            ]
            weight_paths = get_weight_files(repository)
            weights = _read_dense_weights(dense_paths)
            weights |= converter.convert_weights(raw_config, WeightsReader(weight_paths))

            int8_encoder = cls(replace(config, use_int8=True), weights)
            # The test takes as long as the rest of loading.
            precision = get_cached_result(
                _PRECISIONS_DIRECTORY_NAME,
                [*dense_paths, *weight_paths],
                lambda: _select_precision(cls(config, weights), int8_encoder),
                key=(raw_config, config, is_cuda_available("encoder")),
            )
        return int8_encoder if precision == "int8" else cls(config, weights)

    @classmethod
    def from_record(cls, record: Mapping[str, Any], weights: Tensors) -> SentenceEncoder:
        """Restore an encoder from its `weights` and `to_record()`. Other keys are ignored."""
        known_items = {key: record[key] for key in ENCODER_CONFIG_SCHEMA.attribute_by_key}
        return cls(ENCODER_CONFIG_SCHEMA.deserialize(EncoderConfig, known_items), weights)

    def to_record(self) -> dict[str, Any]:
        """Return the config as it is saved in a classifier's header."""
        return ENCODER_CONFIG_SCHEMA.serialize(self.config)

    def encode(
        self, texts: Sequence[str], on_progress: Callable[[float], None] | None = None
    ) -> np.ndarray:
        """Return (len(texts), embedding_dim). No text's embedding depends on the other texts.

        Args:
            texts: The texts, which are truncated to `config.max_seq_length` tokens.
            on_progress: Receives the fraction of `texts` that is encoded.
        """
        return self._standardize(self._compute_unit_embeddings(texts, on_progress))

    def _standardize(self, embeddings: np.ndarray) -> np.ndarray:
        embeddings -= self.weights.get(ENCODER_MEAN_TENSOR, 0)
        embeddings /= self.weights.get(ENCODER_SCALE_TENSOR, 1)
        return embeddings

    def _compute_unit_embeddings(
        self, texts: Sequence[str], on_progress: Callable[[float], None] | None
    ) -> np.ndarray:
        embeddings = np.zeros((len(texts), self.embedding_dim), np.float32)
        encode_batch = partial(self._encode_batch, self._session)  # created before threads start
        encoded_count = 0
        # One batch per core is 20% faster than splitting each batch across the cores.
        with ThreadPoolExecutor(min(get_core_count(), _MAX_THREADS)) as pool:
            for start in range(0, len(texts), _TOKENIZATION_CHUNK_SIZE):
                chunk = slice(start, start + _TOKENIZATION_CHUNK_SIZE)
                token_ids = self._tokenize(texts[chunk])
                index_batches = list(_batch_by_length(token_ids))
                batches = ([token_ids[index] for index in indices] for indices in index_batches)
                outputs = pool.map(encode_batch, batches)
                for indices, batch_embeddings in zip(index_batches, outputs, strict=True):
                    embeddings[chunk][indices] = batch_embeddings
                    encoded_count += len(indices)
                    if on_progress:
                        on_progress(encoded_count / len(texts))
        return embeddings

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        max_characters = self.config.max_seq_length * _MAX_CHARACTERS_PER_TOKEN
        texts = [self.config.prompt + text[:max_characters] for text in texts]
        # The tokenizer rejects unpaired surrogates.
        texts = [text.encode(errors="replace").decode() for text in texts]
        if self.config.do_lower_case:
            texts = [text.lower() for text in texts]
        return [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]

    def _encode_batch(self, session: Any, input_ids: list[list[int]]) -> np.ndarray:
        (hidden_states,) = session.run(None, bert.prepare_inputs(np.array(input_ids), self.weights))
        return self._pool(hidden_states)

    def _pool(self, hidden_states: np.ndarray) -> np.ndarray:
        return pool_hidden_states(
            hidden_states, self.config.pooling_modes, self.config.dense_activations, self.weights
        )

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self.config.tokenizer_json, self.config.max_seq_length, "encoder")

    @cached_property
    def _session(self) -> Any:
        # MatMulIntegerToFloat is implemented only for the CPU.
        use_int8 = self.config.use_int8 and not is_cuda_available("encoder")
        graph = bert.build_graph(self.config, self.weights, use_int8)
        return create_session(graph.serialize(), "encoder", thread_count=1)


def _read_dense_weights(paths: Sequence[Path]) -> Tensors:
    weights = {}
    for index, path in enumerate(paths):
        weights_reader = WeightsReader([path])
        for name in weights_reader.names:
            weights[f"dense.{index}.{name}"] = weights_reader[name]
    return weights


def _select_precision(float_encoder: SentenceEncoder, int8_encoder: SentenceEncoder) -> str:
    """Return "int8" or "float32". It raises if the config, tokenizer and weights do not match."""
    expected = float_encoder.encode(_CALIBRATION_TEXTS)
    actual = int8_encoder.encode(_CALIBRATION_TEXTS)
    error = np.mean((actual - expected) ** 2) / expected.var(axis=0).mean()
    return "int8" if error < _MAX_QUANTIZATION_ERROR else "float32"


def _batch_by_length(token_ids: list[list[int]]) -> Iterator[list[int]]:
    """Yield indices of equally long sequences, which need no padding. Empty ones are skipped."""
    indices_by_length = defaultdict(list)
    for index, sequence in enumerate(token_ids):
        if sequence:
            indices_by_length[len(sequence)].append(index)
    for length, indices in indices_by_length.items():
        batch_size = max(1, _MAX_BATCH_TOKENS // length)
        for start in range(0, len(indices), batch_size):
            yield indices[start : start + batch_size]
