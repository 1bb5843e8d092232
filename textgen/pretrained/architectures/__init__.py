"""The supported architectures, registered by the `model_type` in their config.json."""

from typing import Any

from textgen.pretrained.architectures.bert import BertConverter
from textgen.pretrained.architectures.llama import LlamaArchitecture
from textgen.pretrained.architectures.llama_config import (
    ATTENTION_PROJECTIONS,
    MLP_PROJECTIONS,
    QKV_PROJECTIONS,
    LlamaVariant,
)
from textgen.pretrained.validation import validate_config

_QWEN_DEFAULTS = {"max_position_embeddings": 32_768, "num_key_value_heads": 32}

# Each runs on Llama's graph.
CAUSAL_LM_ARCHITECTURES = {
    "llama": LlamaVariant(
        class_name="LlamaForCausalLM",
        defaults={"max_position_embeddings": 2048},
        projections_by_bias_key={
            "attention_bias": ATTENTION_PROJECTIONS,
            "mlp_bias": MLP_PROJECTIONS,
        },
    ),
    "qwen2": LlamaVariant(
        class_name="Qwen2ForCausalLM",
        defaults=_QWEN_DEFAULTS,
        biased_projections=QKV_PROJECTIONS,
    ),
    "qwen3": LlamaVariant(
        class_name="Qwen3ForCausalLM",
        defaults=_QWEN_DEFAULTS | {"head_dim": 128},
        projections_by_bias_key={"attention_bias": ATTENTION_PROJECTIONS},
        has_qk_norm=True,
    ),
}

# Each is converted to BERT's config keys and tensor names, and then runs on BERT's graph.
ENCODER_ARCHITECTURES = {
    "bert": BertConverter(positions_follow_padding_index=False),
    "camembert": BertConverter(positions_follow_padding_index=True),
    "distilbert": BertConverter(positions_follow_padding_index=False),
    "mpnet": BertConverter(positions_follow_padding_index=True),
    "roberta": BertConverter(positions_follow_padding_index=True),
    "xlm-roberta": BertConverter(positions_follow_padding_index=True),
}


def create_causal_lm_architecture(config: dict[str, Any]) -> LlamaArchitecture:
    """Return the architecture for `config`, a parsed config.json, or raise `ValueError`."""
    validate_config(config, model_type=tuple(CAUSAL_LM_ARCHITECTURES))
    variant = CAUSAL_LM_ARCHITECTURES[config["model_type"]]
    return LlamaArchitecture(variant.parse_config(config))


def get_encoder_converter(config: dict[str, Any]) -> BertConverter:
    """Return the converter for `config`, a parsed config.json, or raise `ValueError`."""
    validate_config(config, model_type=tuple(ENCODER_ARCHITECTURES))
    return ENCODER_ARCHITECTURES[config["model_type"]]
