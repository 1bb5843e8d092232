"""BERT as an ONNX graph, and the conversion of related encoders to BERT's names."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from textgen.pretrained.graph import OMITTED, GraphBuilder
from textgen.pretrained.kernels.linear import add_per_token_linears
from textgen.pretrained.validation import DISABLED, validate_config
from textgen.pretrained.weights import WeightsReader
from textgen.storage.tensors import Tensors

WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
_POSITION_EMBEDDINGS = "embeddings.position_embeddings.weight"
_TOKEN_TYPE_EMBEDDINGS = "embeddings.token_type_embeddings.weight"
_RELATIVE_ATTENTION_BIAS = "encoder.relative_attention_bias.weight"  # MPNet: (buckets, heads)

_BUCKETS_PER_DIRECTION = 16
_EXACT_BUCKETS = 8  # these hold one distance each, and the rest are logarithmic
_BUCKETS_PER_DOUBLING = 2

# The graph's input names.
_INPUTS_EMBEDS = "inputs_embeds"
_POSITION_BIAS = "position_bias"

_BERT_KEY_BY_DISTILBERT_KEY = {
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
}
_TENSOR_NAME_SUBSTITUTIONS = {
    r"^(bert|distilbert|roberta|mpnet)\.": "",  # the prefix of a model saved with a task head
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"^transformer\.": "encoder.",
    r"\.(q_lin|attn\.q)\.": ".self.query.",
    r"\.(k_lin|attn\.k)\.": ".self.key.",
    r"\.(v_lin|attn\.v)\.": ".self.value.",
    r"\.(out_lin|attn\.o)\.": ".output.dense.",
    r"\.(sa_layer_norm|attention\.LayerNorm)\.": ".attention.output.LayerNorm.",
    r"\.ffn\.lin1\.": ".intermediate.dense.",
    r"\.ffn\.lin2\.": ".output.dense.",
    r"\.output_layer_norm\.": ".output.LayerNorm.",
}
_BACKBONE_TENSOR_PATTERN = r"(embeddings|encoder)\..*\.(weight|bias)"


@dataclass(frozen=True, kw_only=True)
class BertConfig:
    """The fields of `transformers.BertConfig` that the graph needs, and the maximum token count."""

    num_hidden_layers: int
    num_attention_heads: int
    layer_norm_eps: float
    max_seq_length: int


@dataclass(frozen=True, kw_only=True)
class BertConverter:
    """Converts the config and weights of a model in the BERT family.

    Args:
        positions_follow_padding_index: Whether position ids start at `pad_token_id + 1`, as in
            RoBERTa, and not at 0.
    """

    positions_follow_padding_index: bool

    def convert_config(self, config: dict[str, Any]) -> BertConfig:
        """Validate `config`, a parsed config.json. Absent keys take transformers' defaults."""
        config = {_BERT_KEY_BY_DISTILBERT_KEY.get(key, key): value for key, value in config.items()}
        validate_config(
            config,
            hidden_act=("gelu", None),
            position_embedding_type=("absolute", None),
            is_decoder=DISABLED,
            quantization_config=DISABLED,
            auto_map=DISABLED,
        )
        return BertConfig(
            num_hidden_layers=config["num_hidden_layers"],
            num_attention_heads=config["num_attention_heads"],
            layer_norm_eps=float(config.get("layer_norm_eps", 1e-12)),
            max_seq_length=config["max_position_embeddings"] - self._get_position_offset(config),
        )

    def convert_weights(self, config: dict[str, Any], weights_reader: WeightsReader) -> Tensors:
        """Return the tensors of `weights_reader` in float16, under BERT's names, without any head.

        Position embeddings that the model with this `config` never uses are dropped.
        """
        weights = {}
        for original_name in weights_reader.names:
            name = original_name
            for pattern, replacement in _TENSOR_NAME_SUBSTITUTIONS.items():
                name = re.sub(pattern, replacement, name)
            if re.fullmatch(_BACKBONE_TENSOR_PATTERN, name):
                weights[name] = weights_reader[original_name].astype(np.float16)
        position_offset = self._get_position_offset(config)
        weights[_POSITION_EMBEDDINGS] = weights[_POSITION_EMBEDDINGS][position_offset:]
        return weights

    def _get_position_offset(self, config: dict[str, Any]) -> int:
        return config.get("pad_token_id", 1) + 1 if self.positions_follow_padding_index else 0


def build_graph(config: BertConfig, weights: Tensors, use_int8: bool) -> GraphBuilder:
    """Build the graph from `prepare_inputs` to the last hidden state.

    Args:
        config: The model's configuration.
        weights: Its tensors, from `BertConverter.convert_weights`.
        use_int8: Whether to quantize the linear layers.
    """
    return _EncoderBuilder(config, weights, use_int8).build()


