"""Builds YuNet from the weights that libfacedetection compiles into its library."""

from io import BytesIO

import numpy as np
import onnx
from elftools.elf.elffile import ELFFile

from training.faces.graph import Graph

HEADS = {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}


def convert(library: bytes) -> onnx.ModelProto:
    """Returns the detector. Its input is BGR from 0 to 255, with sides that are multiples of 32."""
    arrays, graph = _exported_arrays(library), Graph(["N", 3, "H", "W"])

    def separable(x: str, name: str) -> str:
        width = len(arrays[f"{name}_pw_bias"])
        x = graph.op(
            "Conv", x, arrays[f"{name}_pw_weight"].reshape(width, -1, 1, 1), arrays[f"{name}_pw_bias"]
        )
        kernel = arrays[f"{name}_dw_weight"].reshape(3, 3, 1, width).transpose(3, 2, 0, 1)
        return graph.op("Conv", x, kernel, arrays[f"{name}_dw_bias"], group=width, pads=[1, 1, 1, 1])

    def unit(x: str, name: str) -> str:
        return graph.op("Relu", separable(x, name))

    # The stem's 27 weights a filter are stored padded to 32, channels last.
    kernel = arrays["backbone__model0_pw_weight"].reshape(16, 32)[:, :27].reshape(16, 3, 3, 3)
    bias = arrays["backbone__model0_pw_bias"]
    x = graph.op("Conv", "input", kernel.transpose(0, 3, 1, 2), bias, strides=[2, 2], pads=[1, 1, 1, 1])
    x = unit(graph.op("Relu", x), "backbone__model0_dp")
    stages = []
    for stage in range(1, 6):
        if stage != 2:
            x = graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
        x = unit(unit(x, f"backbone__model{stage}_dp1"), f"backbone__model{stage}_dp2")
        stages.append(x)

    levels = stages[-3:]  # These have strides of 8, 16 and 32.
    for level in (2, 1, 0):
        if level < 2:
            nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            coarser = graph.op("Resize", levels[level + 1], "", [1.0, 1.0, 2.0, 2.0], **nearest)
            levels[level] = graph.op("Add", levels[level], coarser)
        levels[level] = unit(levels[level], f"neck__lateral_convs__{level}")

    for head, width in HEADS.items():
        for level, features in enumerate(levels):
            maps = separable(features, f"bbox_head__multi_level_{head}__{level}")
            rows = graph.op("Reshape", graph.op("Transpose", maps, perm=[0, 2, 3, 1]), [0, -1, width])
            rows = graph.op("Sigmoid", rows) if width == 1 else rows
            graph.output(f"{head}_{8 * 2**level}", rows, ["N", f"A{level}", width])
    return graph.model()


def _exported_arrays(library: bytes) -> dict[str, np.ndarray]:
    elf = ELFFile(BytesIO(library))
    table = next(elf.iter_sections("SHT_DYNSYM"))
    return {
        symbol.name: np.frombuffer(
            library, "<f4", symbol["st_size"] // 4, next(elf.address_offsets(symbol["st_value"]))
        )
        for symbol in table.iter_symbols()  # type: ignore[attr-defined]
        if symbol.name.endswith(("_weight", "_bias"))
    }
