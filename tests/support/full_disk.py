"""Replacements for functions that write, which fail as they do on a full disk."""

import errno
import os
from pathlib import Path


def raise_disk_full(*arguments, **keywords):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def write_partial_file(path, *arguments, **keywords):
    Path(path).write_bytes(b"partial")
    raise_disk_full()
