"""Builds an ONNX graph one node at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Shape = Sequence[int | str]


class Graph:
    """Collects nodes whose values are identified by name. The only input is called "input"."""

    def __init__(self, input_shape: Shape) -> None:
        self._input = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, input_shape)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node. An input that is not a name becomes a constant: int64 or float32."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        name = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def output(self, name: str, value: str, shape: Shape) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def model(self) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, "graph", [self._input], self._outputs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)], ir_version=8)
        onnx.checker.check_model(model)
        return model

    def _constant(self, values: np.ndarray) -> str:
        # Half precision is used where it loses nothing. The runtime folds the cast away as it loads.
        halves = values.dtype.kind == "f" and values.size > 64 and (values.astype(np.float16) == values).all()
        kind = np.float16 if halves else np.float32 if values.dtype.kind == "f" else np.int64
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values.astype(kind), name))
        return self.op("Cast", name, to=onnx.TensorProto.FLOAT) if halves else name
