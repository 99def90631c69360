"""Rewrites Kokoro's network so that it reports its phonemes' durations and runs faster on a CPU.

Most of its time goes to the decoder's convolutions, which become 8-bit matrix products. They work through
time in tiles, which stay in the processor's cache. Each tile is scaled by its own range, so there is
nothing to calibrate. The encoder, which chooses the durations and the pitch, is left as it is.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from talkface.pipelines.runtime.inference.quantization import MAX_WEIGHT, RUNTIME_OPS

DURATIONS = "/encoder/Clip_output_0"
DECODER = "/decoder/"
NORMALIZATION_END = re.compile(r"/decoder/.*/(adain|norm)[\d.]+/Add_3")  # It matches the last node's name.
MIN_QUANTIZED_CHANNELS = 128  # Narrower convolutions are cheap, and carry the pitch or the final spectrum.
TILE_STEPS = 512

Operand = str | np.ndarray | list[int]  # It is a tensor's name, or a constant.


def convert(path: Path) -> bytes:
    model = onnx.load(path, load_external_data=False)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    producers = {name: node for node in model.graph.node for name in node.output}
    graph = _GraphBuilder(constants, (f"converted_{number}" for number in count()))
    for node in model.graph.node:
        if NORMALIZATION_END.fullmatch(node.name):
            graph.add(
                "InstanceNormalization", *_normalization_inputs(graph, node, producers), outputs=node.output
            )
        elif _is_worth_quantizing(node, constants):
            _quantize_convolution(graph, node, producers)
        else:
            graph.nodes.append(node)
    converted = graph.build(model.graph.input, [*model.graph.output, _declare(DURATIONS, TensorProto.FLOAT)])
    opsets = [*model.opset_import, helper.make_opsetid(RUNTIME_OPS, 1)]
    return helper.make_model(converted, opset_imports=opsets, ir_version=model.ir_version).SerializeToString()


class _GraphBuilder:
    def __init__(self, constants: dict[str, TensorProto], names: Iterator[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants = constants
        self.names = names  # It yields names that no tensor has yet.

    def add(self, kind: str, *inputs: Operand, outputs: Sequence[str] = (), **attributes: Any) -> str:
        """Adds a node, and returns the name of its first output."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, outputs or [next(self.names)], **attributes))
        return self.nodes[-1].output[0]

    def build(self, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]) -> GraphProto:
        """Returns the graph without the nodes and constants that no output needs."""
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                inner_nodes = [inner for attribute in node.attribute for inner in attribute.g.node]
                needed.update(name for each in (node, *inner_nodes) for name in each.input)
        constants = [tensor for name, tensor in self.constants.items() if name in needed]
        return helper.make_graph(nodes[::-1], next(self.names), inputs, outputs, constants)

    def _add_constant(self, value: np.ndarray | list[int]) -> str:
        name = next(self.names)
        self.constants[name] = numpy_helper.from_array(np.asarray(value), name)
        return name


def _declare(name: str, dtype: int, shape: list[int] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, shape)


def _declare_list(name: str) -> ValueInfoProto:
    return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)


def _normalization_inputs(
    graph: _GraphBuilder, last: NodeProto, producers: dict[str, NodeProto]
) -> list[str]:
    """Returns the source, gain and shift of an adaptive instance normalisation, which had nine steps."""
    scaled, shift = last.input
    gain, normalized = producers[scaled].input
    centred = producers[normalized].input[0]
    source = producers[centred].input[0]
    return [source, *(graph.add("Reshape", name, [-1]) for name in (gain, shift))]


def _is_worth_quantizing(node: NodeProto, constants: dict[str, TensorProto]) -> bool:
    is_in_decoder = node.op_type == "Conv" and node.name.startswith(DECODER)
    return is_in_decoder and min(constants[node.input[1]].dims[:2]) >= MIN_QUANTIZED_CHANNELS


