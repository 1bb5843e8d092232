"""The command line in a pseudo-terminal: the live display and the editor."""

import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

import pexpect
import pytest

import textgen
from tests.support.files import FORMAT_1_DIRECTORY, VERSE_TEXT, write_file
from tests.support.processes import TEXTGEN_COMMAND, TIMEOUT_SECONDS

LIVE_DISPLAY_PATTERN = r"(?s)tokens/s.*left.*held-out loss.*sample"
COLOR_ESCAPE_PATTERN = r"\x1b\[[\d;]*3[1-8][;m]"
ORIGINAL_POEM = "The sea\r\n".encode("utf-16")
EDITED_POEM = "The sea\r\né".encode("utf-16")


def spawn_cli(arguments, working_directory, env):
    executable, *prefix_arguments = TEXTGEN_COMMAND
    return pexpect.spawn(
        executable,
        [*prefix_arguments, *arguments],
        cwd=working_directory,
        env=os.environ | env,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
    )


@dataclass
class TerminatedTraining:
    working_directory: Path
    live_output: str
    output_after_signal: str
    exit_status: int


@pytest.fixture(scope="module")
def terminated_training(tmp_path_factory):
    """Train with NO_COLOR until the live display shows a sample, then send SIGTERM."""
    directory = tmp_path_factory.mktemp("terminated")
    write_file(directory / "a.txt", VERSE_TEXT[:9000])
    arguments = ["train", "a.txt", "--units", "16", "--epochs", "600"]
    with spawn_cli(arguments, directory, {"NO_COLOR": "1", "TERM": "xterm-256color"}) as terminal:
        terminal.expect(LIVE_DISPLAY_PATTERN)
        live_output = terminal.before + terminal.after
        terminal.kill(signal.SIGTERM)
        output_after_signal = terminal.read()
        terminal.wait()
    return TerminatedTraining(directory, live_output, output_after_signal, terminal.exitstatus)


def test_live_display_respects_no_color(terminated_training):
    assert not re.search(COLOR_ESCAPE_PATTERN, terminated_training.live_output)


def test_sigterm_prints_the_resume_command(terminated_training):
    expected = "textgen train a.txt --units 16 --epochs 600 --out checkpoints/a --resume"
    assert expected in terminated_training.output_after_signal


def test_sigterm_sets_the_exit_status(terminated_training):
    assert terminated_training.exit_status == 128 + signal.SIGTERM


def test_sigterm_saves_a_usable_model(terminated_training):
    model = textgen.load(terminated_training.working_directory / "checkpoints/a/last.safetensors")
    assert model.generate("The").startswith("The")


@dataclass
class EditorSession:
    working_directory: Path
    bytes_before_typing: bytes
    bytes_after_typing: bytes
    output_after_quitting: str


@pytest.fixture(scope="module")
def editor_session(tmp_path_factory):
    """Open a file in `textgen write`, type a character, change the file externally, and quit."""
    directory = tmp_path_factory.mktemp("editor")
    poem_path = write_file(directory / "poem.txt", ORIGINAL_POEM)
    model_path = FORMAT_1_DIRECTORY / "word.safetensors"
    arguments = ["write", "--model", str(model_path), "--out", "poem.txt"]
    env = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with spawn_cli(arguments, directory, env) as terminal:
        terminal.expect("quit")
        bytes_before_typing = poem_path.read_bytes()
        terminal.send("é")
        terminal.expect("Saved")
        bytes_after_typing = poem_path.read_bytes()
        poem_path.write_bytes(b"external change")
        terminal.sendcontrol("q")
        output_after_quitting = terminal.read()
    return EditorSession(directory, bytes_before_typing, bytes_after_typing, output_after_quitting)


def test_editor_does_not_modify_the_file_on_opening(editor_session):
    assert editor_session.bytes_before_typing == ORIGINAL_POEM


def test_editor_saves_each_keystroke_in_the_original_format(editor_session):
    assert editor_session.bytes_after_typing == EDITED_POEM


def test_editor_saves_a_copy_after_an_external_change(editor_session):
    directory = editor_session.working_directory
    assert (directory / "poem.txt").read_bytes() == b"external change"
    assert (directory / "poem-2.txt").read_bytes() == EDITED_POEM


def test_editor_reports_the_copy_on_quitting(editor_session):
    expected = "Saved in poem-2.txt, since poem.txt was changed by another program"
    assert expected in editor_session.output_after_quitting


def test_many_samples_have_a_progress_bar(word_model, tmp_path):
    arguments = ["generate", "-n", "3", "--num-lines", "1", "--model", str(word_model.path)]
    with spawn_cli(arguments, tmp_path, {"NO_COLOR": "1", "TERM": "xterm-256color"}) as terminal:
        output = terminal.read()
    assert "2/3 samples" in output
    assert output.count("---") == 2
