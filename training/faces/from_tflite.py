"""Converts MediaPipe's TensorFlow Lite networks to ONNX, with channels first and any batch size."""

from typing import Any

import numpy as np
import onnx
import tflite
from flatbuffers import flexbuffers

from training.faces import attention
from training.faces.graph import Graph

TO_CHANNELS_FIRST = [0, 3, 1, 2]
TO_CHANNELS_LAST = [0, 2, 3, 1]
TYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
SIMPLE_OPERATORS = {
    "RELU": "Relu",
    "LOGISTIC": "Sigmoid",
    "HARD_SWISH": "HardSwish",
    "MUL": "Mul",
    "ADD": "Add",
}


def convert(flatbuffer: bytes) -> onnx.ModelProto:
    return _Converter(flatbuffer).model()


class _Converter:
    """Converts one model. Tensors are identified by their number in it, and its shapes are channels-last."""

    def __init__(self, flatbuffer: bytes) -> None:
        self._model = tflite.Model.GetRootAs(flatbuffer)
        self._source = self._model.Subgraphs(0)
        _, height, width, channels = self._shape(self._source.Inputs(0))
        self._graph = Graph(["N", channels, height, width])
        self._values: dict[int, Any] = {self._source.Inputs(0): "input"}

    def model(self) -> onnx.ModelProto:
        for index in range(self._source.OperatorsLength()):
            node = self._source.Operators(index)
            self._values[node.Outputs(0)] = self._translate(node)
        for tensor in self._source.OutputsAsNumpy():
            value, shape = self._values[tensor], self._shape(tensor)[1:]
            if shape[:2] == [1, 1]:
                value, shape = self._graph.op("Flatten", value), shape[2:]
            elif len(shape) == 3:
                shape = [shape[2], *shape[:2]]
            self._graph.output(self._source.Tensors(tensor).Name().decode(), value, ["N", *shape])
        return self._graph.model()

    def _shape(self, tensor: int) -> list[int]:
        description = self._source.Tensors(tensor)
        return [description.Shape(axis) for axis in range(description.ShapeLength())]

    def _value(self, tensor: int) -> Any:
        """Returns the tensor's name in the new graph, or its array if it is a constant."""
        if tensor in self._values:
            return self._values[tensor]
        description = self._source.Tensors(tensor)
        stored = self._model.Buffers(description.Buffer()).DataAsNumpy()
        return stored.view(TYPES[description.Type()]).reshape(self._shape(tensor))

    def _translate(self, node: Any) -> Any:
        code = self._model.OperatorCodes(node.OpcodeIndex())
        kind = (code.CustomCode() or b"").decode() or tflite.opcode2name(code.BuiltinCode())
        inputs = [self._value(tensor) for tensor in node.InputsAsNumpy()]
        x, op, options = inputs[0], self._graph.op, _options(node)
        input_shape, output_shape = self._shape(node.Inputs(0)), self._shape(node.Outputs(0))
        match kind:
            case "DEQUANTIZE":
                return x.astype(np.float32)
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                depthwise = kind.startswith("DEPTHWISE")
                kernel = inputs[1].transpose([3, 0, 1, 2] if depthwise else TO_CHANNELS_FIRST)
                window = _window(options, kernel.shape[2:], input_shape, output_shape)
                y = op("Conv", x, kernel, inputs[2], group=input_shape[3] if depthwise else 1, **window)
            case "AVERAGE_POOL_2D" if output_shape[1:3] == [1, 1]:
                y = op("GlobalAveragePool", x)
            case "MEAN" if inputs[1].tolist() == [1, 2]:
                y = op("Flatten", op("GlobalAveragePool", x))
            case "FULLY_CONNECTED":
                y = op("Gemm", *inputs, transB=1)
            case "MAX_POOL_2D":
                window = _window(
                    options, (options.FilterHeight(), options.FilterWidth()), input_shape, output_shape
                )
                y = op("MaxPool", x, **window)
            case "Convolution2DTransposeBias":
                y = op("ConvTranspose", x, inputs[1].transpose(3, 0, 1, 2), inputs[2], strides=[2, 2])
            case "PRELU":
                # This is x + (1 - slope) * relu(-x), as two depthwise convolutions. ONNX Runtime fuses the
                # rest into them and keeps its blocked layout, which PRelu would leave at twice the cost.
                slopes = inputs[1].reshape(-1, 1, 1, 1)
                below = op("Relu", op("Conv", x, np.full_like(slopes, -1), group=len(slopes)))
                y = op("Add", op("Conv", below, 1 - slopes, group=len(slopes)), x)
            case "PAD" if not inputs[1][:3].any():  # A convolution adds channels, for the same reason.
                y = op("Conv", x, np.eye(output_shape[3], input_shape[3], -inputs[1][3, 0])[..., None, None])
            case "RESIZE_BILINEAR" if options.HalfPixelCenters():
                y = op(
                    "Resize",
                    x,
                    "",
                    [1, 1, output_shape[1] / input_shape[1], output_shape[2] / input_shape[2]],
                    mode="linear",
                )
            case "RESHAPE":
                y = op(
                    "Reshape",
                    op("Transpose", x, perm=TO_CHANNELS_LAST) if len(input_shape) == 4 else x,
                    [-1, *output_shape[1:]],
                )
                y = op("Transpose", y, perm=TO_CHANNELS_FIRST) if len(output_shape) == 4 else y
            case "CONCATENATION" if len(output_shape) == 3:
                y = op("Concat", *inputs, axis=options.Axis())
            case "STRIDED_SLICE":
                axes = [2, 3, 1] if len(input_shape) == 4 else [*range(1, len(input_shape))]
                y = op("Slice", x, inputs[1][1:], inputs[1][1:] + output_shape[1:], axes)
            case "Landmarks2TransformMatrix":
                y = attention.region(self._graph, x, flexbuffers.Loads(node.CustomOptionsAsNumpy().tobytes()))
            case "TransformTensorBilinear":
                y = attention.sample(self._graph, x, inputs[1], input_shape[1:3], output_shape[1:3])
            case "MUL" if output_shape == [1, 4, 4]:
                y = op("Mul", x, attention.as_region(inputs[1]))
            case "TransformLandmarks":
                y = attention.transform_points(self._graph, x, inputs[1])
            case _:
                y = op(
                    SIMPLE_OPERATORS[kind],
                    *(
                        v if isinstance(v, str) or v.ndim < 4 else v.transpose(TO_CHANNELS_FIRST)
                        for v in inputs
                    ),
                )
        fused = options.FusedActivationFunction() if hasattr(options, "FusedActivationFunction") else 0
        if fused == tflite.ActivationFunctionType.RELU6:
            return op("TrainingClip", y, 0.0, 6.0)
        return op({tflite.ActivationFunctionType.RELU: "Relu"}[fused], y) if fused else y


def _options(node: Any) -> Any:
    if not (table := node.BuiltinOptions()):
        return None
    name = next(
        name for name, value in vars(tflite.BuiltinOptions).items() if value == node.BuiltinOptionsType()
    )
    options = getattr(tflite, name)()
    options.Init(table.Bytes, table.Pos)
    return options


def _window(
    options: Any, kernel: tuple[int, ...], input_shape: list[int], output_shape: list[int]
) -> dict[str, list[int]]:
    """Returns a sliding window's attributes. Its padding gives the output's size, with the odd pixel last."""
    strides = np.array([options.StrideH(), options.StrideW()])
    padding = np.maximum(0, (np.array(output_shape[1:3]) - 1) * strides + kernel - input_shape[1:3])
    pads = np.concatenate([padding // 2, padding - padding // 2])
    return {"kernel_shape": list(kernel), "strides": strides.tolist(), "pads": pads.tolist()}
