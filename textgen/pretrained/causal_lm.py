"""Inference with a frozen causal language model that has been converted to ONNX."""

import json
import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from textgen.errors import TextgenError
from textgen.pretrained.architectures import create_causal_lm_architecture
from textgen.pretrained.architectures.llama import LlamaArchitecture
from textgen.pretrained.architectures.llama_config import LlamaConfig
from textgen.pretrained.hub import CONFIG_NAME, TOKENIZER_NAME, ModelRepository
from textgen.pretrained.kernels.linear import Kernel
from textgen.pretrained.kernels.selection import (
    DEFAULT_KERNEL_PLAN,
    KERNEL_BY_NAME,
    KernelPlan,
    Workload,
    measure_kernel_plan,
)
from textgen.pretrained.kv_cache import KVCache
from textgen.pretrained.runtime.pool import SessionPool
from textgen.pretrained.runtime.session import create_session
from textgen.pretrained.weights import WeightsReader, get_weight_files

# The files of a conversion, besides the config and the tokenizer.
_EMBEDDINGS_NAME = "embeddings.npy"
_KERNEL_PLAN_NAME = "kernels.json"
_DECODER_NAME = "layers-{kernel_name}.onnx"
_LM_HEAD_NAME = "head-{kernel_name}.onnx"

_PREFILL_CHUNK_SIZE = 128  # tokens
# The cache's suffix is copied at every step, so a single sequence merges it into the prefix.
_MAX_SUFFIX_LENGTH = 32
# Kernels are timed on layers whose `hidden_size ** 2` sum to this: about 30 million weights.
_TIMED_SQUARED_HIDDEN_SIZES = 2_500_000


@dataclass(frozen=True)
class ModelRevision:
    """Identifies the exact files of a model. A generator saves this instead of the weights.

    Args:
        name: A repository id on the Hugging Face Hub, or a local directory.
        commit_hash: The repository's commit, or None for a directory.
        sha256: The combined hash of the config, the tokenizer and the weights.
    """

    name: str
    commit_hash: str | None
    sha256: str


class PretrainedLM:
    """A causal language model on ONNX Runtime. Create one with `load_pretrained_lm`.

    Args:
        revision: The files that it was converted from.
        directory: The output of `convert_to_onnx`.
    """

    def __init__(self, revision: ModelRevision, directory: Path) -> None:
        self.revision = revision
        self.tokenizer_json = (directory / TOKENIZER_NAME).read_text("utf-8")
        raw_config = json.loads((directory / CONFIG_NAME).read_bytes())
        self._architecture = create_causal_lm_architecture(raw_config)
        self.config = self._architecture.config
        self.output_layer_count = len(self.config.output_layers)
        self._embeddings = np.load(directory / _EMBEDDINGS_NAME, mmap_mode="r")
        self.kernel_plan = KernelPlan(**json.loads((directory / _KERNEL_PLAN_NAME).read_bytes()))
        self.sessions = SessionPool(directory)
        self._get_decoder(_PREFILL_CHUNK_SIZE)  # raises if it cannot be opened
        self._empty_cache = _create_empty_cache(self.config)

    def prefill(
        self, input_ids: np.ndarray, cache: KVCache | None = None
    ) -> tuple[np.ndarray, KVCache]:
        """Process one sequence of tokens.

        The prediction at position 0 is inaccurate, because very large activations cancel there
        and 8 bits cannot represent the difference. Start with a token whose successor is unscored.

        Args:
            input_ids: (sequence_length,)
            cache: The preceding tokens, with a batch size of 1.

        Returns:
            The hidden states, (sequence_length, output_layer_count, hidden_size), and the new
            cache. `hidden_states[:, -1]` is the input for `compute_logits`.
        """
        cache = cache or self._empty_cache
        shape = (len(input_ids), self.output_layer_count, self.config.hidden_size)
        hidden_states = np.empty(shape, np.float32)
        for start in range(0, len(input_ids), _PREFILL_CHUNK_SIZE):
            chunk = slice(start, start + _PREFILL_CHUNK_SIZE)
            hidden_states[chunk], cache = self._forward(np.asarray(input_ids[chunk])[None], cache)
        return hidden_states, cache

    def decode_step(self, cache: KVCache, token_ids: np.ndarray) -> tuple[np.ndarray, KVCache]:
        """Append one of `token_ids`, (batch_size,), to each sequence in `cache`.

        Sequences that are identical afterwards are computed once, and share their row of the cache.

        Returns:
            The hidden states, (batch_size, output_layer_count, hidden_size), and the new cache.
        """
        batch_size = len(token_ids)
        if batch_size != len(cache.row_indices):
            raise ValueError(
                f"token_ids has batch size {batch_size}, but cache has {len(cache.row_indices)}."
            )
        keys = cache.row_indices * self.config.vocab_size + token_ids
        _, distinct_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
        cache = replace(cache, row_indices=cache.row_indices[distinct_rows])
        hidden_states, cache = self._forward(np.asarray(token_ids)[distinct_rows, None], cache)
        return hidden_states[inverse], replace(cache, row_indices=inverse)

    def compute_logits(self, last_hidden_state: np.ndarray) -> np.ndarray:
        """Project `last_hidden_state`, (token_count, hidden_size), to (token_count, vocab_size)."""
        inputs = self._architecture.prepare_lm_head_inputs(last_hidden_state)
        lm_head = self.sessions.get_session(_get_lm_head_name(self.kernel_plan))
        (logits,) = lm_head.run(None, inputs)
        return logits[0]

    def embed_tokens(self, token_ids: np.ndarray) -> np.ndarray:
        """Return the input embeddings of `token_ids`: (*token_ids.shape, hidden_size)."""
        return np.asarray(self._embeddings[token_ids], np.float32)

    def _get_decoder(self, token_count: int) -> Any:
        """Return the session whose kernel suits `token_count` tokens."""
        filename = _DECODER_NAME.format(kernel_name=self.kernel_plan.select_kernel(token_count))
        return self.sessions.get_session(filename)

    def _forward(self, input_ids: np.ndarray, cache: KVCache) -> tuple[np.ndarray, KVCache]:
        config = self.config
        batch_size, sequence_length = input_ids.shape
        if cache.length + sequence_length > config.max_position_embeddings:
            raise TextgenError(
                f"The base model accepts at most {config.max_position_embeddings:,} tokens "
                "(max_position_embeddings). Use a shorter input."
            )
        if batch_size == 0:
            return np.empty((0, self.output_layer_count, config.hidden_size), np.float32), cache
        if batch_size == 1 and cache.suffix_length >= _MAX_SUFFIX_LENGTH:
            cache = cache.merged
        inputs = self._architecture.prepare_decoder_inputs(self.embed_tokens(input_ids), cache)
        decoder = self._get_decoder(input_ids.size)
        *keys_and_values, hidden_states = decoder.run(None, inputs)
        new_cache = KVCache(
            prefix_keys=cache.prefix_keys,
            prefix_values=cache.prefix_values,
            suffix_keys=keys_and_values[0::2],
            suffix_values=keys_and_values[1::2],
            row_indices=np.arange(batch_size),
        )
        return hidden_states.reshape(-1, self.output_layer_count, config.hidden_size), new_cache


