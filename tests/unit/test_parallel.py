from pathlib import Path

import pytest

from tests.support.files import write_file
from textgen import parallel


@pytest.fixture(autouse=True)
def fake_host(monkeypatch):
    """An affinity of 8 cores, with the cgroup files in the working directory."""
    monkeypatch.setattr("os.process_cpu_count", lambda: 8)
    monkeypatch.setattr(parallel, "_CGROUP_MEMBERSHIP_PATH", Path("membership"))
    monkeypatch.setattr(parallel, "_CGROUP_ROOT", Path())
    parallel._read_cgroup_core_limits.cache_clear()
    yield
    parallel._read_cgroup_core_limits.cache_clear()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"membership": "0::/\n", "cpu.max": "max 100000\n"}, 8),
        ({"membership": "0::/\n", "cpu.max": "250000 100000\n"}, 3),
        ({"membership": "0::/\n", "cpu.max": "10000 100000\n"}, 1),
        ({"membership": "0::/\n", "cpu.max": "1600000 100000\n"}, 8),
        ({"membership": "0::/a/b\n", "a/cpu.max": "200 100\n", "a/b/cpu.max": "400 100\n"}, 2),
    ],
    ids=["no_cgroups", "no_quota", "rounded_up", "below_one_core", "above_affinity", "ancestor"],
)
def test_core_count_respects_version_2_quotas(files, expected):
    for name, content in files.items():
        write_file(name, content)
    assert parallel.get_core_count() == expected


@pytest.mark.parametrize(("quota", "expected"), [(200_000, 2), (-1, 8)])
def test_core_count_respects_version_1_quotas(quota, expected):
    write_file("membership", "5:memory:/other\n4:cpu,cpuacct:/docker/abc\n")
    write_file("cpu/cpu.cfs_quota_us", f"{quota}\n")  # a container mounts its cgroup as the root
    write_file("cpu/cpu.cfs_period_us", "100000\n")
    assert parallel.get_core_count() == expected
