"""Loads the Open Remove Background Model, an IS-Net, converted to run in 8-bit integers and at any size."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.errors import ModelError
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.model_cache import cached_conversion
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

MODEL = "ormbg"
INPUT_NAME = "pixel_values"  # It is RGB uint8 [1, 3, height, width].
MIN_SIDE_PX = 64  # The input's sides are multiples of this.
RANGES_PATH = BUNDLED_MODELS / "portraits/ormbg_ranges.json"  # training/matting/calibrate.py writes it.
CONVERSION_VERSION = 1  # Raise this when the conversion changes, so that cached copies are remade.


def original_path(models: Path | None) -> Path:
    """Returns the network as its makers publish it."""
    return locate(MODEL, models) / "onnx/model.onnx"


def converted_path(models: Path | None) -> Path:
    """Returns the quantized network, which is made and cached on first use."""
    return cached_conversion(
        original_path(models), _convert, f"{CONVERSION_VERSION} {RANGES_PATH.read_text()}"
    )


@lru_cache(1)
def load_matte_network(models: Path | None) -> InferenceSession:
    """Opens the quantized network, which then stays loaded."""
    return Runtime(threads=usable_cpus()).open(converted_path(models), large=True)


def run_matte_network(image: Image, models: Path | None, keep_memory: bool = False) -> Floats:
    """Returns the network's output [height, width], from 0 to 1.

    A fifth of a run's time goes into getting fresh memory. With `keep_memory`, the next run reuses this
    one's, until `release_network_memory` is called.
    """
    inputs = {INPUT_NAME: image.transpose(2, 0, 1)[None]}
    return load_matte_network(models).run(None, inputs, keep_memory=keep_memory)[0][0, 0]


def release_network_memory(models: Path | None) -> None:
    """Gives back the memory that runs have kept. ONNX Runtime does that only at the end of a run."""
    if load_matte_network.cache_info().currsize:
        run_matte_network(np.zeros((MIN_SIDE_PX, MIN_SIDE_PX, 3), np.uint8), models)


def load_any_size(path: Path) -> Any:
    """Loads the ONNX model and makes it accept any input size.

    The network is fully convolutional, but its file fixes the size of each upsampling. Those now double.
    """
    import onnx  # It is slow to import.

    model = onnx.load(path)
    graph = model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([1, 1, 2, 2], np.float32), "doubling"))
    for node in graph.node:
        if node.op_type == "Resize":
            node.input[2:] = ["doubling"]
    del graph.value_info[:]
    for value in (*graph.input, *graph.output):
        for length, name in zip(value.type.tensor_type.shape.dim[2:], ("height", "width")):
            length.dim_param = name
    return model


def _convert(original: Path) -> bytes:
    from google.protobuf.message import DecodeError

    from talkface.pipelines.runtime.inference.quantization import quantize_int8

    try:
        return quantize_int8(
            load_any_size(original), json.loads(RANGES_PATH.read_bytes())
        ).SerializeToString()
    except (DecodeError, KeyError, ValueError):
        raise ModelError(f"{original} is damaged, or is not the {MODEL} model: download it again.") from None
