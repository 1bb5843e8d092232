"""The command line as a subprocess: imports, pipes and output encodings."""

import re
import shlex
import subprocess

import pytest

import textgen
from tests.support.files import FORMAT_1_DIRECTORY, write_file
from tests.support.processes import TEXTGEN_COMMAND, TIMEOUT_SECONDS, run_cli_process
from tests.support.weights import read_history

WORD_MODEL = FORMAT_1_DIRECTORY / "word.safetensors"
LINEAR_CLASSIFIER = FORMAT_1_DIRECTORY / "linear.safetensors"
BILSTM_CLASSIFIER = FORMAT_1_DIRECTORY / "bilstm.safetensors"
SLOW_IMPORTS = {"tensorflow", "keras", "scipy", "matplotlib", "numba", "sklearn"}
LEGACY_ENCODING_ENV = {"PYTHONIOENCODING": "cp1252"}
JOINED_EMOJI = "👩‍🔬"  # one grapheme cluster of three code points


@pytest.mark.parametrize(
    ("arguments", "expected_status"),
    [
        (["--help"], 0),
        (["generate", "--model", WORD_MODEL], 0),
        (["read", "a.txt"], 0),
        (["eval", "a.txt", "--model", WORD_MODEL], 0),
        (["classify", "predict", "fine", "--model", BILSTM_CLASSIFIER], 0),
        (["classify", "predict", "fine", "--explain", "--model", LINEAR_CLASSIFIER], 0),
        (["train", "missing.txt"], 1),
    ],
    ids=["help", "generate", "read", "eval", "predict", "explain", "failed train"],
)
def test_command_that_trains_nothing_avoids_slow_imports(arguments, expected_status):
    write_file("a.txt", "the sea")
    result = run_cli_process(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, text=True)
    assert result.returncode == expected_status
    assert "Traceback" not in result.stderr
    imported_modules = set(re.findall(r"\| +(\S+)$", result.stderr, re.MULTILINE))
    assert "numpy" in imported_modules  # shows that the import log was parsed
    assert not imported_modules & SLOW_IMPORTS


def test_closed_pipe_prints_no_error():
    command = shlex.join([*TEXTGEN_COMMAND, "generate", "-n", "1000", "--model", str(WORD_MODEL)])
    result = subprocess.run(
        f"{command} | head -1", shell=True, capture_output=True, timeout=TIMEOUT_SECONDS
    )
    assert result.stdout.strip()
    assert not result.stderr


def test_predict_outputs_each_line_before_reading_the_next():
    command = [*TEXTGEN_COMMAND, "classify", "predict", "--json", "--model", LINEAR_CLASSIFIER]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for line in (b"a", "café".encode()):
            process.stdin.write(line + b"\n")
            assert process.stdout.readline().startswith(b'{"text": "' + line[:1])
        process.stdin.close()


def test_version_flag_prints_the_version():
    assert textgen.__version__ in run_cli_process("--version", text=True).stdout


def test_shell_completion_lists_subcommands():
    env = {
        "_TEXTGEN_COMPLETE": "bash_complete",
        "COMP_WORDS": "textgen classify pr",
        "COMP_CWORD": "2",
    }
    assert "predict" in run_cli_process(env=env, text=True).stdout


@pytest.fixture(scope="module")
def emoji_run_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("emoji") / "run"


@pytest.fixture(scope="module")
def emoji_training(emoji_run_directory):
    """Train on emoji for one second, with an output encoding that cannot represent them."""
    directory = emoji_run_directory.parent
    write_file(directory / "a.txt", f"ship it 🚀 {JOINED_EMOJI}\n" * 200)
    flags = ["--level", "char", "--time", 1, "--epochs", 100_000, "--out", emoji_run_directory]
    return run_cli_process("train", "a.txt", *flags, env=LEGACY_ENCODING_ENV, cwd=directory)


def test_train_succeeds_with_a_legacy_output_encoding(emoji_training):
    assert emoji_training.returncode == 0


def test_redirected_progress_is_plain_lines(emoji_training):
    lines = emoji_training.stderr.splitlines()
    assert lines
    assert [line for line in lines if not re.match(rb"Read |Training |The | *\d+%", line)] == []


@pytest.mark.usefixtures("emoji_training")
def test_time_limit_overrides_epochs(emoji_run_directory):
    assert read_history(emoji_run_directory)[-1]["step"] < 100


@pytest.mark.usefixtures("emoji_training")
def test_generation_never_splits_a_grapheme_cluster(emoji_run_directory):
    text = textgen.load(emoji_run_directory).generate(temperature=2, effort=0.1)
    assert set(text.replace(JOINED_EMOJI, "")).isdisjoint(JOINED_EMOJI)


@pytest.mark.usefixtures("emoji_training")
def test_generate_succeeds_with_a_legacy_output_encoding(emoji_run_directory):
    flags = ["--model", emoji_run_directory, "--effort", 0.1]
    assert run_cli_process("generate", *flags, env=LEGACY_ENCODING_ENV).returncode == 0
