import pytest
from pydantic import ValidationError

from textgen.generation.config import GenerationConfig
from textgen.options import get_option_specs
from textgen.server.request_models import GenerationRequest


def test_every_generation_option_is_a_request_field():
    option_names = set(get_option_specs(GenerationConfig))
    expected = option_names - {"length", "random_seed"} | {"max_tokens", "seed", "model"}
    assert set(GenerationRequest.model_fields) == expected


def test_generation_options_use_library_names_and_omit_nulls():
    body = GenerationRequest(model="verse", max_tokens=5, seed=0, top_k=None, ban="and")
    assert body.generation_options == {"length": 5, "random_seed": 0, "ban": ["and"]}


def test_library_name_of_a_renamed_field_is_rejected():
    with pytest.raises(ValidationError, match="extra_forbidden"):
        GenerationRequest(model="verse", length=5)
