"""The Llama family, as two ONNX graphs: the decoder layers and the LM head.

Attention is computed separately over the prefix that the batch shares and over each sequence's
suffix (see `KVCache`), with one softmax across both.
"""

from collections.abc import Callable

import numpy as np

from textgen.pretrained.architectures.llama_config import QKV_PROJECTIONS, LlamaConfig
from textgen.pretrained.graph import GraphBuilder
from textgen.pretrained.kernels.linear import Kernel
from textgen.pretrained.kv_cache import KVCache
from textgen.pretrained.weights import WeightsReader

# The graphs' input names. Cached conversions contain them, so a change needs a new cache version.
_LM_HEAD_INPUT = "hidden_states"
_INPUTS_EMBEDS = "inputs_embeds"
_QUERY_COS = "query_cos"
_QUERY_SIN = "query_sin"
_KEY_COS = "key_cos"
_KEY_SIN = "key_sin"
_CAUSAL_MASK = "causal_mask"
_ROW_INDICES = "row_indices"
_KEY_LENGTHS = "key_lengths"  # of the prefix and the suffix
_PREFIX_QUERY_SHAPE = "prefix_query_shape"
_SUFFIX_QUERY_SHAPE = "suffix_query_shape"
_ATTENTION_OUTPUT_SHAPE = "attention_output_shape"
_PREFIX_KEYS = "prefix_keys{layer_index}"
_PREFIX_VALUES = "prefix_values{layer_index}"
_SUFFIX_KEYS = "suffix_keys{layer_index}"
_SUFFIX_VALUES = "suffix_values{layer_index}"

_MAX_VECTOR_PRODUCTS = 4  # queries per key-value head


