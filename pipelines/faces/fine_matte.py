"""A matte that follows hair, from a network that takes seconds: Open Remove Background Model, an IS-Net."""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image, ramp
from talkface.pipelines.errors import OutputError, os_errors_as
from talkface.pipelines.faces.matte import person_matte
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.runtime.sessions import open_session

MODEL = "ormbg"
SIDE = 1024  # of the network's input; the lengths below are in its pixels
FOOTAGE_SIDE = 768  # takes 55% of the time. At 512 the network takes clutter for a part of the person
KEPT_MATTES = 4  # so that a batch or an avatar cuts its portrait out once
FINE_RANGE, ROUGH_RANGE = (0.08, 0.92), (0.3, 0.7)  # what counts as none and as all of the person
MOST_UNSURE = 0.3  # of the person; above it, as on some tight close-ups, the network has failed
HAIR_PIXELS = 40  # haze that is further from the solid person is background
EDGE_PIXELS = 30  # and what is deeper inside is solid
LEAST_PART = 0.1  # of the largest part's area; less is a speck of the background


def fine_matte(image: Image, models: Path | None = None, side: int = SIDE) -> Floats:
    """[height, width] from 0 to 1, of the people in the foreground. The network sees a square of `side`."""
    return _resized(_matte(_resized(image, (SIDE, SIDE)).tobytes(), models, side), image.shape[1::-1])


@lru_cache(KEPT_MATTES)
def _matte(pixels: bytes, models: Path | None, side: int) -> Floats:
    image = np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE, 3)
    planes = _resized(image, (side, side)).transpose(2, 0, 1)[None] / np.float32(255)
    seen = _session(models, side).run(None, {"pixel_values": planes})[0][0, 0]
    matte = ramp(_resized(seen, (SIDE, SIDE)), *FINE_RANGE)
    if np.count_nonzero((matte > 0.02) & (matte < 0.9)) > MOST_UNSURE * np.count_nonzero(matte > 0.02):
        matte = ramp(person_matte(image), *ROUGH_RANGE)
    return _cleaned(matte)


@lru_cache(1)
def _session(models: Path | None, side: int) -> InferenceSession:
    path = locate(MODEL, models) / "onnx/model.onnx"
    if side == SIDE:
        return open_session(path)
    with TemporaryDirectory() as folder:  # a session would keep a copy of a model that is given as bytes
        with os_errors_as(OutputError, f"Cannot write in {gettempdir()}"):
            _write_resized(path, resized := Path(folder, path.name), side)
        return open_session(resized)


def _write_resized(path: Path, output: Path, side: int) -> None:
    """The network is all convolutions, but its file fixes the size of each step up. They become doublings."""
    import onnx  # slow to import, and only footage needs it

    model = onnx.load(path)
    graph = model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([1, 1, 2, 2], np.float32), "doubling"))
    for node in graph.node:
        if node.op_type == "Resize":
            node.input[2:] = ["doubling"]
    del graph.value_info[:]
    for value in (*graph.input, *graph.output):
        for length in value.type.tensor_type.shape.dim[2:]:
            length.dim_value = side
    onnx.save(model, output)


def _cleaned(matte: Floats) -> Floats:
    _, labels, stats, _ = cv2.connectedComponentsWithStats((matte > 0.5).astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    solid = np.r_[False, areas >= LEAST_PART * areas.max(initial=0)][labels]
    outside, inside = (
        np.minimum(cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 3), SIDE)
        for part in (~solid, solid)
    )
    matte = matte * ramp(outside, HAIR_PIXELS, 0)
    return np.maximum(matte, ramp(inside, 0, EDGE_PIXELS))


def _resized(image: Floats, size: tuple[int, ...]) -> Floats:
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