def convert_to_onnx(
    repository: ModelRepository, output_directory: Path, on_progress: Callable[[float], None]
) -> None:
    """Write the files that `PretrainedLM` opens, in 8 bits, for this machine's best kernels.

    Args:
        repository: The model to convert.
        output_directory: An existing directory.
        on_progress: Receives the fraction of the layers that are converted.
    """
    architecture = create_causal_lm_architecture(repository.read_json(CONFIG_NAME))
    weights = WeightsReader(get_weight_files(repository))
    embeddings = architecture.read_embeddings(weights).astype(np.float16)
    np.save(output_directory / _EMBEDDINGS_NAME, embeddings)
    plan = _choose_kernels(architecture.config, weights, embeddings)
    (output_directory / _KERNEL_PLAN_NAME).write_text(json.dumps(plan._asdict()))
    lm_head_path = output_directory / _get_lm_head_name(plan)
    architecture.build_lm_head(weights, KERNEL_BY_NAME[plan.large_batch_kernel]).save(lm_head_path)
    for index, kernel_name in enumerate(plan.kernel_names):
        kernel = KERNEL_BY_NAME[kernel_name]

        def report_progress(fraction: float, index: int = index) -> None:
            on_progress((index + fraction) / len(plan.kernel_names))

        decoder_path = output_directory / _DECODER_NAME.format(kernel_name=kernel_name)
        architecture.build_decoder(weights, kernel, report_progress).save(decoder_path)
    for filename in CONFIG_NAME, TOKENIZER_NAME:
        shutil.copyfile(repository.get_file(filename), output_directory / filename)


def _get_lm_head_name(plan: KernelPlan) -> str:
    """The LM head is one large product, so the kernel for large batches suits any batch size."""
    return _LM_HEAD_NAME.format(kernel_name=plan.large_batch_kernel)


def _choose_kernels(
    config: LlamaConfig, weights: WeightsReader, embeddings: np.ndarray
) -> KernelPlan:
    """Time the kernels on the model's first layers."""
    layer_count = math.ceil(_TIMED_SQUARED_HIDDEN_SIZES / config.hidden_size**2)
    if layer_count > config.num_hidden_layers:  # so small a model is fast with any kernel
        return DEFAULT_KERNEL_PLAN
    config = replace(config, num_hidden_layers=layer_count)
    return measure_kernel_plan(partial(_create_workload, config, weights, embeddings))


def _create_workload(
    config: LlamaConfig, weights: WeightsReader, embeddings: np.ndarray, kernel: Kernel
) -> Workload:
    """Return a function that runs the decoder of `config`, with `kernel`, on some tokens."""
    architecture = LlamaArchitecture(config)
    graph = architecture.build_decoder(weights, kernel, on_progress=lambda _: None)
    session = create_session(graph.serialize(), "base", thread_count=1)
    cache = _create_empty_cache(config)

    def run_layers(token_count: int) -> None:
        inputs_embeds = embeddings[None, :token_count].astype(np.float32)
        session.run(None, architecture.prepare_decoder_inputs(inputs_embeds, cache))

    return run_layers


def _create_empty_cache(config: LlamaConfig) -> KVCache:
    layer_count = config.num_hidden_layers
    return KVCache.create_empty(layer_count, config.num_key_value_heads, config.head_dim)
