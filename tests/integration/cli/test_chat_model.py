"""What `train` and `export` say about a model that can chat."""

import shutil

from tests.support.chat_logs import build_turns, format_chat_log
from tests.support.files import write_file


def test_train_suggests_the_chat_command(invoke_cli, chat_model):
    shutil.copytree(chat_model.path.parent, "run")
    log_path = write_file("log.txt", format_chat_log(build_turns()))
    output = invoke_cli("train", log_path, "--out", "run", "--resume").stdout
    speaker = chat_model.select_speaker(None)
    assert output.endswith(f"textgen chat --label {speaker} --model run\n")


def test_export_reports_the_dropped_transcript(invoke_cli, chat_model):
    output = invoke_cli("export", "--model", chat_model.path, "--out", "shared").stdout
    assert f"the transcript of {len(build_turns())} turns" in output
