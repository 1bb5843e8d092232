from concurrent.futures.process import BrokenProcessPool
from unittest.mock import Mock

from textgen.cli.workers import _generate_shard, _retry_failed_shards
from textgen.generation.config import GenerationConfig
from textgen.generation.generator import Shard

SHARDS = [Shard(random_seed, sample_count=1) for random_seed in range(4)]


def test_failed_shards_are_generated_by_the_parent():
    def iter_results():
        yield ["worker"]
        yield None
        raise BrokenProcessPool

    generator = Mock(generate_shard=lambda shard: [shard.random_seed])
    results = _retry_failed_shards(generator, SHARDS, iter_results())
    assert list(results) == [["worker"], [1], [2], [3]]


def test_worker_without_model_file_reports_failure(tmp_path):
    assert _generate_shard(tmp_path / "deleted", "", GenerationConfig(), SHARDS[0]) is None
