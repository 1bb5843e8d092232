"""Starting Keras, and dispatching to the module for its backend.

Each of `tensorflow`, `torch` and `jax` defines `find_devices` and `TRAIN_STEP_CLASS`. They
import their framework, so they are imported only on demand.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from textgen.errors import ParameterError, TextgenError, validate_choice
from textgen.messages import Message
from textgen.parallel import get_core_count
from textgen.training.device import BACKEND_DISPLAY_NAMES, DEVICES, PRECISIONS, Device
from textgen.training.fast_imports import block_optional_imports
from textgen.training.process import release_freed_memory, suppress_stderr
from textgen.training.task import Task

if TYPE_CHECKING:
    from textgen.training.backends.base import TrainStep

# Keras imports each of these that is installed, for features that training does not use.
_BLOCKED_MODULES = ("jax", "matplotlib", "pandas", "scipy.signal", "sklearn")


def import_keras() -> Any:
    """Import Keras on an installed backend. No device is initialized, so the process can fork."""
    installed_backends = [name for name in BACKEND_DISPLAY_NAMES if find_spec(name)]
    default_backend = installed_backends[0] if installed_backends else "tensorflow"
    # Without this variable, Keras would follow ~/.keras/keras.json, which is easily forgotten.
    backend = os.environ.setdefault("KERAS_BACKEND", default_backend)
    if backend not in installed_backends:
        raise TextgenError(
            f"KERAS_BACKEND={backend} is not installed or not supported. Training requires one of "
            f"{', '.join(BACKEND_DISPLAY_NAMES)}. Install it, or change KERAS_BACKEND."
        )
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    blocked_modules = [name for name in _BLOCKED_MODULES if name != backend]
    with suppress_stderr(), block_optional_imports(*blocked_modules):
        import keras
    return keras


def initialize_device(device: str = "auto", precision: str = "auto") -> Device:
    """Import Keras, which takes seconds, and select the hardware and the compute dtype.

    Args:
        device: One of `DEVICES`. "auto" selects a GPU if there is one.
        precision: One of `PRECISIONS`. "auto" selects the fastest for the device.
    """
    validate_choice("device", device, DEVICES)
    validate_choice("precision", precision, PRECISIONS)
    release_freed_memory()  # loading the training data frees a lot
    backend = import_keras().backend.backend()
    allow_gpu = device != "cpu"
    with suppress_stderr():
        detected = _import_backend_module(backend).find_devices(allow_gpu=allow_gpu)
    if device == "gpu" and detected.gpu_error:
        raise ParameterError(detected.gpu_error, "device", device)
    if device == "gpu" and not detected.has_gpu:
        message = Message(
            "`device=gpu` was requested, but {backend} found no GPU. Use `device=cpu`, or install "
            "GPU support: the [gpu] extra on Linux or WSL2, or PyTorch with KERAS_BACKEND=torch.",
            backend=BACKEND_DISPLAY_NAMES[backend],
        )
        raise ParameterError(message, "device", device)
    is_gpu = detected.has_gpu and allow_gpu and not detected.gpu_error
    return Device(
        backend=backend,
        is_gpu=is_gpu,
        precision=_select_fastest_precision(backend, is_gpu) if precision == "auto" else precision,
        core_count=get_core_count(),
        strategy=detected.strategy,
        has_unused_gpu=detected.has_gpu and not is_gpu,
        gpu_error=detected.gpu_error,
    )


def create_train_step(task: Task, device: Device) -> TrainStep:
    """Build the network and the optimizer of `task`, for the backend of `device`."""
    return _import_backend_module(device.backend).TRAIN_STEP_CLASS(task, device)


def _import_backend_module(backend: str) -> ModuleType:
    return import_module(f"textgen.training.backends.{backend}")


def _select_fastest_precision(backend: str, is_gpu: bool) -> str:
    if is_gpu:
        return "float16"
    if backend == "tensorflow" and _cpu_supports_bfloat16():
        return "bfloat16"
    return "float32"


def _cpu_supports_bfloat16() -> bool:
    cpu_features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return bool(cpu_features.get("AVX512BF16"))
