import numpy as np
import pytest

from textgen.classify.calibration import fit_ensemble_weights, fit_inverse_temperature


def sample_member_logits_and_targets(true_weights, true_bias):
    rng = np.random.default_rng(0)
    member_logits = rng.normal(size=(len(true_weights), 8000, 3))
    logits = np.tensordot(true_weights, member_logits, 1) + true_bias
    return member_logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


with_and_without_bias = pytest.mark.parametrize(
    ("initial_bias", "true_bias"), [(np.zeros(3), [0.5, 0, -0.5]), (None, [0, 0, 0])]
)


@with_and_without_bias
def test_fit_recovers_the_parameters_that_generated_the_targets(initial_bias, true_bias):
    member_logits, targets = sample_member_logits_and_targets([2, 0.5, 1], true_bias)
    weights, bias = fit_ensemble_weights(member_logits, targets, initial_bias)
    assert weights == pytest.approx([2, 0.5, 1], abs=0.1)
    assert bias == pytest.approx(true_bias, abs=0.1)


@with_and_without_bias
def test_an_anticorrelated_member_gets_the_minimum_weight(initial_bias, true_bias):
    member_logits, targets = sample_member_logits_and_targets([2, 0.5, -1], true_bias)
    weights, _ = fit_ensemble_weights(member_logits, targets, initial_bias)
    assert weights[2] == 0.1


def test_temperature_scaling_recovers_the_true_scale():
    member_logits, targets = sample_member_logits_and_targets([2], 0)
    assert fit_inverse_temperature(member_logits[0], targets) == pytest.approx(2, abs=0.1)