class LlamaArchitecture:
    """Builds the graphs, and their inputs, for the model that `config` describes."""

    def __init__(self, config: LlamaConfig) -> None:
        self.config = config
        self._cache_input_names = [
            template.format(layer_index=layer_index)
            for template in (_PREFIX_KEYS, _PREFIX_VALUES, _SUFFIX_KEYS, _SUFFIX_VALUES)
            for layer_index in range(self.config.num_hidden_layers)
        ]

    def read_embeddings(self, weights: WeightsReader) -> np.ndarray:
        """Return the token embeddings in `weights`: (vocab_size, hidden_size)."""
        embeddings = weights["model.embed_tokens.weight"]
        expected_shape = (self.config.vocab_size, self.config.hidden_size)
        if embeddings.shape != expected_shape:
            raise ValueError(
                f"its embeddings have shape {embeddings.shape}, but its config has "
                f"(vocab_size, hidden_size) = {expected_shape}"
            )
        return embeddings

    def build_lm_head(self, weights: WeightsReader, kernel: Kernel) -> GraphBuilder:
        """Build the graph from the last hidden state to logits, from `weights` and `kernel`."""
        name = "model.embed_tokens" if self.config.tie_word_embeddings else "lm_head"
        graph = GraphBuilder("base")
        hidden_states = graph.add_input(_LM_HEAD_INPUT)
        (logits,) = kernel(graph, hidden_states, [weights[f"{name}.weight"]])
        graph.add_output(logits)
        return graph

    def build_decoder(
        self, weights: WeightsReader, kernel: Kernel, on_progress: Callable[[float], None]
    ) -> GraphBuilder:
        """Build the decoder from `weights` and `kernel`, passing `on_progress` the fraction done.

        Its outputs are the new suffix keys and values of each layer in turn, and then the hidden
        states: (batch_size, sequence_length, len(output_layers) * hidden_size).
        """
        return _DecoderBuilder(self.config, weights, kernel).build(on_progress)

    def prepare_lm_head_inputs(self, hidden_states: np.ndarray) -> dict[str, np.ndarray]:
        """Return the LM head's inputs for `hidden_states`: (token_count, hidden_size)."""
        return {_LM_HEAD_INPUT: np.ascontiguousarray(hidden_states[None], np.float32)}

    def prepare_decoder_inputs(
        self, inputs_embeds: np.ndarray, cache: KVCache
    ) -> dict[str, np.ndarray]:
        """Return the decoder's inputs.

        Args:
            inputs_embeds: The new tokens: (batch_size, sequence_length, hidden_size).
            cache: The keys and values of the tokens before them.
        """
        config = self.config
        batch_size, sequence_length, _ = inputs_embeds.shape
        suffix_length = cache.suffix_length
        kv_heads = config.num_key_value_heads
        group_size = config.group_size

        position_ids = np.arange(sequence_length) + cache.length
        # (sequence_length, head_dim / 2)
        angles = np.outer(position_ids, config.inverse_frequencies)
        cos = np.cos(angles).astype(np.float32)
        sin = np.sin(angles).astype(np.float32)

        # The whole prefix is visible to every query, so only the suffix is masked.
        new_suffix_length = suffix_length + sequence_length
        all_masked = np.full((sequence_length, new_suffix_length), -np.inf, np.float32)
        causal_mask = np.triu(all_masked, suffix_length + 1)

        queries_per_row = sequence_length * group_size
        query_count = batch_size * queries_per_row
        product_count = _select_product_count(query_count, kv_heads)
        inputs = {
            _INPUTS_EMBEDS: inputs_embeds,
            _QUERY_COS: cos.repeat(group_size, axis=0),
            _QUERY_SIN: sin.repeat(group_size, axis=0),
            _KEY_COS: cos,
            _KEY_SIN: sin,
            _CAUSAL_MASK: causal_mask.repeat(group_size, axis=0),
            _ROW_INDICES: cache.row_indices,
            _KEY_LENGTHS: np.array([cache.prefix_length, new_suffix_length]),
            _PREFIX_QUERY_SHAPE: np.array(
                [kv_heads, product_count, query_count // product_count, -1]
            ),
            _SUFFIX_QUERY_SHAPE: np.array([kv_heads, batch_size, queries_per_row, -1]),
            _ATTENTION_OUTPUT_SHAPE: np.array([kv_heads, batch_size, sequence_length, -1]),
        }
        prefix_arrays = [array[:, None] for array in cache.prefix_keys + cache.prefix_values]
        arrays = prefix_arrays + cache.suffix_keys + cache.suffix_values
        inputs.update(zip(self._cache_input_names, arrays, strict=True))
        return inputs


def _select_product_count(query_count: int, kv_head_count: int) -> int:
    """Return how many products with the prefix to split each key-value head's queries into."""
    if query_count <= _MAX_VECTOR_PRODUCTS:
        return query_count  # unlike a matrix product, a vector's does not first repack the prefix
    # Threads take whole products, so an odd number leaves one idle. Splitting saves 5% of a step.
    return 2 if kv_head_count % 2 and not query_count % 2 else 1


class _DecoderBuilder:
    """Adds the decoder layers to a graph. The strings in its methods name values in that graph."""

    def __init__(self, config: LlamaConfig, weights: WeightsReader, kernel: Kernel) -> None:
        self.config = config
        self.weights = weights
        self.kernel = kernel
        self.graph = GraphBuilder("base")

    def build(self, on_progress: Callable[[float], None]) -> GraphBuilder:
        graph = self.graph
        layer_count = self.config.num_hidden_layers
        for name in _QUERY_COS, _QUERY_SIN, _KEY_COS, _KEY_SIN, _CAUSAL_MASK:
            graph.add_input(name)
        shape_inputs = _PREFIX_QUERY_SHAPE, _SUFFIX_QUERY_SHAPE, _ATTENTION_OUTPUT_SHAPE
        for name in _KEY_LENGTHS, *shape_inputs, _ROW_INDICES:
            graph.add_input(name, np.int64)

        residual = graph.add_input(_INPUTS_EMBEDS)  # (batch_size, sequence_length, hidden_size)
        zeros = graph.add_node("Sub", residual, residual)  # the fused norm always adds a branch
        residual, normalized = self._add_rms_norm(residual, zeros, "model.layers.0.input_layernorm")
        all_hidden_states = []
        for layer_index in range(layer_count):
            on_progress(layer_index / layer_count)
            layer = f"model.layers.{layer_index}"
            attention_output = self._add_attention(normalized, layer_index)
            residual, normalized = self._add_rms_norm(
                residual, attention_output, f"{layer}.post_attention_layernorm"
            )
            mlp_output = self._add_mlp(normalized, f"{layer}.mlp")
            is_last_layer = layer_index == layer_count - 1
            next_norm = (
                "model.norm" if is_last_layer else f"model.layers.{layer_index + 1}.input_layernorm"
            )
            residual, normalized = self._add_rms_norm(residual, mlp_output, next_norm)
            if layer_index + 1 in self.config.output_layers:
                all_hidden_states.append(normalized if is_last_layer else residual)
        graph.add_output(graph.add_node("Concat", *all_hidden_states, axis=2))
        return graph

    def _add_rms_norm(self, residual: str, branch_output: str, module: str) -> tuple[str, str]:
        """Return `residual + branch_output`, and that sum normalized, from one fused operator."""
        normalized, _, _, new_residual = self.graph.add_multi_output_node(
            "SkipSimplifiedLayerNormalization",
            residual,
            branch_output,
            self.weights[f"{module}.weight"],
            output_count=4,
            epsilon=self.config.rms_norm_eps,
        )
        return new_residual, normalized

    def _add_linears(self, inputs: str, *modules: str) -> list[str]:
        weights = [self.weights[f"{module}.weight"] for module in modules]
        outputs = self.kernel(self.graph, inputs, weights)
        return list(map(self._add_bias, outputs, modules, strict=True))

    def _add_bias(self, states: str, module: str) -> str:
        """Add the bias of the linear layer `module`, if it has one."""
        if module.rpartition(".")[2] not in self.config.biased_projections:
            return states
        return self.graph.add_node("Add", states, self.weights[f"{module}.bias"])

    def _add_mlp(self, hidden_states: str, module: str) -> str:
        gate, up = self._add_linears(hidden_states, f"{module}.gate_proj", f"{module}.up_proj")
        gate = self.graph.add_node("QuickGelu", gate, alpha=1.0)  # SiLU, when alpha is 1
        return self._add_linears(self.graph.add_node("Mul", gate, up), f"{module}.down_proj")[0]

    def _add_attention(self, hidden_states: str, layer_index: int) -> str:
        graph = self.graph
        add_node = graph.add_node
        module = f"model.layers.{layer_index}.self_attn"
        query, key, value = self._add_qkv_projection(hidden_states, module)

        # See `KVCache` for the shapes.
        suffix_keys = self._add_cache_update(_SUFFIX_KEYS.format(layer_index=layer_index), key)
        suffix_values = self._add_cache_update(
            _SUFFIX_VALUES.format(layer_index=layer_index), value
        )
        prefix_keys = graph.add_input(_PREFIX_KEYS.format(layer_index=layer_index))
        prefix_values = graph.add_input(_PREFIX_VALUES.format(layer_index=layer_index))

        # The prefix takes one product for the whole batch, and the suffix one for each sequence.
        prefix_query = add_node("Reshape", query, _PREFIX_QUERY_SHAPE)
        prefix_scores = add_node("MatMul", prefix_query, prefix_keys)
        suffix_scores = add_node("FusedMatMul", query, suffix_keys, transB=1)
        suffix_scores = add_node("Add", suffix_scores, _CAUSAL_MASK)
        suffix_scores = add_node("Reshape", suffix_scores, _PREFIX_QUERY_SHAPE)

        # (kv_heads, product_count, query_count / product_count, prefix_length + suffix_length)
        attention_weights = add_node(
            "Softmax", add_node("Concat", prefix_scores, suffix_scores, axis=3)
        )
        prefix_weights, suffix_weights = graph.add_multi_output_node(
            "Split", attention_weights, _KEY_LENGTHS, output_count=2, axis=3
        )
        prefix_output = add_node("MatMul", prefix_weights, prefix_values)
        suffix_weights = add_node("Reshape", suffix_weights, _SUFFIX_QUERY_SHAPE)
        suffix_output = add_node("MatMul", suffix_weights, suffix_values)

        # (kv_heads, batch_size, sequence_length, group_size * head_dim)
        prefix_output = add_node("Reshape", prefix_output, _ATTENTION_OUTPUT_SHAPE)
        suffix_output = add_node("Reshape", suffix_output, _ATTENTION_OUTPUT_SHAPE)
        output = add_node("Add", prefix_output, suffix_output)
        output = add_node("Transpose", output, perm=[1, 2, 0, 3])
        output = add_node("Reshape", output, [0, 0, -1])  # (batch_size, sequence_length, features)
        return self._add_linears(output, f"{module}.o_proj")[0]

    def _add_qkv_projection(self, hidden_states: str, module: str) -> tuple[str, str, str]:
        """Return the query, key and value, with rotary embeddings applied and heads split.

        The key and the value are (kv_heads, batch_size, sequence_length, head_dim). The query has
        `sequence_length * group_size` on its third axis. With a few tokens, each operator's fixed
        cost matters, so the three are projected and transposed together.
        """
        config = self.config
        graph = self.graph
        kv_heads = config.num_key_value_heads
        # Attention's scale is folded into the last weights that the query is multiplied by.
        attention_scale = config.head_dim**-0.5
        query_scale = 1 if config.has_qk_norm else attention_scale
        weight = self._read_qkv_tensor(module, "weight", query_scale)
        (qkv,) = self.kernel(graph, hidden_states, [weight])
        if config.biased_projections.issuperset(QKV_PROJECTIONS):
            qkv = graph.add_node("Add", qkv, self._read_qkv_tensor(module, "bias", query_scale))
        qkv = graph.add_node("Reshape", qkv, [0, 0, kv_heads, -1])
        qkv = graph.add_node("Transpose", qkv, perm=[2, 0, 1, 3])
        split_sizes = [config.group_size * config.head_dim, config.head_dim, config.head_dim]
        query, key, value = graph.add_multi_output_node(
            "Split", qkv, split_sizes, output_count=3, axis=3
        )
        query = graph.add_node("Reshape", query, [0, 0, -1, config.head_dim])
        if config.has_qk_norm:
            query = self._add_head_norm(query, f"{module}.q_norm", attention_scale)
            key = self._add_head_norm(key, f"{module}.k_norm")
        position_offset = [0]  # the cos and sin inputs start at the first new token
        query = graph.add_node("RotaryEmbedding", query, position_offset, _QUERY_COS, _QUERY_SIN)
        key = graph.add_node("RotaryEmbedding", key, position_offset, _KEY_COS, _KEY_SIN)
        return query, key, value

    def _read_qkv_tensor(self, module: str, name: str, query_scale: float) -> np.ndarray:
        """Join the projections' tensors `name`, with the rows of each key-value head adjacent."""
        query, key, value = (
            self.weights[f"{module}.{projection}.{name}"] for projection in QKV_PROJECTIONS
        )
        grouped_shape = (self.config.num_key_value_heads, -1, *query.shape[1:])
        groups = [tensor.reshape(grouped_shape) for tensor in (query * query_scale, key, value)]
        return np.concatenate(groups, axis=1).reshape(grouped_shape[1:])

    def _add_head_norm(self, heads: str, module: str, scale: float = 1) -> str:
        """Apply the RMS norm `module`, times `scale`, to the last axis of `heads`."""
        weight = self.weights[f"{module}.weight"] * scale
        epsilon = self.config.rms_norm_eps
        return self.graph.add_node("SimplifiedLayerNormalization", heads, weight, epsilon=epsilon)

    def _add_cache_update(self, input_name: str, new_states: str) -> str:
        """Reorder the cached suffix `input_name`, append `new_states`, and output the result."""
        graph = self.graph
        cached_states = graph.add_node("Gather", graph.add_input(input_name), _ROW_INDICES, axis=1)
        states = graph.add_node("Concat", cached_states, new_states, axis=2)
        graph.add_output(states)
        return states
