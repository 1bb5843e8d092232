import numpy as np
import pytest

from textgen.classify.linear.label_names import ZeroShotModel, has_named_label
from textgen.classify.linear.scorer import expand_binary_scores

DIMENSION_COUNT = 40
AXES = np.eye(DIMENSION_COUNT, dtype=np.float32)


def sample_examples(row_count, class_count, seed):
    """Return embeddings, each near the axis of its class, and their targets."""
    targets = np.arange(row_count) % class_count
    noise = np.random.default_rng(seed).normal(0, 0.3, (row_count, DIMENSION_COUNT))
    return AXES[targets] + noise, targets


def build_zero_shot_model(name_axes):
    reference_embeddings, _ = sample_examples(48, len(name_axes), seed=0)
    weights = 3 * AXES[name_axes]
    return ZeroShotModel(weights - weights.mean(axis=0), reference_embeddings)


def measure_accuracy(model, class_count):
    embeddings, targets = sample_examples(600, class_count, seed=1)
    logits = expand_binary_scores(embeddings @ model.weights.T + model.bias)
    return np.mean(logits.argmax(axis=1) == targets)


def test_few_examples_leave_accurate_names_unchanged():
    zero_shot = build_zero_shot_model([0, 1])
    embeddings, targets = sample_examples(20, 2, seed=2)
    targets[0] = 1  # mislabelled
    model = zero_shot.fit_few_shot(embeddings, targets)
    np.testing.assert_array_equal(model.weights, zero_shot.to_linear_model().weights)


@pytest.mark.parametrize(
    "name_axes", [[1, 0], [8, 9], [0, 8, 9]], ids=["swapped", "unrelated", "partly related"]
)
def test_few_examples_correct_inaccurate_names(name_axes):
    class_count = len(name_axes)
    zero_shot = build_zero_shot_model(name_axes)
    model = zero_shot.fit_few_shot(*sample_examples(30, class_count, seed=2))
    assert measure_accuracy(zero_shot.to_linear_model(), class_count) < 0.7
    assert measure_accuracy(model, class_count) > 0.85


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["0", "1.5"], False), ([0, 1], False), ([False, True], False), (["0", "spam"], True)],
)
def test_numbers_and_booleans_are_not_names(labels, expected):
    assert has_named_label(labels) is expected
