"""Converts dlib's face ResNet to a recognizer folder, which gives real weights without a download.

python -m training.faces.dlib_resnet FOLDER
"""

import re
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from io import BytesIO
from math import prod
from pathlib import Path

import numpy as np
import onnx

from talkface.pipelines.faces.models.recognizer import CONFIG_NAME, RecognizerConfig
from training.faces.graph import Graph

WEIGHTS = "face_recognition_models/models/dlib_face_recognition_resnet_model_v1.dat"
CONFIG = RecognizerConfig(
    size=150,
    # These are the mean positions of our five keypoints in dlib's own face chips.
    template=((46.3, 45.8), (100.4, 45.7), (73.7, 76.9), (53.0, 106.7), (94.6, 106.7)),
    mean=(122.782, 117.001, 104.298),
    std=256,
    metric="euclidean",
    threshold=0.5,
)
# These count each stage's residual blocks. Each stage after the first halves the size.
BLOCKS = (3, 4, 3, 3, 1)


def write(folder: Path) -> Path:
    """Writes the network and its description into the folder, and returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = Path(str(distribution("face_recognition_models").locate_file(WEIGHTS)))
    onnx.save(convert(weights.read_bytes()), folder / "dlib_resnet.onnx")
    (folder / CONFIG_NAME).write_text(CONFIG.model_dump_json(indent=2))
    return folder


def convert(serialized: bytes) -> onnx.ModelProto:
    graph = Graph(["N", 3, CONFIG.size, CONFIG.size])
    convolutions, affines = _layers(serialized, b"con_4"), _layers(serialized, b"affine_")

    def convolve(x: str, side: int) -> tuple[str, int, int]:
        """Adds the next convolution with its affine layer folded in.

        It returns the output, its number of channels and its side.
        """
        layer = next(convolutions)
        values = _tensor(layer)
        filters, rows, columns, stride, _, padding, _ = (_integer(layer) for _ in range(7))
        gain, shift = _tensor(next(affines)).reshape(2, filters)
        kernel = values[:-filters].reshape(filters, -1, rows, columns) * gain[:, None, None, None]
        y = graph.op(
            "Conv", x, kernel, values[-filters:] * gain + shift, strides=[stride] * 2, pads=[padding] * 4
        )
        return y, filters, (side + 2 * padding - rows) // stride + 1

    def zero_pad(x: str, channels: int, side: int) -> str:
        return graph.op("Pad", x, [0, 0, 0, 0, 0, channels, side, side]) if channels or side else x

    x, channels, side = convolve("input", CONFIG.size)
    x, side = graph.op("MaxPool", graph.op("Relu", x), kernel_shape=[3, 3], strides=[2, 2]), (side - 1) // 2
    for stage, blocks in enumerate(BLOCKS):
        for block in range(blocks):
            y, _, inner = convolve(x, side)
            y, wider, inner = convolve(graph.op("Relu", y), inner)
            if stage and not block:
                x, side = graph.op("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2]), side // 2
            # dlib adds tensors of unlike shapes as if the smaller went on in zeros.
            x = graph.op(
                "Relu", graph.op("Add", zero_pad(x, wider - channels, 0), zero_pad(y, 0, side - inner))
            )
            channels = wider
    last = next(_layers(serialized, b"fc_2"))
    outputs, inputs = _integer(last), _integer(last)
    pooled = graph.op("Flatten", graph.op("GlobalAveragePool", x))
    graph.output(
        "embedding", graph.op("MatMul", pooled, _tensor(last).reshape(inputs, outputs)), ["N", outputs]
    )
    return graph.model()


def _layers(serialized: bytes, tag: bytes) -> Iterator[BytesIO]:
    """Yields a stream positioned just past each layer's name, which is stored after its length."""
    for match in re.finditer(re.escape(bytes([1, len(tag)]) + tag), serialized):
        reader = BytesIO(serialized)
        reader.seek(match.end())
        yield reader


def _integer(reader: BytesIO) -> int:
    """Reads a byte that gives the length, and then that many bytes. No integer read here is negative."""
    return int.from_bytes(reader.read(reader.read(1)[0]), "little")


def _tensor(reader: BytesIO) -> np.ndarray:
    _version, *shape = (_integer(reader) for _ in range(5))
    return np.frombuffer(reader.read(4 * prod(shape)), "<f4")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
