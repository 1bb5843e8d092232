import json
from types import SimpleNamespace

import pytest

from textgen import TextgenError
from textgen.training.device import Device, is_chief


@pytest.mark.parametrize(("batch_size", "expected"), [(1, 4), (4, 4), (5, 8)])
def test_batch_size_is_rounded_up_to_a_multiple_of_the_replica_count(batch_size, expected):
    strategy = SimpleNamespace(num_replicas_in_sync=4)
    device = Device("tensorflow", is_gpu=True, precision="float16", core_count=2, strategy=strategy)
    assert device.round_up_batch_size(batch_size) == expected


@pytest.mark.parametrize(
    ("job_names", "task_type", "task_index", "expected"),
    [
        (["worker"], "worker", 0, True),
        (["worker"], "worker", "0", True),
        (["worker"], "worker", 1, False),
        (["chief", "worker"], "worker", 0, False),
        (["chief", "worker"], "chief", 0, True),
    ],
)
def test_is_chief_follows_tf_config(monkeypatch, job_names, task_type, task_index, expected):
    cluster = {name: [] for name in job_names}
    config = {"cluster": cluster, "task": {"type": task_type, "index": task_index}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert is_chief() is expected


@pytest.mark.parametrize("config", ["not JSON", '{"cluster": {}}'])
def test_invalid_tf_config_is_rejected(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(TextgenError, match="TF_CONFIG"):
        is_chief()