def _quantize_convolution(graph: _GraphBuilder, node: NodeProto, producers: dict[str, NodeProto]) -> None:
    """Replaces a convolution, whose stride is one and which keeps the length, with a loop over tiles."""
    source, kernel_name, *bias = node.input
    kernel = numpy_helper.to_array(graph.constants[kernel_name])  # [outputs, inputs, taps]
    [dilation] = helper.get_node_attr_value(node, "dilations")
    reach = kernel.shape[2] // 2 * dilation  # A step reads so many others on each side.
    taps = np.arange(TILE_STEPS)[:, None] + np.arange(kernel.shape[2]) * dilation
    if has_snake := producers[source].op_type == "Add":
        source, alpha = _snake_angle(graph, producers[source], producers)

    length = graph.add("Shape", source, start=2)

    body = _GraphBuilder({}, graph.names)
    index, condition, earlier_tiles = (next(body.names) for _ in range(3))
    start = body.add("Mul", index, [TILE_STEPS])
    stop = body.add("Min", body.add("Add", start, [TILE_STEPS]), length)
    tile, pads = _read_tile(
        body, source, length, body.add("Sub", start, [reach]), body.add("Add", stop, [reach])
    )
    if has_snake:
        sine = body.add("Sin", tile)
        tile = body.add("Mul", body.add("Add", tile, body.add("Mul", sine, sine)), 1 / alpha[:, None])
    tile_taps = body.add("Slice", taps, [0], body.add("Sub", stop, start))
    tiles = body.add(
        "SequenceInsert", earlier_tiles, _convolve_int8(body, tile, pads, tile_taps, kernel, bias)
    )
    loop = body.build(
        [
            _declare(index, TensorProto.INT64, []),
            _declare(condition, TensorProto.BOOL, []),
            _declare_list(earlier_tiles),
        ],
        [_declare(body.add("Identity", condition), TensorProto.BOOL, []), _declare_list(tiles)],
    )

    tile_count = graph.add("Div", graph.add("Add", length, [TILE_STEPS - 1]), [TILE_STEPS])
    all_tiles = graph.add("Loop", graph.add("Squeeze", tile_count), "", graph.add("SequenceEmpty"), body=loop)
    graph.add("ConcatFromSequence", all_tiles, axis=2, outputs=node.output)


def _read_tile(graph: _GraphBuilder, source: str, length: str, start: str, stop: str) -> tuple[str, str]:
    """Returns the steps from `start` to `stop` that the source has, and how many it lacks at each end."""
    first, last = graph.add("Max", start, [0]), graph.add("Min", stop, length)
    pads = graph.add("Concat", graph.add("Sub", first, start), graph.add("Sub", stop, last), axis=0)
    return graph.add("Slice", source, first, last, [2]), pads


def _snake_angle(
    graph: _GraphBuilder, last: NodeProto, producers: dict[str, NodeProto]
) -> tuple[str, np.ndarray]:
    """Returns the angle and each channel's alpha for the Snake activation that ends at `last`.

    Snake is (angle + sin(angle) ** 2) / alpha, where the angle is alpha times a normalisation's result.
    That product joins the normalisation. Putting the division into the kernel would cost it precision.
    """
    normalized, ripple = last.input
    squared = producers[ripple].input[1]
    sine = producers[squared].input[0]
    angle = producers[sine].input[0]
    alpha = numpy_helper.to_array(graph.constants[producers[angle].input[0]]).ravel()
    source, gain, shift = _normalization_inputs(graph, producers[normalized], producers)
    gain, shift = (graph.add("Mul", name, alpha) for name in (gain, shift))
    return graph.add("InstanceNormalization", source, gain, shift), alpha


def _convolve_int8(
    graph: _GraphBuilder, tile: str, pads: str, taps: str, kernel: np.ndarray, bias: list[str]
) -> str:
    """Multiplies the windows of a tile [1, inputs, steps] by the kernel, which gives [1, outputs, steps].

    ONNX Runtime's own 8-bit convolution would round its result to eight bits as well.
    """
    weights = kernel.transpose(2, 1, 0).reshape(-1, len(kernel))  # [taps * inputs, outputs]
    weight_scales = np.abs(weights).max(0) / np.float32(MAX_WEIGHT)
    weights = (weights / weight_scales).round().astype(np.int8)
    quantized, scale, zero = (next(graph.names) for _ in range(3))
    graph.add("DynamicQuantizeLinear", tile, outputs=[quantized, scale, zero])
    padded = graph.add("Pad", graph.add("Transpose", quantized, perm=[0, 2, 1]), pads, zero, [1])
    windows = graph.add("Reshape", graph.add("Gather", padded, taps, axis=1), [1, -1, len(weights)])
    operands = windows, weights, scale, weight_scales, zero, "", *bias
    return graph.add(
        "Transpose", graph.add("MatMulIntegerToFloat", *operands, domain=RUNTIME_OPS), perm=[0, 2, 1]
    )
