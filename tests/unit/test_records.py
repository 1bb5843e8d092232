from dataclasses import dataclass

import pytest

from textgen.records import RecordSchema

SCHEMA = RecordSchema(units="hidden_size")


@dataclass
class Config:
    hidden_size: int
    unlisted: int = 0


def test_serialize_writes_only_the_listed_keys():
    assert SCHEMA.serialize(Config(hidden_size=8, unlisted=1)) == {"units": 8}


def test_deserialize_maps_keys_to_attributes():
    assert SCHEMA.deserialize(Config, {"units": 8}, unlisted=2) == Config(8, 2)


def test_deserialize_rejects_an_unknown_key():
    with pytest.raises(KeyError, match="unlisted"):
        SCHEMA.deserialize(Config, {"units": 8, "unlisted": 1})
