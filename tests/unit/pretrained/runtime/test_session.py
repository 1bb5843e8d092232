from types import SimpleNamespace

import pytest

from textgen.pretrained.graph import GraphBuilder
from textgen.pretrained.runtime.session import create_session, import_onnxruntime, is_cuda_available

CPU_PROVIDERS = ["CPUExecutionProvider"]
CUDA_PROVIDERS = ["CUDAExecutionProvider", *CPU_PROVIDERS]


@pytest.mark.parametrize(("core_count", "expected"), [(1, 1), (3, 3), (64, 0)])
def test_thread_pool_has_the_host_size_only_without_limits(monkeypatch, core_count, expected):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("textgen.pretrained.runtime.session.get_core_count", lambda: core_count)
    graph = GraphBuilder("base")
    graph.add_output(graph.add_node("Abs", graph.add_input("input")))
    options = create_session(graph.serialize(), "base").get_session_options()
    assert options.intra_op_num_threads == expected


@pytest.mark.parametrize("has_gpu", [False, True])
def test_cuda_build_is_available_only_if_a_session_uses_it(monkeypatch, capsys, has_gpu):
    loaded_libraries = []

    def preload_dlls():
        print("Failed to load an optional library")
        loaded_libraries.append("cudart")

    def create_fake_session(model, options, providers):
        active_providers = providers if has_gpu and loaded_libraries else CPU_PROVIDERS
        return SimpleNamespace(get_providers=lambda: active_providers)

    onnxruntime = import_onnxruntime("base")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: CUDA_PROVIDERS)
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload_dlls)
    monkeypatch.setattr(onnxruntime, "InferenceSession", create_fake_session)
    assert is_cuda_available("base") == has_gpu
    assert capsys.readouterr().out == ""
