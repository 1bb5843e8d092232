"""Running the command line in a subprocess."""

import os
import subprocess
import sys

TEXTGEN_COMMAND = [sys.executable, "-m", "textgen"]
TIMEOUT_SECONDS = 200


def run_cli_process(*arguments, env=None, **subprocess_options):
    return subprocess.run(
        [*TEXTGEN_COMMAND, *map(str, arguments)],
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=TIMEOUT_SECONDS,
        **subprocess_options,
    )
