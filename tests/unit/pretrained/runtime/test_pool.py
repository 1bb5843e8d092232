from types import SimpleNamespace

import pytest

from textgen.errors import TextgenError
from textgen.pretrained.graph import GraphBuilder
from textgen.pretrained.runtime import pool as pool_module
from textgen.pretrained.runtime.pool import SessionPool


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Four cores, with a clock and scheduler statistics that `machine.advance` updates."""
    machine = SimpleNamespace(seconds=0, waiting_seconds=0)
    schedstat_path = tmp_path / "task" / "1" / "schedstat"
    schedstat_path.parent.mkdir(parents=True)

    def advance(seconds, waiting_seconds):
        machine.seconds += seconds
        machine.waiting_seconds += waiting_seconds
        schedstat_path.write_text(f"7 {int(machine.waiting_seconds * 1e9)} 3\n")

    machine.advance = advance
    monkeypatch.setattr(pool_module, "_THREADS_DIRECTORY", tmp_path / "task")
    monkeypatch.setattr(pool_module, "time", SimpleNamespace(monotonic=lambda: machine.seconds))
    monkeypatch.setattr(pool_module, "get_core_count", lambda: 4)
    return machine


@pytest.fixture
def pool(tmp_path, machine):
    graph = GraphBuilder("base")
    graph.add_output(graph.add_node("Abs", graph.add_input("input")))
    graph.save(tmp_path / "model.onnx")
    return SessionPool(tmp_path)


def is_spinning(pool):
    options = pool.get_session("model.onnx").get_session_options()
    return options.get_session_config_entry("session.intra_op.allow_spinning") == "1"


def test_session_is_kept_on_a_quiet_machine(pool, machine):
    session = pool.get_session("model.onnx")
    machine.advance(seconds=1, waiting_seconds=0.1)
    assert pool.get_session("model.onnx") is session
    assert is_spinning(pool)


def test_spinning_stops_during_contention_and_resumes_after_a_timeout(pool, machine):
    assert is_spinning(pool)
    machine.advance(seconds=1, waiting_seconds=0.5)
    assert not is_spinning(pool)
    machine.advance(seconds=10, waiting_seconds=0)
    assert not is_spinning(pool)
    machine.advance(seconds=30, waiting_seconds=0)
    assert is_spinning(pool)


def test_open_session_outlives_its_deleted_file(pool, machine, tmp_path):
    session = pool.get_session("model.onnx")
    (tmp_path / "model.onnx").unlink()
    machine.advance(seconds=1, waiting_seconds=0.5)
    assert pool.get_session("model.onnx") is session


def test_deleted_file_is_reported(pool, tmp_path):
    (tmp_path / "model.onnx").unlink()
    with pytest.raises(TextgenError, match="was deleted while the model was in use"):
        pool.get_session("model.onnx")


def test_concurrent_callers_each_keep_a_core(pool):
    def get_thread_count():
        return pool.get_session("model.onnx").get_session_options().intra_op_num_threads

    default_count = get_thread_count()
    with pool.share_cores(caller_count=2):
        assert get_thread_count() == 3
    assert get_thread_count() == default_count
