"""Brings the exemplars' teeth into register before they are blended.

The mesh has no points on the teeth, so mouths that are aligned on their lips would show two sets of them.
Optical flow finds what is left. Every mouth moves to the weighted mean position, so nothing jumps as the
weights change.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.dub.target import remap
from talkface.pipelines.media.image.raster import Box, blur

OVERSAMPLING = 2  # The flow is computed on this many pixels for each cell of a map, each way.
PATCH_PIXELS = 12  # It matches patches of this size, which is about one tooth.
SMOOTHING_CELLS = 1.5  # It is then blurred, so that no tooth bends.
MAX_SHIFT_CELLS = 2
WEIGHT_RANGE = (0.1, 0.2)  # An exemplar becomes worth aligning between these weights.


def align(images: list[Image], maps: list[Floats], weights: Floats) -> list[Floats]:
    """Refines coarse `maps` [rows, columns, 2], which lead into `images`. The heaviest comes first."""
    strengths = smoothstep(weights, *WEIGHT_RANGE)
    if not strengths[1:].any():
        return maps
    size = maps[0].shape[1::-1]

    def thumbnail(index: int) -> Image:
        sampling_map = cv2.resize(maps[index], None, fx=OVERSAMPLING, fy=OVERSAMPLING)
        return cv2.cvtColor(remap(images[index], sampling_map), cv2.COLOR_RGB2GRAY)

    first, shifts = thumbnail(0), np.zeros((len(maps), *maps[0].shape), np.float32)
    for index in np.flatnonzero(strengths)[1:]:
        flow = cv2.resize(_optical_flow(first, thumbnail(index)), size) / OVERSAMPLING
        shifts[index] = strengths[index] * blur(flow, SMOOTHING_CELLS).clip(-MAX_SHIFT_CELLS, MAX_SHIFT_CELLS)
    cells = Box(0, 0, *size).grid() + shifts - np.tensordot(weights, shifts, 1)
    return list(map(remap, maps, cells))


def _optical_flow(first: Image, second: Image) -> Floats:
    """Returns the offset from each pixel of `first` to its match in `second`, by dense inverse search."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)  # Threads cannot share one.
    search.setFinestScale(0)
    search.setPatchSize(PATCH_PIXELS)
    search.setPatchStride(PATCH_PIXELS // 2)
    return search.calc(first, second, None)
