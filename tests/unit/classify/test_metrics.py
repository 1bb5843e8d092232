import numpy as np
import pytest
from scipy.stats import binomtest

from textgen.classify.metrics import compute_accuracy_interval


@pytest.mark.parametrize("correct_count", [0, 13, 20])
def test_the_interval_is_wilsons_for_half_of_the_examples(correct_count):
    expected = binomtest(correct_count, 20).proportion_ci(method="wilson")
    interval = compute_accuracy_interval(correct_count / 20, np.arange(40))
    assert interval == pytest.approx(list(expected), abs=1e-4)


def test_duplicates_do_not_narrow_the_interval():
    group_ids = np.arange(20)
    expected = compute_accuracy_interval(0.7, group_ids)
    assert compute_accuracy_interval(0.7, group_ids.repeat(5)) == pytest.approx(expected)
