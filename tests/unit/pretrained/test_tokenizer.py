import json

import pytest
import safetensors

from tests.support.files import FORMAT_1_DIRECTORY
from textgen.pretrained.tokenizer import convert_to_legacy_format, load_tokenizer


@pytest.mark.parametrize("convert", [dict, convert_to_legacy_format], ids=["current", "legacy"])
def test_tokenizer_truncates_and_does_not_pad(convert):
    with safetensors.safe_open(FORMAT_1_DIRECTORY / "encoder.safetensors", "numpy") as file:
        header = json.loads(file.metadata()["textgen"])
    config = convert(json.loads(header["encoder"]["tokenizer"]))
    tokenizer = load_tokenizer(json.dumps(config), max_length=5, extra_name="encoder")
    encodings = tokenizer.encode_batch(["The room was cold and good", "Soup"])
    assert [encoding.ids for encoding in encodings] == [[7, 1, 4, 2, 7], [7, 0, 7]]
