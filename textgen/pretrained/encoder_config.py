"""A sentence encoder's configuration, read from the files that sentence-transformers writes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textgen.pretrained.architectures.bert import BertConfig
from textgen.pretrained.hub import CONFIG_NAME, TOKENIZER_NAME, ModelRepository
from textgen.pretrained.pooling import ACTIVATION_FUNCTIONS, POOLING_FUNCTIONS
from textgen.pretrained.validation import validate_config

_SUPPORTED_MODULES_PATTERN = "Transformer Pooling( Dense)*( Normalize)?"
_DEFAULT_MODULES = [
    {"type": "Transformer", "path": ""},
    {"type": "Pooling", "path": "1_Pooling"},
]
_POOLING_FLAG_PREFIX = "pooling_mode_"
# E5 models are trained with a prompt, which only their model cards mention.
_E5_NAME_PATTERN = r"\be5-(small|base|large)(?!-instruct)"
_E5_PROMPT = "query: "


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(BertConfig):
    """The configuration of the transformer and of the steps around it.

    Args:
        name: The repository id, or the last component of a local directory.
        tokenizer_json: The original tokenizer.json. Every version of `tokenizers` reads that, but
            not what other versions serialize.
        prompt: Prepended to each text.
        do_lower_case: Whether texts are lowercased before tokenization.
        pooling_modes: Keys of `POOLING_FUNCTIONS`.
        dense_activations: A key of `ACTIVATION_FUNCTIONS` for each dense layer after the pooling.
        use_int8: Whether the linear layers are quantized on a CPU.
    """

    name: str
    tokenizer_json: str
    prompt: str
    do_lower_case: bool
    pooling_modes: list[str]
    dense_activations: list[str]
    use_int8: bool


@dataclass(frozen=True)
class ModuleDirectories:
    """The subdirectories of a repository that hold its `pooling` module and `dense` modules."""

    pooling: str
    dense: list[str]


def read_module_directories(repository: ModelRepository) -> ModuleDirectories:
    """Read and validate the modules.json of `repository`."""
    modules = repository.read_json("modules.json", []) or _DEFAULT_MODULES
    module_types = [_get_class_name(module["type"]) for module in modules]
    is_supported = re.fullmatch(_SUPPORTED_MODULES_PATTERN, " ".join(module_types))
    is_transformer_at_root = not modules[0]["path"]
    if not (is_supported and is_transformer_at_root):
        raise ValueError(f"the module sequence {', '.join(module_types)} is not supported")
    directories = [
        module["path"]
        for module, module_type in zip(modules, module_types, strict=True)
        if module_type in ("Pooling", "Dense")
    ]
    for directory in directories:
        if not re.fullmatch(r"\w[\w.-]*", directory):
            raise ValueError(
                f"its modules.json has path {directory!r}, which is not a subdirectory"
            )
    return ModuleDirectories(pooling=directories[0], dense=directories[1:])


def read_encoder_config(
    repository: ModelRepository, bert_config: BertConfig, directories: ModuleDirectories
) -> EncoderConfig:
    """Read and validate everything but the weights. The result has `use_int8=False`.

    Args:
        repository: The model's files.
        bert_config: The configuration of its transformer.
        directories: The locations of its other modules.
    """
    pooling_config = repository.read_json(f"{directories.pooling}/{CONFIG_NAME}", {})
    dense_activations = [_read_activation(repository, name) for name in directories.dense]
    prompt = _read_prompt(repository)
    if prompt:
        validate_config(pooling_config, include_prompt=(True, None))
    transformer_config = repository.read_json("sentence_bert_config.json", {})
    max_seq_length = (
        transformer_config.get("max_seq_length")
        or repository.read_json("tokenizer_config.json", {}).get("model_max_length")
        or bert_config.max_seq_length
    )
    return EncoderConfig(
        num_hidden_layers=bert_config.num_hidden_layers,
        num_attention_heads=bert_config.num_attention_heads,
        layer_norm_eps=bert_config.layer_norm_eps,
        max_seq_length=min(max_seq_length, bert_config.max_seq_length),
        prompt=prompt,
        do_lower_case=transformer_config.get("do_lower_case", False),
        pooling_modes=_parse_pooling_modes(pooling_config),
        dense_activations=dense_activations,
        name=Path(repository.name).name if repository.is_local else repository.name,
        tokenizer_json=repository.get_file(TOKENIZER_NAME).read_text("utf-8"),
        use_int8=False,
    )


def _get_class_name(qualified_name: str) -> str:
    return qualified_name.rpartition(".")[2]


def _read_activation(repository: ModelRepository, dense_directory: str) -> str:
    dense_config = repository.read_json(f"{dense_directory}/{CONFIG_NAME}")
    activation = _get_class_name(dense_config["activation_function"])
    if activation not in ACTIVATION_FUNCTIONS:
        raise ValueError(f"activation_function={activation!r} is not supported")
    return activation


def _read_prompt(repository: ModelRepository) -> str:
    config = repository.read_json("config_sentence_transformers.json", {})
    prompts = config.get("prompts") or {}
    for prompt_name in "classification", "Classification", config.get("default_prompt_name"):
        if prompts.get(prompt_name):
            return prompts[prompt_name]
    return _E5_PROMPT if re.search(_E5_NAME_PATTERN, repository.name) else ""


def _parse_pooling_modes(pooling_config: dict[str, Any]) -> list[str]:
    modes = pooling_config.get("pooling_mode") or _parse_pooling_flags(pooling_config) or "mean"
    if isinstance(modes, str):
        modes = [modes]
    for mode in modes:
        if mode not in POOLING_FUNCTIONS:
            raise ValueError(f"pooling_mode={mode!r} is not supported")
    return modes


def _parse_pooling_flags(pooling_config: dict[str, Any]) -> list[str]:
    """Older configs have a boolean for each mode, such as `pooling_mode_cls_token`."""
    enabled_flags = {
        re.sub("_tokens?$", "", key.removeprefix(_POOLING_FLAG_PREFIX))
        for key, is_enabled in pooling_config.items()
        if key.startswith(_POOLING_FLAG_PREFIX) and is_enabled
    }
    mode_by_flag = {mode.removesuffix("_tokens"): mode for mode in POOLING_FUNCTIONS}
    known_modes = [mode for flag, mode in mode_by_flag.items() if flag in enabled_flags]
    unknown_modes = enabled_flags - mode_by_flag.keys()
    return [*known_modes, *unknown_modes]
