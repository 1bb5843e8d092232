"""The plain-text progress log, which is used when stderr is not a terminal."""

from pathlib import Path

from textgen.cli.progress import display
from textgen.cli.training import monitor_training
from textgen.messages import Message
from textgen.training.events import (
    EvaluationEvent,
    LogMessage,
    StageEvent,
    StepEvent,
    TrainingStartEvent,
)

PARAMETER_MESSAGE = LogMessage(Message("Set `lower=False`."))


def test_each_evaluation_is_logged_on_one_line(capsys):
    with display() as callback:
        callback(TrainingStartEvent(Path("run"), "CPU", 1000, "tokens", history=[]))
        callback(StepEvent(0.5, epoch=1.0, loss=2.1, throughput=100.0, remaining_seconds=61.0))
        callback(EvaluationEvent({"loss": 2.0, "valid_loss": 2.5}, is_best=True, sample=None))
    assert capsys.readouterr().err.splitlines() == [
        "Training run: 1,000 parameters on CPU",
        " 50%  epoch 1.0  loss 2.000  held-out loss 2.500  100 tokens/s  1:01 left",
    ]


def test_only_the_start_of_a_download_stage_is_logged(capsys):
    with display() as callback:
        callback(StageEvent("Reading the text"))
        callback(StageEvent("Downloading small", 0.1))
        callback(StageEvent("Downloading small", 0.2))
    assert capsys.readouterr().err == "Downloading small\n"


def test_display_spells_parameters_as_keywords_by_default(capsys):
    with display() as callback:
        callback(PARAMETER_MESSAGE)
    assert capsys.readouterr().err == "Set `lower=False`.\n"


def test_training_commands_spell_parameters_as_flags(capsys, monkeypatch):
    monkeypatch.setattr("textgen.cli.training.enable_fast_imports", lambda: None)
    with monitor_training() as callback:
        callback(PARAMETER_MESSAGE)
    assert capsys.readouterr().err == "Set --keep-case.\n"
