from dataclasses import replace

import pytest

from tests.support.files import write_file
from textgen.data.in_memory import resolve_sources
from textgen.training.options import RunOptions
from textgen.training.run import apply_resume_options, describe_sources
from textgen.training.schedule import Schedule
from textgen.training.trainer import TrainerState

SCHEDULE = Schedule(
    total_steps=100,
    steps_per_epoch=10,
    evaluation_count=20,
    early_stopping_patience=4,
    optimizer="adam",
    learning_rate=0.01,
    time_limit_seconds=60,
)
STATE = TrainerState(step=50, time_fraction=0.5, evaluation_index=10)


@pytest.mark.parametrize("options", [RunOptions(), RunOptions(epochs=10, time=60)])
def test_omitted_or_repeated_options_change_nothing(options):
    assert apply_resume_options(options, SCHEDULE, STATE) == (SCHEDULE, STATE)


def test_more_epochs_extend_a_finished_run_without_early_stopping_or_time_limit():
    finished_state = replace(STATE, is_finished=True)
    schedule, state = apply_resume_options(RunOptions(epochs=20), SCHEDULE, finished_state)
    assert schedule == replace(
        SCHEDULE, total_steps=200, early_stopping_patience=None, time_limit_seconds=None
    )
    assert state == TrainerState(step=50, evaluation_index=5)


def test_epochs_that_are_already_complete_finish_the_run():
    _, state = apply_resume_options(RunOptions(epochs=5), SCHEDULE, STATE)
    assert state.is_finished


def test_new_time_limit_applies_to_the_remainder_of_the_run():
    schedule, _ = apply_resume_options(RunOptions(time=10), SCHEDULE, STATE)
    assert schedule.time_limit_seconds == 20


def test_learning_rate_can_change():
    schedule, _ = apply_resume_options(RunOptions(learning_rate=0.5), SCHEDULE, STATE)
    assert schedule == replace(SCHEDULE, learning_rate=0.5)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["private/poems/a.txt"], "a.txt"),
        (["private/poems/"], "poems"),
        (["private/poems/.."], "private"),
        (["private/poems/a.txt", "private/poems"], "a.txt and poems"),
        (["private/poems/a.txt"] * 5, "a.txt, a.txt and 3 more"),
    ],
)
def test_describe_sources_gives_names_without_paths(tmp_path, paths, expected):
    write_file("private/poems/a.txt", "the sea")
    assert describe_sources([f"{tmp_path}/{path}" for path in paths]) == expected


def test_describe_sources_quotes_no_in_memory_text():
    assert describe_sources(resolve_sources(None, texts=["the sea"])) == "in-memory texts"
