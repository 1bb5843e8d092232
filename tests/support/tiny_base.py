"""A model of the Llama family with random weights that is small enough for any test."""

import json
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy

from tests.support.files import FIXTURES_DIRECTORY

RECORDED_DIRECTORY = FIXTURES_DIRECTORY / "recorded"
TINY_TOKENIZER_PATH = RECORDED_DIRECTORY / "tiny-tokenizer.json"
TINY_BASE_CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_act": "silu",
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100_000,
    "tie_word_embeddings": True,
    "vocab_size": 1000,
    "bos_token_id": 0,
    "eos_token_id": 0,
}


def write_tiny_base(directory, seed=0, shard_count=1, **config_overrides):
    """Write a config, a tokenizer and weights drawn with `seed` to `directory`, and return it."""
    directory = Path(directory)
    config = TINY_BASE_CONFIG | config_overrides
    weights = create_random_weights(_get_weight_shapes(config), seed)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config))
    shutil.copyfile(TINY_TOKENIZER_PATH, directory / "tokenizer.json")
    safetensors.numpy.save_file(weights, directory / "model.safetensors")
    if shard_count > 1:
        split_into_shards(directory, shard_count)
    return directory


def split_into_shards(directory, shard_count):
    """Replace the model.safetensors in `directory` with `shard_count` files and their index."""
    path = Path(directory, "model.safetensors")
    weights = safetensors.numpy.load_file(path)
    path.unlink()
    weight_map = {}
    for index in range(shard_count):
        filename = f"model-{index + 1:05}-of-{shard_count:05}.safetensors"
        shard = {name: weights[name] for name in sorted(weights)[index::shard_count]}
        safetensors.numpy.save_file(shard, path.with_name(filename))
        weight_map |= dict.fromkeys(shard, filename)
    index_json = json.dumps({"metadata": {}, "weight_map": weight_map})
    path.with_name("model.safetensors.index.json").write_text(index_json)


def create_random_weights(shape_by_name, seed=0):
    """Return a bfloat16 tensor for each entry of `shape_by_name`, drawn with `seed`."""
    rng = np.random.RandomState(seed)  # its stream is frozen, so recorded outputs stay valid
    weights = {}
    for name, shape in shape_by_name.items():
        is_norm_scale = len(shape) == 1 and not name.endswith(("bias", "beta"))
        mean = 1.0 if is_norm_scale else 0.0
        weights[name] = rng.normal(mean, shape[-1] ** -0.5, shape).astype(ml_dtypes.bfloat16)
    return weights


def _get_weight_shapes(config):
    hidden_size = config["hidden_size"]
    intermediate_size = config["intermediate_size"]
    head_dim = config.get("head_dim", hidden_size // config["num_attention_heads"])
    query_size = head_dim * config["num_attention_heads"]
    kv_size = head_dim * config["num_key_value_heads"]
    layer_shapes = {
        "input_layernorm": (hidden_size,),
        "self_attn.q_proj": (query_size, hidden_size),
        "self_attn.k_proj": (kv_size, hidden_size),
        "self_attn.v_proj": (kv_size, hidden_size),
        "self_attn.o_proj": (hidden_size, query_size),
        "post_attention_layernorm": (hidden_size,),
        "mlp.gate_proj": (intermediate_size, hidden_size),
        "mlp.up_proj": (intermediate_size, hidden_size),
        "mlp.down_proj": (hidden_size, intermediate_size),
    }
    if config["model_type"] == "qwen3":
        layer_shapes |= {"self_attn.q_norm": (head_dim,), "self_attn.k_norm": (head_dim,)}
    shapes = {
        "model.embed_tokens": (config["vocab_size"], hidden_size),
        "model.norm": (hidden_size,),
    }
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer_shapes.items()}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = shapes["model.embed_tokens"]
    weight_shapes = {f"{name}.weight": shape for name, shape in shapes.items()}
    bias_shapes = {
        f"{name}.bias": shape[:1] for name, shape in shapes.items() if _has_bias(name, config)
    }
    return weight_shapes | bias_shapes


def _has_bias(module, config):
    if config["model_type"] == "qwen2":
        return module.endswith(("q_proj", "k_proj", "v_proj"))
    key = "attention_bias" if "self_attn" in module else "mlp_bias"
    return module.endswith("_proj") and config.get(key, False)
