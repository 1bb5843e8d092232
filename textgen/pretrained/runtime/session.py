"""Creating ONNX Runtime inference sessions."""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from textgen.errors import import_extra
from textgen.parallel import get_core_count
from textgen.pretrained.graph import GraphBuilder

_CUDA_PROVIDER = "CUDAExecutionProvider"
_CPU_PROVIDER = "CPUExecutionProvider"
_HOST_THREAD_COUNT = 0  # onnxruntime then pins a thread to each of the host's physical cores
_LOG_SEVERITY_FATAL = 4  # every error that it would log is also raised


def import_onnxruntime(extra_name: str) -> Any:
    """Import onnxruntime with telemetry disabled, or say to install the extra `extra_name`."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it must be set before the import
    onnxruntime = import_extra("onnxruntime", extra_name)
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def is_cuda_available(extra_name: str) -> bool:
    """Return whether sessions of onnxruntime, from the extra `extra_name`, run on a GPU."""
    if not _has_cuda_provider(import_onnxruntime(extra_name)):
        return False
    graph = GraphBuilder(extra_name)
    graph.add_output(graph.add_node("Abs", graph.add_input("input")))
    session = create_session(graph.serialize(), extra_name, thread_count=1)
    return _CUDA_PROVIDER in session.get_providers()


def create_session(
    model: Path | bytes,
    extra_name: str,
    thread_count: int | None = None,
    allow_spinning: bool = True,
) -> Any:
    """Return an `InferenceSession`, on the GPU if there is one.

    Args:
        model: An ONNX file, or a serialized ONNX model.
        extra_name: The extra to suggest if onnxruntime is not installed.
        thread_count: The number of intra-op threads. None means one per available core.
        allow_spinning: Whether idle threads busy-wait for the next operator of a call.
    """
    onnxruntime = import_onnxruntime(extra_name)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count or _select_thread_count()
    options.log_severity_level = _LOG_SEVERITY_FATAL
    # The graphs already use fused operators, so optimizing them would only slow start-up.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Memory patterns are cached per input shape, and the shapes change with every call.
    options.enable_mem_pattern = False
    # Stop busy-waiting between calls, when NumPy, TensorFlow or another session needs the cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(allow_spinning)))
    if not _has_cuda_provider(onnxruntime):
        return onnxruntime.InferenceSession(model, options, [_CPU_PROVIDER])
    # Without a usable GPU both calls print to stdout, and the session then runs on the CPU.
    with redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()  # the dynamic loader does not find pip's CUDA libraries
        return onnxruntime.InferenceSession(model, options, [_CUDA_PROVIDER, _CPU_PROVIDER])


def _has_cuda_provider(onnxruntime: Any) -> bool:
    """Return whether `onnxruntime` was built with CUDA, which does not imply a GPU or a driver."""
    return _CUDA_PROVIDER in onnxruntime.get_available_providers()


def _select_thread_count() -> int:
    """Use onnxruntime's default, which skips hyperthreads, only if the whole host is available."""
    core_count = get_core_count()
    return _HOST_THREAD_COUNT if core_count == os.cpu_count() else core_count
