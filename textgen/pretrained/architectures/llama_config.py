"""The configuration of a model of the Llama family, which includes Qwen2 and Qwen3."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textgen.pretrained.validation import DISABLED, validate_config

QKV_PROJECTIONS = ("q_proj", "k_proj", "v_proj")
ATTENTION_PROJECTIONS = (*QKV_PROJECTIONS, "o_proj")
MLP_PROJECTIONS = ("gate_proj", "up_proj", "down_proj")

_MAX_OUTPUT_LAYERS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class LlamaConfig:
    """The fields of `transformers.LlamaConfig` that textgen uses, and what follows from the others.

    Attributes:
        inverse_frequencies: (head_dim / 2,): the rotary embedding's angles per position.
        biased_projections: The linear layers of each decoder layer that have a bias.
        has_qk_norm: Whether each query head and each key head is normalized.
    """

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    max_position_embeddings: int
    rms_norm_eps: float
    tie_word_embeddings: bool
    bos_token_id: int
    inverse_frequencies: np.ndarray
    biased_projections: frozenset[str]
    has_qk_norm: bool

    @property
    def group_size(self) -> int:
        """The number of query heads for each key-value head."""
        return self.num_attention_heads // self.num_key_value_heads

    @property
    def output_layers(self) -> list[int]:
        """The evenly spaced layers whose hidden states are returned, counted from 1."""
        count = min(_MAX_OUTPUT_LAYERS, self.num_hidden_layers)
        return [self.num_hidden_layers * number // count for number in range(1, count + 1)]


@dataclass(frozen=True, kw_only=True)
class LlamaVariant:
    """What distinguishes one `model_type` of the family.

    Attributes:
        class_name: Its causal language model in transformers.
        defaults: The values that transformers gives to keys that config.json lacks.
        biased_projections: The linear layers that always have a bias.
        projections_by_bias_key: The linear layers that have a bias if a key in config.json is true.
        has_qk_norm: See `LlamaConfig`.
    """

    class_name: str
    defaults: Mapping[str, Any]
    biased_projections: tuple[str, ...] = ()
    projections_by_bias_key: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    has_qk_norm: bool = False

    def parse_config(self, raw_config: dict[str, Any]) -> LlamaConfig:
        """Convert `raw_config`, a parsed config.json, or raise `ValueError`."""
        config = {**self.defaults, **raw_config}
        validate_config(
            config,
            hidden_act=("silu", None),
            use_sliding_window=DISABLED,
            rope_interleaved=DISABLED,
            quantization_config=DISABLED,
            auto_map=DISABLED,
            architectures=(None, [self.class_name]),
        )
        hidden_size = config["hidden_size"]
        num_attention_heads = config["num_attention_heads"]
        head_dim = config.get("head_dim") or hidden_size // num_attention_heads
        biased_projections = set(self.biased_projections)
        for key, projections in self.projections_by_bias_key.items():
            if config.get(key):
                biased_projections.update(projections)
        return LlamaConfig(
            vocab_size=config["vocab_size"],
            hidden_size=hidden_size,
            num_hidden_layers=config["num_hidden_layers"],
            num_attention_heads=num_attention_heads,
            num_key_value_heads=config.get("num_key_value_heads") or num_attention_heads,
            head_dim=head_dim,
            max_position_embeddings=config["max_position_embeddings"],
            rms_norm_eps=float(config.get("rms_norm_eps", 1e-6)),
            tie_word_embeddings=config.get("tie_word_embeddings", False),
            bos_token_id=config.get("bos_token_id") or 0,
            inverse_frequencies=_compute_inverse_frequencies(config, head_dim),
            biased_projections=frozenset(biased_projections),
            has_qk_norm=self.has_qk_norm,
        )


def _compute_inverse_frequencies(config: dict[str, Any], head_dim: int) -> np.ndarray:
    rope_config = config | (config.get("rope_scaling") or config.get("rope_parameters") or {})
    rope_config.setdefault("rope_type", rope_config.get("type"))  # its name in older files
    validate_config(
        rope_config, rope_type=(None, "default", "llama3"), partial_rotary_factor=(None, 1)
    )
    theta = float(rope_config.get("rope_theta", 10_000))
    inverse_frequencies = theta ** (-np.arange(0, head_dim, 2) / head_dim)
    if rope_config["rope_type"] != "llama3":
        return inverse_frequencies

    # A dimension that rotates few times within the original context is slowed by `factor`, one
    # that rotates many times is unchanged, and those between are interpolated.
    original_length = rope_config.get(
        "original_max_position_embeddings", config["max_position_embeddings"]
    )
    rotation_counts = original_length * inverse_frequencies / (2 * np.pi)
    bounds = [rope_config["low_freq_factor"], rope_config["high_freq_factor"]]
    return inverse_frequencies * np.interp(rotation_counts, bounds, [1 / rope_config["factor"], 1])
