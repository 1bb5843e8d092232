"""The default hyperparameters, for texts of every size."""

import pytest

from textgen.models.bilstm.hyperparameters import (
    CorpusStats,
    estimate_flops_per_token,
    select_hyperparameters,
)
from textgen.models.training.options import TrainOptions
from textgen.training.device import Device

CPU = Device(backend="tensorflow", is_gpu=False, precision="float32", core_count=2)
GPU = Device(backend="tensorflow", is_gpu=True, precision="float32", core_count=2)

CORPORA = [
    CorpusStats(
        token_count=token_count,
        vocab_size=65 if is_alphabetic else min(token_count // 3, 30_000),
        is_alphabetic=is_alphabetic,
    )
    for token_count in (1000, 10**5, 10**7, 10**9)
    for is_alphabetic in (False, True)
]


@pytest.mark.parametrize("corpus", CORPORA)
def test_run_has_at_least_100_steps(corpus):
    _, schedule = select_hyperparameters(TrainOptions(), corpus, CPU)
    assert schedule.total_steps >= 100


@pytest.mark.parametrize("corpus", CORPORA)
def test_run_stays_within_the_cpu_budget(corpus):
    config, schedule = select_hyperparameters(TrainOptions(), corpus, CPU)
    token_count = schedule.total_steps * config.tokens_per_batch
    assert token_count * estimate_flops_per_token(config) < 2.1e14


@pytest.mark.parametrize("corpus", CORPORA)
def test_gpu_run_is_at_least_as_large_as_cpu_run(corpus):
    cpu_config, _ = select_hyperparameters(TrainOptions(), corpus, CPU)
    gpu_config, _ = select_hyperparameters(TrainOptions(), corpus, GPU)
    assert gpu_config.batch_size >= cpu_config.batch_size
    assert gpu_config.model_config.hidden_size >= cpu_config.model_config.hidden_size
