"""Capturing a PyTorch function as CUDA graphs, so that a call is one launch and not hundreds."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from textgen.storage.tensors import Tensors
from textgen.training.backends.base import get_input_shapes

DeviceTensors = dict[str, torch.Tensor]


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[DeviceTensors]  # the buffers that the graph reads
    output: torch.Tensor  # the buffer that the graph writes


class CudaGraphFunction:
    """Runs `function` as a CUDA graph, with one graph for each set of input shapes.

    The first call with new shapes runs eagerly, which initializes cuDNN and cuBLAS. The second
    captures the graph, and it and all later calls replay it. If a capture fails, which executes
    nothing, all later calls whose shapes have no graph run eagerly.

    Args:
        function: Takes dictionaries of tensors and returns one tensor. It must update its state in
            place, and must not read a tensor's value on the host.
    """

    def __init__(self, function: Callable[..., torch.Tensor]) -> None:
        self._function = function
        self._constant_cache = _ConstantCache()
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._warmed_up_shapes: set[Any] = set()
        self._captures: dict[Any, _Capture] = {}
        self._can_capture = True

    def __call__(self, *arguments: Tensors) -> torch.Tensor:
        """Queue `function` on the NumPy arrays in `arguments`, without waiting for the GPU."""
        shapes = get_input_shapes(*arguments)
        if self._can_capture and shapes in self._warmed_up_shapes and shapes not in self._captures:
            try:
                self._captures[shapes] = self._capture(arguments)
            except RuntimeError as error:
                self._can_capture = False
                message = f"CUDA graph capture failed, so training is slower: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        if shapes not in self._captures:
            self._warmed_up_shapes.add(shapes)
            with self._constant_cache:
                return self._function(*map(_copy_to_device, arguments))

        capture = self._captures[shapes]
        for buffers, arrays in zip(capture.inputs, arguments, strict=True):
            for name, array in arrays.items():
                buffers[name].copy_(torch.from_numpy(array).pin_memory(), non_blocking=True)
        capture.graph.replay()
        return capture.output.clone()  # the next replay overwrites the buffer

    def _capture(self, arguments: tuple[Tensors, ...]) -> _Capture:
        inputs = [_copy_to_device(arrays) for arrays in arguments]
        graph = torch.cuda.CUDAGraph()
        with (
            torch.cuda.stream(torch.cuda.current_stream()),  # restores it if the capture fails
            torch.cuda.graph(graph, pool=self._memory_pool),
            self._constant_cache,
        ):
            output = self._function(*inputs)
        return _Capture(graph, inputs, output)


class _ConstantCache(TorchFunctionMode):
    """Copies each NumPy constant to the GPU once, since a capture cannot copy from the host."""

    def __init__(self) -> None:
        super().__init__()
        self._tensors: dict[Any, torch.Tensor] = {}

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is not torch.as_tensor or not isinstance(args[0], np.ndarray):
            return function(*args, **kwargs)
        array = args[0]
        key = (array.tobytes(), array.shape, array.dtype, *kwargs.values())
        if key not in self._tensors:
            self._tensors[key] = function(*args, **kwargs)
        return self._tensors[key]


def _copy_to_device(arrays: Tensors) -> DeviceTensors:
    return {name: torch.from_numpy(array).cuda() for name, array in arrays.items()}
