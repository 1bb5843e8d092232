"""A GPU that TensorFlow lists but cannot run on."""

import pytest

import textgen
from tests.support.files import VERSE_TEXT
from textgen.errors import ParameterError
from textgen.training.events import LogMessage


@pytest.fixture(autouse=True)
def unusable_gpu(cpu_device, monkeypatch):
    import tensorflow as tf

    from textgen.training.backends import tensorflow as backend

    open_device_scope = tf.device

    def fail_on_gpu(name):
        if name.upper().startswith("GPU"):
            raise tf.errors.InternalError(None, None, "no kernel image is available")
        return open_device_scope(name)

    monkeypatch.setattr(backend, "find_devices", backend.find_devices.__wrapped__)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["GPU:0"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda *_: None)
    monkeypatch.setattr(tf, "device", fail_on_gpu)


def test_default_run_trains_on_the_cpu_and_gives_the_cause():
    events = []
    textgen.train(texts=[VERSE_TEXT[:500]], epochs=1, units=8, on_event=events.append)
    messages = [event.text for event in events if isinstance(event, LogMessage)]
    assert "Training on the CPU. TensorFlow cannot run on this GPU (no kernel" in " ".join(messages)


def test_requiring_the_gpu_fails_with_advice():
    with pytest.raises(ParameterError, match="KERAS_BACKEND=torch"):
        textgen.train(texts=[VERSE_TEXT[:500]], device="gpu")
