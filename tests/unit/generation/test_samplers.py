import numpy as np
import pytest

from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.base import CheckedTokens, ConstraintStatus
from textgen.generation.samplers import BeamSelector, Sampler, SamplingStats

PROBABILITIES = np.float32([0.5, 0.3, 0.15, 0.05])
DRAW_COUNT = 4000


def build_checker(rejected_ids=(), status=ConstraintStatus.REJECTED):
    def check_tokens(parent_rows, token_ids):
        statuses = np.isin(token_ids, rejected_ids) * status
        return CheckedTokens(parent_rows, token_ids, (), statuses if statuses.any() else None, ())

    return check_tokens


def build_sampler(stats=None, max_retries=None, **options):
    config = GenerationConfig(**{"min_p": 0} | options)
    return Sampler(config, np.random.default_rng(0), stats or SamplingStats(), max_retries)


def select_tokens(selector, check_tokens, row_count=1):
    return selector.select_tokens(np.tile(PROBABILITIES, (row_count, 1)), check_tokens)


def assert_distribution(token_ids, expected_weights):
    frequencies = np.bincount(token_ids, minlength=len(PROBABILITIES)) / len(token_ids)
    expected = np.array(expected_weights) / sum(expected_weights)
    np.testing.assert_allclose(frequencies, expected, atol=0.025)


@pytest.mark.parametrize(
    ("options", "expected_weights"),
    [
        ({"temperature": 1}, [0.5, 0.3, 0.15, 0.05]),
        ({"temperature": 0.5}, [0.25, 0.09, 0.0225, 0.0025]),
        ({"temperature": 1, "top_k": 2}, [0.5, 0.3, 0, 0]),
        ({"temperature": 1, "top_p": 0.9}, [0.5, 0.3, 0.15, 0]),
        ({"temperature": 0.5, "min_p": 0.2}, [0.25, 0.09, 0, 0]),
        ({"temperature": 0}, [1, 0, 0, 0]),
    ],
)
def test_sampler_draws_from_filtered_distribution(options, expected_weights):
    checked = select_tokens(build_sampler(**options), build_checker(), DRAW_COUNT)
    assert_distribution(checked.token_ids, expected_weights)


def test_rejection_gives_same_distribution_as_masking():
    checked = select_tokens(build_sampler(temperature=1), build_checker([0]), DRAW_COUNT)
    assert_distribution(checked.token_ids, [0, 0.3, 0.15, 0.05])


def test_sampler_uses_filtered_token_when_all_others_are_rejected():
    checked = select_tokens(build_sampler(top_k=2), build_checker([0, 1]))
    assert checked.token_ids.tolist() == [2]


def test_sampler_reports_rejection_after_max_retries():
    checked = select_tokens(build_sampler(temperature=0, max_retries=1), build_checker([0, 1]))
    assert checked.statuses.tolist() == [ConstraintStatus.REJECTED]


@pytest.mark.parametrize(
    ("status", "expected_count"),
    [(ConstraintStatus.REJECTED_AS_COPY, 3), (ConstraintStatus.REJECTED, 0)],
)
def test_sampler_counts_first_draws_rejected_as_copies(status, expected_count):
    stats = SamplingStats()
    select_tokens(build_sampler(stats, temperature=0), build_checker([0, 1], status), row_count=3)
    assert stats == SamplingStats(token_count=3, rejected_copy_count=expected_count)


def test_beam_keeps_most_probable_allowed_tokens():
    checked = select_tokens(BeamSelector(2), build_checker([1]))
    assert checked.token_ids.tolist() == [0, 2]


def test_beam_ranks_by_cumulative_probability():
    selector = BeamSelector(2)
    select_tokens(selector, build_checker())  # the rows now have probabilities 0.5 and 0.3
    scores = np.float32([[0.5, 0.4, 0.1, 0], [0, 0, 0.4, 0.6]])
    checked = selector.select_tokens(scores, build_checker())
    assert checked.parent_rows.tolist() == [0, 0]


def test_beam_narrows_when_hypothesis_finishes():
    selector = BeamSelector(3)
    select_tokens(selector, build_checker())
    selector.keep_rows(np.array([0, 2]))
    assert len(select_tokens(selector, build_checker(), row_count=2).token_ids) == 2
