"""The Open Remove Background Model, an IS-Net, converted to run in 8-bit integers and at any size."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.errors import ModelError, OutputError, os_errors_as
from talkface.pipelines.media.files import staged
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.runtime.paths import SHIPPED, cache_dir
from talkface.pipelines.runtime.sessions import open_session

MODEL = "ormbg"
INPUT = "pixel_values"  # uint8 [1, 3, height, width], RGB; the sides are multiples of 64
RANGES = SHIPPED / "portraits/ormbg_ranges.json"  # from training/portraits/matte_ranges.py
VERSION = 1  # of the conversion


def original_path(models: Path | None) -> Path:
    return locate(MODEL, models) / "onnx/model.onnx"


@lru_cache(1)
def load_matte_network(models: Path | None) -> InferenceSession:
    """The first use converts it, into the cache."""
    original, ranges = original_path(models), RANGES.read_bytes()
    status = original.stat()
    key = hashlib.sha256(f"{VERSION} {status.st_size} {status.st_mtime_ns}".encode() + ranges).hexdigest()
    with os_errors_as(OutputError, "Cannot write to the cache folder; set TALKFACE_CACHE_DIR to another"):
        converted = cache_dir(MODEL) / f"{key[:16]}.onnx"
        if not converted.is_file():
            content = _convert(original, json.loads(ranges))
            with staged(converted) as draft:
                draft.write_bytes(content)
    return open_session(converted)


def load_any_size(path: Path) -> Any:
    """The network is all convolutions, but its file fixes the size of each step up. They become doublings."""
    import onnx  # slow to import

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


def _convert(original: Path, ranges: dict[str, list[float]]) -> bytes:
    from google.protobuf.message import DecodeError

    from talkface.pipelines.runtime.quantising import in_eight_bits

    try:
        return in_eight_bits(load_any_size(original), ranges).SerializeToString()
    except (DecodeError, KeyError, ValueError):
        raise ModelError(f"{original} is damaged, or is not the {MODEL} model: download it again.") from None
