"""The settings here come before any library is imported, and reach the processes of a test."""

import os

# The workers already fill the cores, and a thread that waits for a busy core spins.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Otherwise every command that a test starts would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
