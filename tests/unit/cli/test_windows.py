"""The command line on Windows, which is simulated by patching `sys.platform`."""

import io
import os
import sys
from importlib import import_module
from pathlib import Path

import pytest

from textgen import cli
from textgen.cli.shell import format_model_flag
from textgen.cli.training import monitor_training
from textgen.errors import Interrupted


@pytest.fixture(autouse=True)
def windows_platform(monkeypatch):
    import_module("textgen.cli.progress")  # it imports rich, which reads `sys.platform` on import
    monkeypatch.setattr(sys, "platform", "win32")


@pytest.mark.parametrize(
    ("environment", "expected_output"),
    [({}, "é海".encode()), ({"PYTHONIOENCODING": "cp1252"}, b"\xe9\\u6d77")],
)
def test_redirected_output_is_utf_8_by_default(monkeypatch, environment, expected_output):
    pipe = io.BytesIO()
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe, "cp1252"))
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setattr(cli, "cli", lambda **_: print("é海", end="", flush=True))
    cli.main()
    assert pipe.getvalue() == expected_output


def test_resume_command_is_quoted_for_cmd_and_powershell(monkeypatch, capsys):
    arguments = ["train", r"C:\texts\é.txt", "R&B.txt", "my poems\\", "it's", 'a\\"b']
    monkeypatch.setattr(sys, "argv", ["textgen", *arguments])
    with pytest.raises(SystemExit), monitor_training():
        raise Interrupted(Path("my run"), 2)
    expected_arguments = r'''C:\texts\é.txt "R&B.txt" "my poems\\" "it's" "a\\\"b" --out "my run"'''
    assert f"textgen train {expected_arguments} --resume" in capsys.readouterr().err


def test_model_flag_is_quoted_for_cmd_and_powershell():
    assert format_model_flag(Path("my run/best.safetensors")) == ' --model "my run"'
