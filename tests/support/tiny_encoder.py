"""Tiny sentence encoders with random weights, in the file layout of each `model_type`."""

import json
from pathlib import Path
from string import ascii_lowercase

import safetensors.numpy

from tests.support.files import write_file
from tests.support.tiny_base import create_random_weights

HIDDEN_SIZE = 32
INTERMEDIATE_SIZE = 48
LAYER_COUNT = 2
HEAD_COUNT = 4
MAX_POSITIONS = 200
RELATIVE_BUCKET_COUNT = 32

_SUBWORD_TOKENS = [f"##{letter}" for letter in ascii_lowercase]
_TOKENS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *ascii_lowercase, *_SUBWORD_TOKENS]
_TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 2], "cls": ["[CLS]", 0]},
    "model": {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {token: index for index, token in enumerate(_TOKENS)},
    },
}
_TOKENIZER_CONFIG = {
    "tokenizer_class": "PreTrainedTokenizerFast",
    "pad_token": "[PAD]",
    "model_max_length": 180,
}
_COMMON_CONFIG = {
    "vocab_size": len(_TOKENS),
    "max_position_embeddings": MAX_POSITIONS,
    "pad_token_id": 1,
}
_BERT_CONFIG = {
    "hidden_size": HIDDEN_SIZE,
    "intermediate_size": INTERMEDIATE_SIZE,
    "num_hidden_layers": LAYER_COUNT,
    "num_attention_heads": HEAD_COUNT,
    "hidden_act": "gelu",
    "type_vocab_size": 1,
}
_DISTILBERT_CONFIG = {
    "dim": HIDDEN_SIZE,
    "hidden_dim": INTERMEDIATE_SIZE,
    "n_layers": LAYER_COUNT,
    "n_heads": HEAD_COUNT,
    "activation": "gelu",
}

_SQUARE = (HIDDEN_SIZE, HIDDEN_SIZE)
_VECTOR = (HIDDEN_SIZE,)
_FEED_FORWARD_SHAPES = {
    "intermediate.dense": (INTERMEDIATE_SIZE, HIDDEN_SIZE),
    "output.dense": (HIDDEN_SIZE, INTERMEDIATE_SIZE),
    "output.LayerNorm": _VECTOR,
}
_LAYER_SHAPES = {
    "bert": {
        "attention.self.query": _SQUARE,
        "attention.self.key": _SQUARE,
        "attention.self.value": _SQUARE,
        "attention.output.dense": _SQUARE,
        "attention.output.LayerNorm": _VECTOR,
        **_FEED_FORWARD_SHAPES,
    },
    "mpnet": {
        "attention.attn.q": _SQUARE,
        "attention.attn.k": _SQUARE,
        "attention.attn.v": _SQUARE,
        "attention.attn.o": _SQUARE,
        "attention.LayerNorm": _VECTOR,
        **_FEED_FORWARD_SHAPES,
    },
    "distilbert": {
        "attention.q_lin": _SQUARE,
        "attention.k_lin": _SQUARE,
        "attention.v_lin": _SQUARE,
        "attention.out_lin": _SQUARE,
        "sa_layer_norm": _VECTOR,
        "ffn.lin1": (INTERMEDIATE_SIZE, HIDDEN_SIZE),
        "ffn.lin2": (HIDDEN_SIZE, INTERMEDIATE_SIZE),
        "output_layer_norm": _VECTOR,
    },
}


def write_tiny_encoder(
    directory,
    model_type="bert",
    pooling_config=None,
    dense_activations=(),
    prompt_config=None,
    transformer_config=None,
    use_legacy_names=False,
):
    """Write an encoder to `directory`, and return `directory`.

    Args:
        directory: It is created if necessary.
        model_type: The architecture.
        pooling_config: 1_Pooling/config.json. Without it, only transformers' files are written.
        dense_activations: The qualified name of the activation of each dense module.
        prompt_config: config_sentence_transformers.json.
        transformer_config: sentence_bert_config.json.
        use_legacy_names: Whether tensor names have a model prefix, "gamma" and "beta".
    """
    config = _DISTILBERT_CONFIG if model_type == "distilbert" else _BERT_CONFIG
    _write_json(directory, "config.json", config | _COMMON_CONFIG | {"model_type": model_type})
    _write_json(directory, "tokenizer.json", _TOKENIZER)
    _write_json(directory, "tokenizer_config.json", _TOKENIZER_CONFIG)
    weights = create_random_weights(_get_weight_shapes(model_type))
    if use_legacy_names:
        weights = {_get_legacy_name(name, model_type): array for name, array in weights.items()}
    safetensors.numpy.save_file(weights, Path(directory, "model.safetensors"))
    if pooling_config:
        _write_modules(directory, pooling_config, dense_activations)
        _write_json(directory, "sentence_bert_config.json", transformer_config or {})
        _write_json(directory, "config_sentence_transformers.json", prompt_config or {})
    return directory


def _write_json(directory, filename, content):
    write_file(Path(directory, filename), json.dumps(content))


def _write_modules(directory, pooling_config, dense_activations):
    modules = [_describe_module(0, "Transformer", ""), _describe_module(1, "Pooling", "1_Pooling")]
    pooling_config = pooling_config | {"word_embedding_dimension": HIDDEN_SIZE}
    _write_json(directory, "1_Pooling/config.json", pooling_config)
    for index, activation in enumerate(dense_activations, start=len(modules)):
        path = f"{index}_Dense"
        modules.append(_describe_module(index, "Dense", path))
        dense_config = {
            "in_features": HIDDEN_SIZE,
            "out_features": HIDDEN_SIZE,
            "bias": True,
            "activation_function": activation,
        }
        _write_json(directory, f"{path}/config.json", dense_config)
        shapes = {"linear.weight": _SQUARE, "linear.bias": _VECTOR}
        weights = create_random_weights(shapes, seed=index)
        safetensors.numpy.save_file(weights, Path(directory, path, "model.safetensors"))
    _write_json(directory, "modules.json", modules)


def _describe_module(index, class_name, path):
    return {"name": str(index), "path": path, "type": f"sentence_transformers.models.{class_name}"}


def _get_legacy_name(name, model_type):
    name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
    return f"{model_type}.{name}"


def _get_weight_shapes(model_type):
    shapes = {
        "embeddings.word_embeddings.weight": (len(_TOKENS), HIDDEN_SIZE),
        "embeddings.position_embeddings.weight": (MAX_POSITIONS, HIDDEN_SIZE),
    }
    if model_type == "mpnet":
        shapes["encoder.relative_attention_bias.weight"] = (RELATIVE_BUCKET_COUNT, HEAD_COUNT)
    elif model_type != "distilbert":
        shapes["embeddings.token_type_embeddings.weight"] = (1, HIDDEN_SIZE)

    stack_name = "transformer" if model_type == "distilbert" else "encoder"
    layer_shapes = _LAYER_SHAPES.get(model_type, _LAYER_SHAPES["bert"])
    module_shapes = {"embeddings.LayerNorm": _VECTOR}
    for index in range(LAYER_COUNT):
        for name, shape in layer_shapes.items():
            module_shapes[f"{stack_name}.layer.{index}.{name}"] = shape
    for name, shape in module_shapes.items():
        shapes[f"{name}.weight"] = shape
        shapes[f"{name}.bias"] = shape[:1]
    return shapes
