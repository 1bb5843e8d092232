"""The scaled adapter with which a model on a base searches for poems."""

import numpy as np
import pytest

from tests.support.files import VERSE_TEXT
from tests.support.tiny_base import write_tiny_base
from textgen.generation.config import GenerationConfig


@pytest.fixture(scope="module")
def model(train_cached, tmp_path_factory):
    base_directory = write_tiny_base(tmp_path_factory.mktemp("poem_base"))
    text = VERSE_TEXT[:12_000].rpartition("\n\n")[0]
    options = {"epochs": 2, "learning_rate": 0.03, "units": 16, "embedding_size": 16}
    return train_cached("poem_adapter", text, base=base_directory, **options)


@pytest.mark.parametrize(("options", "scale"), [({}, 0.5), ({"plain": True}, 1)], ids=str)
def test_adapter_is_scaled_only_in_search(model, options, scale):
    context = model.create_generator("", GenerationConfig(**options)).context
    adapter = context.resources.predictor.neural_lm.adapter
    features = np.ones((1, adapter.config.embedding_dim), np.float32)
    unscaled_logits = model.neural_lm.adapter.compute_logits(features)
    assert unscaled_logits.any()
    assert adapter.compute_logits(features) == pytest.approx(scale * unscaled_logits)


def test_sample_has_log_probability_of_unscaled_model(model):
    generator = model.create_generator("", GenerationConfig(num_lines=1, effort=0.3, random_seed=0))
    (sample,) = generator.generate_samples(1)
    token_ids = model.token_table.encode(sample.text).token_ids
    probabilities = model.predictor.score_continuation(token_ids[:0], token_ids, None)
    assert sample.log_probability == pytest.approx(np.log(probabilities).sum(), rel=1e-3)
