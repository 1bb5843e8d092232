"""Building the command lines that are printed for the user to run next."""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from textgen.storage.runs import CHECKPOINTS_DIRECTORY


def format_resume_command(arguments: Sequence[str], run_directory: Path) -> str:
    """Return the command that resumes the run in `run_directory`, which `arguments` started."""
    kept_arguments = [
        argument for argument in arguments if argument not in ("--resume", "--overwrite")
    ]
    has_out_flag = any(argument.partition("=")[0] == "--out" for argument in kept_arguments)
    if not has_out_flag:
        kept_arguments += ["--out", str(run_directory)]
    return " ".join(["textgen", *map(quote_argument, kept_arguments), "--resume"])


def format_model_flag(model_path: Path) -> str:
    """Return " --model DIR" for the newly saved `model_path`, or "" if it is found by default."""
    run_directory = model_path.parent
    if run_directory.parent.resolve() == CHECKPOINTS_DIRECTORY.resolve():
        return ""
    return f" --model {quote_argument(str(run_directory))}"


def quote_argument(argument: str) -> str:
    """Quote `argument` for the user's shell."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    if re.fullmatch(r"[\w.:/\\-]+", argument):
        return argument
    # Double quotes are the only quoting that both cmd and PowerShell accept. Backslashes must be
    # doubled where they precede a quote, including the closing one, and nowhere else.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", argument)
    escaped = escaped.replace('"', '\\"')
    return f'"{escaped}"'
