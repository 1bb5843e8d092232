"""Loading a tokenizer.json with any version of the `tokenizers` library, before or after 1.0."""

import json
from typing import Any

from textgen.errors import TextgenError, import_extra

# The "version" in a tokenizer.json. Releases of the library before 1.0 read no other.
_LEGACY_FORMAT_VERSION = "1.0"
_KEYS_COMMON_TO_FORMATS = (
    "truncation",
    "padding",
    "added_tokens",
    "normalizer",
    "pre_tokenizer",
    "model",
)


def load_tokenizer(tokenizer_json: str, max_length: int, extra_name: str) -> Any:
    """Return a tokenizer that truncates and does not pad.

    Args:
        tokenizer_json: The contents of a tokenizer.json.
        max_length: The number of tokens to truncate to.
        extra_name: The extra to suggest if tokenizers is not installed.
    """
    tokenizer_class = import_extra("tokenizers", extra_name).Tokenizer
    truncation = {
        "max_length": max_length,
        "strategy": "LongestFirst",
        "direction": "Right",
        "stride": 0,
    }
    config = json.loads(tokenizer_json) | {"truncation": truncation, "padding": None}
    if hasattr(tokenizer_class, "compile"):  # tokenizers 1.0 or later
        return tokenizer_class.from_str(json.dumps(config)).compile()
    if config["version"] != _LEGACY_FORMAT_VERSION:
        config = convert_to_legacy_format(config)
    return tokenizer_class.from_str(json.dumps(config))


def convert_to_legacy_format(config: dict[str, Any]) -> dict[str, Any]:
    """Convert `config`, a WordPiece tokenizer as serialized by tokenizers 1.0, for older releases.

    Some saved classifiers contain a tokenizer in that format.
    """
    post_processor = config["post_processor"]
    has_unsupported_post_processor = post_processor and "single" not in post_processor
    if config["model"]["type"] != "WordPiece" or has_unsupported_post_processor:
        raise TextgenError(
            "This encoder was saved with a newer version of the tokenizers library. "
            'Run: pip install "tokenizers>=1"'
        )
    legacy_config = {key: config[key] for key in _KEYS_COMMON_TO_FORMATS}
    legacy_config["version"] = _LEGACY_FORMAT_VERSION
    if post_processor:
        legacy_config["post_processor"] = _convert_template(post_processor["single"])
    return legacy_config


def _convert_template(pieces: list[dict[str, Any]]) -> dict[str, Any]:
    legacy_pieces = []
    special_tokens = {}
    for piece in pieces:
        name = piece.get("seq") or str(piece["ids"])
        piece_type = "Sequence" if "seq" in piece else "SpecialToken"
        legacy_pieces.append(_build_piece(piece_type, name))
        if token_ids := piece.get("ids"):
            special_tokens[name] = {"id": name, "ids": token_ids, "tokens": [name] * len(token_ids)}
    return {
        "type": "TemplateProcessing",
        "single": legacy_pieces,
        "pair": [_build_piece("Sequence", "A"), _build_piece("Sequence", "B")],  # required, unused
        "special_tokens": special_tokens,
    }


def _build_piece(piece_type: str, name: str) -> dict[str, Any]:
    return {piece_type: {"id": name, "type_id": 0}}
