import pytest

from textgen.training.schedule import Schedule

SCHEDULE = Schedule(
    total_steps=100,
    steps_per_epoch=10,
    evaluation_count=10,
    early_stopping_patience=None,
    optimizer="adam",
    learning_rate=2.0,
    warmup_steps=3,
    decay_fraction=0.5,
)


@pytest.mark.parametrize(("step", "expected"), [(0, 0.5), (3, 2), (50, 2), (75, 1), (100, 0)])
def test_learning_rate_warms_up_and_decays_linearly(step, expected):
    assert SCHEDULE.get_learning_rate(step, progress=step / 100) == expected
