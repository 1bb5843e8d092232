import json
import struct
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import textgen
from tests.support.files import FORMAT_1_DIRECTORY, write_file
from textgen import TextgenError
from textgen.storage.checkpoint import Checkpoint, CorruptCheckpointError, read_format_version
from textgen.storage.schema import FORMAT_VERSION, GENERATOR

MODEL_NAMES = ["word", "linear", "bilstm"]
UNUSUAL_TEXT_HEADER = {"vocabulary": ["кошка" * 1000, "half \ud83d", "\\\udc80", '"\x00\u2028🚀']}


def get_model_path(name):
    return FORMAT_1_DIRECTORY / f"{name}.safetensors"


def write_checkpoint(checkpoint):
    path = Path("model")
    checkpoint.write(path)
    return path


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.sampled_from(MODEL_NAMES), fraction=st.floats(0, 0.999), truncate=st.booleans())
def test_truncation_or_a_flipped_bit_is_detected(name, fraction, truncate):
    data = bytearray(get_model_path(name).read_bytes())
    offset = int(fraction**3 * len(data))  # mostly within the header
    data[offset] ^= 4
    if truncate:
        del data[offset:]
    with pytest.raises(TextgenError, match=r"corrupt|format"):
        textgen.load(write_file("model", bytes(data)))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_wrong_tensor_shape_is_detected_despite_a_valid_checksum(name):
    checkpoint = Checkpoint.read(get_model_path(name))
    tensors = dict(checkpoint.tensors)
    weight_names = [key for key in tensors if key.startswith(("network", "linear"))]
    largest_name = max(weight_names, key=lambda key: tensors[key].size)
    tensors[largest_name] = tensors[largest_name][..., :-1]
    with pytest.raises(CorruptCheckpointError):
        textgen.load(write_checkpoint(replace(checkpoint, tensors=tensors)))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_wrong_header_type_is_detected_despite_a_valid_checksum(name):
    checkpoint = Checkpoint.read(get_model_path(name))
    header = checkpoint.header | {"tokenizer": 3}
    with pytest.raises(CorruptCheckpointError):
        textgen.load(write_checkpoint(replace(checkpoint, header=header)))


@pytest.mark.parametrize("oversized_part", ["tensor", "header"])
def test_declared_size_of_terabytes_is_rejected(invoke_cli, oversized_part):
    header = json.dumps({"w": {"dtype": "F32", "shape": [10**12], "data_offsets": [0, 4 * 10**12]}})
    header_size = 10**13 if oversized_part == "header" else len(header)
    path = write_file("model", struct.pack("<Q", header_size) + header.encode())
    invoke_cli("info", path, error="corrupt")


def test_new_file_has_the_current_format_version():
    assert read_format_version(write_checkpoint(Checkpoint(GENERATOR, {}, {}))) == FORMAT_VERSION


def test_newer_format_version_is_rejected(invoke_cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("textgen.storage.checkpoint.FORMAT_VERSION", FORMAT_VERSION + 1)
        path = write_checkpoint(Checkpoint(GENERATOR, {}, {}))
    invoke_cli("generate", "--model", path, error="Upgrade textgen")


def test_header_round_trips_any_text():
    path = write_checkpoint(Checkpoint(GENERATOR, UNUSUAL_TEXT_HEADER, {}))
    assert Checkpoint.read(path).header == UNUSUAL_TEXT_HEADER


def test_header_does_not_escape_non_ascii_text():
    path = write_checkpoint(Checkpoint(GENERATOR, UNUSUAL_TEXT_HEADER, {}))
    assert path.stat().st_size < 11_000


def test_header_that_is_too_large_to_read_is_not_written():
    # This is half the limit, until its quotes are escaped for the second time.
    checkpoint = Checkpoint(GENERATOR, {"vocabulary": '"' * 25_000_000}, {})
    with pytest.raises(TextgenError, match="`max_vocabulary`"):
        checkpoint.write(Path("model"))
    assert not Path("model").exists()
