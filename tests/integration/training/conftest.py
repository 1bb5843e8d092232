import pytest

from textgen.training.backends import initialize_device


@pytest.fixture(scope="session")
def cpu_device():
    return initialize_device("cpu", "float32")
