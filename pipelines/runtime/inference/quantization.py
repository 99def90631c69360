"""Rewrites a network of convolutions to run in 8-bit integers on a CPU.

ONNX Runtime's own tool measures the ranges each time, so it would need pictures, gigabytes and many seconds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Weights have seven bits: on x86 without VNNI, a sum of two products would overflow with eight.
MAX_WEIGHT = 63
RUNTIME_OPS = "com.microsoft"  # This is the domain of ONNX Runtime's own operators.


def quantize_int8(model: onnx.ModelProto, ranges: Mapping[str, Sequence[float]]) -> onnx.ModelProto:
    """Returns the model in 8-bit integers. Its input, from 0 to 1, becomes uint8.

    `ranges` has the minimum and maximum of each tensor to quantise. From the first result that has no range,
    and is not just pooled or resized, the model continues in floats.
    """
    [graph_input], graph = model.graph.input, _QuantizedGraph(model.graph, ranges)
    graph.set_range(graph_input.name, 0, 1)
    graph_input.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    after_relu = {node.input[0]: node.output[0] for node in model.graph.node if node.op_type == "Relu"}
    for node in model.graph.node:
        if node.op_type != "Relu":  # A range that starts at zero does a ReLU's work.
            graph.add(node, after_relu.get(node.output[0], node.output[0]))
    used = {name for node in graph.nodes for name in node.input}
    constants = [
        numpy_helper.from_array(graph.constants[name], name) for name in sorted(used & {*graph.constants})
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, model.graph.name, [graph_input], model.graph.output, constants),
        opset_imports=[helper.make_opsetid("", 12), helper.make_opsetid(RUNTIME_OPS, 1)],
        ir_version=7,
    )


class _QuantizedGraph:
    def __init__(self, original: onnx.GraphProto, ranges: Mapping[str, Sequence[float]]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in original.initializer}
        self._ranges = ranges
        # This maps each 8-bit tensor to the names of its scale and zero point.
        self._scaling: dict[str, tuple[str, str]] = {}

    def set_range(self, name: str, low: float, high: float) -> tuple[str, str]:
        """Marks a tensor as 8-bit, and returns the names of its scale and zero point."""
        scale = (high - low) / 255
        self._scaling[name] = (
            self._constant(f"{name}.scale", np.array(scale, np.float32)),
            self._constant(f"{name}.zero", np.array(round(-low / scale), np.uint8)),
        )
        return self._scaling[name]

    def add(self, node: onnx.NodeProto, result: str) -> None:
        """Adds the node with `result` as its output, in its quantised form if that has a range."""
        kind, inputs, domain = node.op_type, list(node.input), ""
        if kind in ("MaxPool", "Resize") and inputs[0] in self._scaling:
            self._scaling[result] = self._scaling[inputs[0]]
        elif result in self._ranges:
            scaling = self.set_range(result, *self._ranges[result])
            quantized = [name for name in inputs if name in self._scaling]
            operands = [part for name in quantized for part in (name, *self._scaling[name])]
            if kind == "Conv":
                *weights, bias = self._weights(*inputs)
                inputs = [*operands, *weights, *scaling, bias]
            else:
                inputs = [*scaling, *operands] if kind == "Concat" else [*operands, *scaling]
                domain = RUNTIME_OPS
            kind = f"QLinear{kind}"
        else:
            inputs = [self._dequantize(name) for name in inputs]
        self.nodes.append(helper.make_node(kind, inputs, [result], domain=domain))
        self.nodes[-1].attribute.extend(node.attribute)

    def _weights(self, source: str, kernel: str, bias: str) -> list[str]:
        """Returns the names of a quantised kernel, its per-channel scales and zero points, and its bias."""
        weights = self.constants[kernel]
        scales = np.maximum(np.abs(weights).max((1, 2, 3)), 1e-6) / np.float32(MAX_WEIGHT)
        biases = self.constants[bias] / (scales * self.constants[self._scaling[source][0]])
        return [
            self._constant(kernel, (weights / scales[:, None, None, None]).round().astype(np.int8)),
            self._constant(f"{kernel}.scale", scales),
            self._constant(f"{kernel}.zero", np.zeros(len(scales), np.int8)),
            self._constant(f"{kernel}.bias", biases.round().astype(np.int32)),
        ]

    def _dequantize(self, name: str) -> str:
        if name not in self._scaling:
            return name
        self.nodes.append(
            helper.make_node("DequantizeLinear", [name, *self._scaling[name]], [f"{name}.float"])
        )
        return f"{name}.float"

    def _constant(self, name: str, value: np.ndarray) -> str:
        self.constants[name] = value
        return name
