from types import SimpleNamespace

import pytest

from textgen.pretrained.kernels import selection
from textgen.pretrained.kernels.linear import add_rotated_linears
from textgen.pretrained.kernels.selection import measure_kernel_plan


def measure_fake_plan(monkeypatch, get_rotated_seconds, clock_resolution=1e-6):
    """Return the plan for a CPU on which the blockwise kernel takes a second for each token."""
    clock = SimpleNamespace(seconds=0)
    clock.thread_time = lambda: clock.seconds // clock_resolution * clock_resolution
    monkeypatch.setattr(selection, "time", clock)

    def create_workload(kernel):
        def advance_clock(token_count):
            is_rotated = kernel is add_rotated_linears
            clock.seconds += get_rotated_seconds(token_count) if is_rotated else token_count

        return advance_clock

    return measure_kernel_plan(create_workload)


@pytest.mark.parametrize("clock_resolution", [1e-6, 200])
@pytest.mark.parametrize(
    ("get_rotated_seconds", "expected"),
    [
        (lambda count: 2 * count, ["blockwise", "blockwise", "blockwise"]),
        (lambda count: 0.95 * count, ["blockwise", "blockwise", "blockwise"]),
        (lambda count: 6 + count / 4, ["blockwise", "blockwise", "rotated"]),
        (lambda count: 1 + count / 4, ["blockwise", "rotated", "rotated"]),
        (lambda count: 0.8 + count / 4, ["rotated", "rotated", "rotated"]),
        (lambda count: count / 2, ["rotated", "rotated", "rotated"]),
    ],
    ids=["slower", "marginal", "large_batches", "all_batches", "equal_for_one_token", "always"],
)
def test_kernel_is_added_only_where_it_is_clearly_faster(
    monkeypatch, get_rotated_seconds, expected, clock_resolution
):
    plan = measure_fake_plan(monkeypatch, get_rotated_seconds, clock_resolution)
    assert [plan.select_kernel(token_count) for token_count in (1, 8, 128)] == expected
    assert plan.kernel_names == sorted(set(expected))


def test_gpu_uses_the_blockwise_kernel(monkeypatch):
    monkeypatch.setattr(selection, "is_cuda_available", lambda _: True)
    assert measure_fake_plan(monkeypatch, lambda count: count / 2).kernel_names == ["blockwise"]