def prepare_inputs(input_ids: np.ndarray, weights: Tensors) -> dict[str, np.ndarray]:
    """Embed `input_ids`, (batch_size, sequence_length) without padding, with `weights`."""
    sequence_length = input_ids.shape[1]
    word_embeddings = weights[WORD_EMBEDDINGS][input_ids].astype(np.float32)
    inputs_embeds = word_embeddings + weights[_POSITION_EMBEDDINGS][:sequence_length]
    if _TOKEN_TYPE_EMBEDDINGS in weights:
        inputs_embeds += weights[_TOKEN_TYPE_EMBEDDINGS][0]
    inputs = {_INPUTS_EMBEDS: inputs_embeds}
    if _RELATIVE_ATTENTION_BIAS in weights:
        bias_by_bucket = weights[_RELATIVE_ATTENTION_BIAS].T.astype(np.float32)
        buckets = _compute_relative_position_buckets(sequence_length)
        inputs[_POSITION_BIAS] = bias_by_bucket[None, :, buckets]  # (1, heads, queries, keys)
    return inputs


def _compute_relative_position_buckets(sequence_length: int) -> np.ndarray:
    positions = np.arange(sequence_length)
    relative_positions = positions - positions[:, None]  # (queries, keys)
    distances = abs(relative_positions)
    doublings = np.log2(np.maximum(distances, _EXACT_BUCKETS) / _EXACT_BUCKETS)
    log_buckets = _EXACT_BUCKETS + (_BUCKETS_PER_DOUBLING * doublings).astype(int)
    buckets = np.minimum(distances, np.minimum(log_buckets, _BUCKETS_PER_DIRECTION - 1))
    return np.where(relative_positions > 0, buckets + _BUCKETS_PER_DIRECTION, buckets)


class _EncoderBuilder:
    """Adds the encoder layers to a graph. The strings in its methods name values in that graph."""

    def __init__(self, config: BertConfig, weights: Tensors, use_int8: bool) -> None:
        self.config = config
        self.weights = weights
        self.use_int8 = use_int8
        self.graph = GraphBuilder("encoder")

    def build(self) -> GraphBuilder:
        graph = self.graph
        # (batch_size, sequence_length, hidden_size)
        hidden_states = self._add_layer_norm(graph.add_input(_INPUTS_EMBEDS), "embeddings")
        has_position_bias = _RELATIVE_ATTENTION_BIAS in self.weights
        position_bias = graph.add_input(_POSITION_BIAS) if has_position_bias else OMITTED
        for layer_index in range(self.config.num_hidden_layers):
            layer = f"encoder.layer.{layer_index}"
            context = self._add_attention(hidden_states, position_bias, f"{layer}.attention.self")
            hidden_states = self._add_output(context, hidden_states, f"{layer}.attention.output")
            intermediate = self._add_intermediate(hidden_states, f"{layer}.intermediate")
            hidden_states = self._add_output(intermediate, hidden_states, f"{layer}.output")
        graph.add_output(hidden_states)
        return graph

    def _add_attention(self, hidden_states: str, position_bias: str, module: str) -> str:
        projections = [f"{module}.query", f"{module}.key", f"{module}.value"]
        query, key, value = self._add_matmuls(hidden_states, *projections)
        qkv_bias = np.concatenate([self._get_tensor(f"{name}.bias") for name in projections])
        key_padding_mask = OMITTED
        return self.graph.add_node(
            "MultiHeadAttention",
            query,
            key,
            value,
            qkv_bias,
            key_padding_mask,
            position_bias,
            num_heads=self.config.num_attention_heads,
        )

    def _add_intermediate(self, hidden_states: str, module: str) -> str:
        (product,) = self._add_matmuls(hidden_states, f"{module}.dense")
        # FastGelu is the tanh approximation, which is within 0.001 of GELU.
        return self.graph.add_node("FastGelu", product, self._get_tensor(f"{module}.dense.bias"))

    def _add_output(self, inputs: str, residual: str, module: str) -> str:
        """Return `LayerNorm(dense(inputs) + residual)`."""
        (product,) = self._add_matmuls(inputs, f"{module}.dense")
        # The fused SkipLayerNormalization takes four times as long as these three operators.
        output = self.graph.add_node("Add", product, self._get_tensor(f"{module}.dense.bias"))
        output = self.graph.add_node("Add", output, residual)
        return self._add_layer_norm(output, module)

    def _add_layer_norm(self, inputs: str, module: str) -> str:
        return self.graph.add_node(
            "LayerNormalization",
            inputs,
            self._get_tensor(f"{module}.LayerNorm.weight"),
            self._get_tensor(f"{module}.LayerNorm.bias"),
            epsilon=self.config.layer_norm_eps,
        )

    def _add_matmuls(self, inputs: str, *modules: str) -> list[str]:
        """Return `inputs @ weight.T` for each of the linear `modules`, without its bias."""
        weights = [self._get_tensor(f"{module}.weight") for module in modules]
        if self.use_int8:
            return add_per_token_linears(self.graph, inputs, weights)
        return [self.graph.add_node("MatMul", inputs, weight.T) for weight in weights]

    def _get_tensor(self, name: str) -> np.ndarray:
        return self.weights[name].astype(np.float32)
