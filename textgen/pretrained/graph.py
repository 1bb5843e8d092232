"""Building an ONNX graph one node at a time."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from textgen.errors import import_extra

_IR_VERSION = 10
_STANDARD_DOMAIN = ""
_CONTRIB_DOMAIN = "com.microsoft"  # ONNX Runtime's own operators
_OPSET_VERSIONS = {_STANDARD_DOMAIN: 21, _CONTRIB_DOMAIN: 1}
_CONTRIB_OPERATORS = {
    "FastGelu",
    "FusedMatMul",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "MultiHeadAttention",
    "QuickGelu",
    "RotaryEmbedding",
    "SkipSimplifiedLayerNormalization",
}

# The name of a value in the graph, or a constant. A list is an int64 constant.
Operand = str | np.ndarray | list[int]
OMITTED = ""  # in place of an optional operand


class GraphBuilder:
    """An ONNX model under construction. Its methods take and return the names of values.

    Args:
        extra_name: The extra to suggest if onnx is not installed.
    """

    def __init__(self, extra_name: str) -> None:
        self._onnx = import_extra("onnx", extra_name)
        helper = self._onnx.helper
        self._model = helper.make_model(
            helper.make_graph(nodes=[], name="textgen", inputs=[], outputs=[]),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSET_VERSIONS.items()],
            ir_version=_IR_VERSION,
        )
        self._unused_names = (f"v{index}" for index in count())

    def add_input(self, name: str, dtype: type = np.float32) -> str:
        """Declare an input called `name`, of type `dtype` and any shape, and return `name`."""
        self._model.graph.input.append(self._make_value_info(name, dtype))
        return name

    def add_output(self, name: str) -> None:
        """Make the float32 value `name` the next output."""
        self._model.graph.output.append(self._make_value_info(name, np.float32))

    def add_node(self, op_type: str, *operands: Operand, **attributes: Any) -> str:
        """Apply the operator `op_type`, with `attributes`, to `operands`. Return its output."""
        return self.add_multi_output_node(op_type, *operands, output_count=1, **attributes)[0]

    def add_multi_output_node(
        self, op_type: str, *operands: Operand, output_count: int, **attributes: Any
    ) -> Sequence[str]:
        """Like `add_node`, but return the operator's first `output_count` outputs."""
        outputs = [next(self._unused_names) for _ in range(output_count)]
        inputs = [self._resolve_operand(operand) for operand in operands]
        domain = _CONTRIB_DOMAIN if op_type in _CONTRIB_OPERATORS else _STANDARD_DOMAIN
        node = self._onnx.helper.make_node(op_type, inputs, outputs, domain=domain, **attributes)
        self._model.graph.node.append(node)
        return outputs

    def serialize(self) -> bytes:
        """Return the model, with its weights, as a protobuf message."""
        return self._model.SerializeToString()

    def save(self, path: Path) -> None:
        """Write the graph to `path` and its weights beside it, since protobuf's limit is 2 GB."""
        self._onnx.save(self._model, path, save_as_external_data=True, location=f"{path.stem}.data")

    def _resolve_operand(self, operand: Operand) -> str:
        """Return the name of `operand`, after adding it as an initializer if it is a constant."""
        if isinstance(operand, str):
            return operand
        array = np.array(operand, np.int64) if isinstance(operand, list) else operand
        name = next(self._unused_names)
        self._model.graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _make_value_info(self, name: str, dtype: type) -> Any:
        helper = self._onnx.helper
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element_type, shape=None)
