"""Run directories that are made from the fixtures, without training."""

import os
import shutil

from tests.support.files import FORMAT_2_DIRECTORY, write_file
from textgen.storage.runs import BEST_FILENAME, CHECKPOINTS_DIRECTORY, HISTORY_FILENAME


def create_run(name, fixture_name="word", modified_time=None):
    """Create `checkpoints/<name>`, whose model is the format 2 fixture `fixture_name`."""
    directory = CHECKPOINTS_DIRECTORY / name
    write_file(directory / HISTORY_FILENAME, '{"epoch": 1, "loss": 5.0, "accuracy": 0.1}\n')
    shutil.copyfile(FORMAT_2_DIRECTORY / f"{fixture_name}.safetensors", directory / BEST_FILENAME)
    if modified_time is not None:
        os.utime(directory / BEST_FILENAME, (modified_time, modified_time))
    return directory
