"""A fake of CUDA graphs on the CPU, which records PyTorch's operators and replays them.

As on a GPU, a replay runs no Python from the captured function and reuses its buffers, and a
capture can neither read a tensor's value nor copy from the host.
"""

from contextlib import nullcontext
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_DYNAMIC_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class RecordedGraph(TorchDispatchMode):
    """Replaces `torch.cuda.CUDAGraph`. It records while it is entered."""

    total_replay_count = 0

    def __init__(self):
        super().__init__()
        self._calls = []
        self._is_first_replay = True

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert _DYNAMIC_TAGS.isdisjoint(operator.tags), f"{operator} waits for the device"
        assert operator is not torch.ops.aten.lift_fresh.default, "a copy from the host"
        outputs = operator(*args, **(kwargs or {}))
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            call = (args, kwargs or {}, outputs)
            self._calls.append((operator, *tree_map_only(torch.Tensor, torch.detach, call)))
        return outputs

    @torch.no_grad()
    def replay(self):
        RecordedGraph.total_replay_count += 1
        if self._is_first_replay:  # unlike a capture, recording has already run the operators
            self._is_first_replay = False
            return
        for operator, args, kwargs, buffers in self._calls:
            outputs = operator(*args, **kwargs)
            for buffer, output in zip(tree_leaves(buffers), tree_leaves(outputs), strict=True):
                if isinstance(buffer, torch.Tensor):
                    buffer.copy_(output)


def patch_cuda_module():
    """Return a context in which `torch.cuda` captures a `RecordedGraph`."""
    return patch.multiple(
        torch.cuda,
        CUDAGraph=RecordedGraph,
        graph=lambda graph, pool: graph,
        graph_pool_handle=lambda: None,
        stream=nullcontext,
        current_stream=lambda: None,
    )


def patch_tensor_transfers():
    """Return a context in which a tensor's copy to the GPU is a copy on the CPU."""
    return patch.multiple(torch.Tensor, cuda=torch.Tensor.clone, pin_memory=torch.Tensor.clone)
