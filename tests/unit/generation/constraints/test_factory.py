import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY
from textgen.errors import ParameterError


@pytest.mark.parametrize("name", ["exported_word", "textbook"])
def test_copy_length_is_refused_by_a_model_without_a_copy_guard(name):
    model = textgen.load(FORMAT_2_DIRECTORY / f"{name}.safetensors")
    with pytest.raises(ParameterError, match="hashes of the training text"):
        model.generate(plain=True, copy_length=6)
