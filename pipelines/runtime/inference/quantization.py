"""Rewrites a network of convolutions to run in 8-bit integers on a CPU.

ONNX Runtime's own tool measures the ranges each time, so it would need pictures, gigabytes and many seconds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from talkface.pipelines.arrays import Floats

WEIGHT_STEPS = 63  # seven bits: on x86 without VNNI, a sum of two products would overflow with eight
RUNTIME_OPS = "com.microsoft"  # ONNX Runtime's own operators


def quantize_int8(model: onnx.ModelProto, ranges: Mapping[str, Sequence[float]]) -> onnx.ModelProto:
    """Its input, from 0 to 1, becomes uint8. `ranges` has the least and most of each value to quantise.

    From the first result that has no range, and is not just pooled or resized, it goes on in floats.
    """
    [fed], graph = model.graph.input, _Graph(model.graph, ranges)
    graph.set_range(fed.name, 0, 1)
    fed.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    after_relu = {node.input[0]: node.output[0] for node in model.graph.node if node.op_type == "Relu"}
    for node in model.graph.node:
        if node.op_type != "Relu":  # a range that starts at zero does its work
            graph.add(node, after_relu.get(node.output[0], node.output[0]))
    used = {name for node in graph.nodes for name in node.input}
    constants = [
        numpy_helper.from_array(graph.constants[name], name) for name in sorted(used & {*graph.constants})
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, model.graph.name, [fed], model.graph.output, constants),
        opset_imports=[helper.make_opsetid("", 12), helper.make_opsetid(RUNTIME_OPS, 1)],
        ir_version=7,
    )


class _Graph:
    def __init__(self, original: onnx.GraphProto, ranges: Mapping[str, Sequence[float]]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {each.name: numpy_helper.to_array(each) for each in original.initializer}
        self._ranges = ranges
        self._steps: dict[str, tuple[str, str]] = {}  # of each 8-bit value: the names of its scale and zero

    def set_range(self, name: str, least: float, most: float) -> tuple[str, str]:
        scale = (most - least) / 255
        self._steps[name] = (
            self._constant(f"{name}.scale", np.array(scale, np.float32)),
            self._constant(f"{name}.zero", np.array(round(-least / scale), np.uint8)),
        )
        return self._steps[name]

    def add(self, node: onnx.NodeProto, result: str) -> None:
        kind, inputs, domain = node.op_type, list(node.input), ""
        if kind in ("MaxPool", "Resize") and inputs[0] in self._steps:
            self._steps[result] = self._steps[inputs[0]]
        elif result in self._ranges:
            steps = self.set_range(result, *self._ranges[result])
            given = [part for name in inputs if name in self._steps for part in (name, *self._steps[name])]
            if kind == "Conv":
                *weights, bias = self._weights(*inputs)
                inputs = [*given, *weights, *steps, bias]
            else:
                inputs, domain = [*steps, *given] if kind == "Concat" else [*given, *steps], RUNTIME_OPS
            kind = f"QLinear{kind}"
        else:
            inputs = [self._in_floats(name) for name in inputs]
        self.nodes.append(helper.make_node(kind, inputs, [result], domain=domain))
        self.nodes[-1].attribute.extend(node.attribute)

    def _weights(self, source: str, kernel: str, bias: str) -> list[str]:
        """The kernel, its scales and zeros, one for each output channel, and the bias."""
        weights = self.constants[kernel]
        scales = np.maximum(np.abs(weights).max((1, 2, 3)), 1e-6) / np.float32(WEIGHT_STEPS)
        biases = self.constants[bias] / (scales * self.constants[self._steps[source][0]])
        return [
            self._constant(kernel, (weights / scales[:, None, None, None]).round().astype(np.int8)),
            self._constant(f"{kernel}.scale", scales),
            self._constant(f"{kernel}.zero", np.zeros(len(scales), np.int8)),
            self._constant(f"{kernel}.bias", biases.round().astype(np.int32)),
        ]

    def _in_floats(self, name: str) -> str:
        if name not in self._steps:
            return name
        self.nodes.append(helper.make_node("DequantizeLinear", [name, *self._steps[name]], [f"{name}.float"]))
        return f"{name}.float"

    def _constant(self, name: str, value: Floats) -> str:
        self.constants[name] = value
        return name
