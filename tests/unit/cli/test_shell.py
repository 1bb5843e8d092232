"""The command lines that are printed for the user to run next."""

from pathlib import Path

import pytest

from textgen.cli.shell import format_model_flag, format_resume_command


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["train", "my poems.txt"], "textgen train 'my poems.txt' --out run --resume"),
        (["train", "a.txt", "--out=run", "--overwrite"], "textgen train a.txt --out=run --resume"),
        (["train", "--resume", "a.txt", "--out", "run"], "textgen train a.txt --out run --resume"),
    ],
)
def test_format_resume_command(arguments, expected):
    assert format_resume_command(arguments, Path("run")) == expected


@pytest.mark.parametrize(
    ("run_directory", "expected"), [("checkpoints/a", ""), ("my run", " --model 'my run'")]
)
def test_model_flag_is_needed_only_outside_checkpoints(run_directory, expected):
    assert format_model_flag(Path(run_directory, "best.safetensors")) == expected
