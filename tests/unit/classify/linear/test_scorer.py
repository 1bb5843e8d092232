import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.support.files import FORMAT_1_DIRECTORY, VERSE_TEXT
from textgen.classify import load
from textgen.classify.linear import scorer
from textgen.classify.linear.jit import defer_compilation
from textgen.data.labels import MAX_LABELS

LINES = VERSE_TEXT.splitlines()


@pytest.fixture(params=["linear", "nb"])
def model(request):
    return load(FORMAT_1_DIRECTORY / f"{request.param}.safetensors")


@pytest.fixture
def deferrals(model, monkeypatch):
    """Whether each call deferred compilation, after the trial prediction that loads `model`."""
    arguments = []

    def record_deferral(is_deferred):
        arguments.append(is_deferred)
        return defer_compilation(is_deferred)

    monkeypatch.setattr(scorer, "defer_compilation", record_deferral)
    return arguments


def test_a_text_has_the_same_probabilities_in_small_and_large_calls(model):
    small_result = model.probabilities(LINES[:10] + LINES[-10:])
    large_result = model.probabilities(LINES * 3)  # enough for several threads
    np.testing.assert_array_equal(small_result, [*large_result[:10], *large_result[-10:]])


def test_a_large_call_is_compiled_from_its_start(model, deferrals):
    model.probabilities(LINES)
    assert deferrals == [False]


def test_repeated_small_calls_become_compiled(model, deferrals):
    for lines in itertools.batched(LINES, 200, strict=False):
        model.probabilities(lines)
    assert deferrals[0]
    assert not any(deferrals[3:])


def test_each_scorer_counts_only_its_own_calls(model, deferrals):
    model.probabilities(LINES)
    replace(model, scorer=replace(model.scorer)).predict(LINES[0])
    assert deferrals == [False, True]


@pytest.mark.parametrize("class_count", [2, MAX_LABELS])
def test_a_stream_is_compiled_from_its_first_batch(model, deferrals, class_count):
    weights = np.zeros((class_count, len(model.scorer.vocabulary)), np.float32)
    resized_scorer = replace(model.scorer, weights=weights, bias=np.zeros(class_count))
    resized_model = replace(model, labels=list(range(class_count)), scorer=resized_scorer)
    next(resized_model.predict_all(itertools.cycle(LINES)))
    assert deferrals == [False]
