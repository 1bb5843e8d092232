import json

import pytest

from tests.support.files import write_file

JSON_FLAGS = [
    *("--max-words", 5),
    *("--oov-token", "?"),
    *("--pad", 3),
    *("--padding", "post"),
    *("--matrix", "count"),
    "--json",
]


@pytest.fixture
def invoke_tokenize(invoke_cli):
    path = write_file("a.txt", "I love my dog\nI love my cat!\n\n")

    def invoke_command(*flags, error=None):
        return invoke_cli("tokenize", path, *flags, error=error).stdout

    return invoke_command


def test_json_output_has_vocabulary_sequences_and_matrix(invoke_tokenize):
    result = json.loads(invoke_tokenize(*JSON_FLAGS))
    assert result["vocabulary"] == {"?": 1, "i": 2, "love": 3, "my": 4, "dog": 5, "cat": 6}
    assert result["sequences"] == [[3, 4, 1], [3, 4, 1], [0, 0, 0]]
    assert result["matrix"][0] == [0, 1, 1, 1, 1]


def test_decoding_omits_custom_pad_value(invoke_tokenize):
    result = json.loads(invoke_tokenize(*JSON_FLAGS, "--pad-value", 2, "--decode"))
    assert result["sequences"][2] == [2, 2, 2]
    assert result["texts"] == ["love my ?", "love my ?", ""]


def test_prefixes_flag_prints_prefix_sequences(invoke_tokenize):
    assert "\n1 2\n1 2 3\n" in invoke_tokenize("--prefixes")


def test_tokens_are_lower_case_by_default(invoke_tokenize):
    words = invoke_tokenize().split()
    assert "i" in words
    assert "I" not in words


def test_keep_punctuation_flag_keeps_punctuation(invoke_tokenize):
    assert "cat!" in invoke_tokenize("--keep-punctuation")


def test_matrix_above_size_limit_is_rejected(invoke_tokenize):
    invoke_tokenize("--hash", 2**30, "--matrix", "count", error="the limit")
