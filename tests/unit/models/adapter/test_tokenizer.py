"""A pretrained tokenizer's tokens as strings."""

import json

import pytest

from tests.support.files import FORMAT_2_DIRECTORY
from textgen.models.adapter.tokenizer import PretrainedTokenizer
from textgen.text.vocabulary import Vocabulary

TEXTS = ["A café 😀😁 月光\n\n  in  <|endoftext|>\tit \n", "e\u0301 👩‍👩‍👧 \ufffd", "\n", ""]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
SENTENCEPIECE_TOKENS = ["<unk>", *BYTE_TOKENS, "▁c", "▁ca", "▁cat", "at", "▁", "a", "c", "t"]
SPACE_PREPENDERS = {
    "normalizer": {
        "normalizer": {
            "type": "Sequence",
            "normalizers": [
                {"type": "Prepend", "prepend": "▁"},
                {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
            ],
        }
    },
    "pre_tokenizer": {
        "pre_tokenizer": {
            "type": "Metaspace",
            "replacement": "▁",
            "prepend_scheme": "first",
            "split": False,
        }
    },
}


@pytest.fixture(scope="module")
def tokenizer():
    path = FORMAT_2_DIRECTORY / "tiny-base" / "tokenizer.json"
    return PretrainedTokenizer(path.read_text("utf-8"))


@pytest.mark.parametrize("text", TEXTS)
def test_tokens_concatenate_to_the_text(tokenizer, text):
    assert "".join(tokenizer.tokenize(text)) == text


@pytest.mark.parametrize("text", TEXTS)
def test_no_token_is_empty(tokenizer, text):
    assert "" not in tokenizer.tokenize(text)


@pytest.mark.parametrize("text", TEXTS)
def test_each_newline_is_its_own_token(tokenizer, text):
    assert tokenizer.tokenize(text).count("\n") == text.count("\n")


def build_sentencepiece_tokenizer(**components):
    """Return a tokenizer like Llama 2's, whose ids are indices into `SENTENCEPIECE_TOKENS`."""
    description = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": None,
        "post_processor": None,
        "decoder": {
            "type": "Sequence",
            "decoders": [
                {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                {"type": "ByteFallback"},
                {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ],
        },
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": True,
            "vocab": {token: index for index, token in enumerate(SENTENCEPIECE_TOKENS)},
            "merges": [["▁", "c"], ["▁c", "a"], ["▁ca", "t"], ["a", "t"]],
        },
    }
    return PretrainedTokenizer(json.dumps(description | components))


@pytest.mark.parametrize("components", SPACE_PREPENDERS.values(), ids=SPACE_PREPENDERS)
def test_prepended_space_does_not_change_token_ids(components):
    tokenizer = build_sentencepiece_tokenizer(**components)
    tokens = tokenizer.tokenize("cat cat\n cat é")
    assert tokens == ["c", "at", " cat", "\n", " cat", " ", "é"]

    vocabulary = Vocabulary(["\n", "at", " cat", "é"])
    id_map = tokenizer.map_token_ids(vocabulary)
    output_tokens, input_tokens = ([SENTENCEPIECE_TOKENS[i] for i in ids[1:]] for ids in id_map)
    assert output_tokens == ["<0x0A>", "at", "▁cat", "<0xC3>"]
    assert input_tokens == ["<0x0A>", "at", "▁cat", "<0xA9>"]
