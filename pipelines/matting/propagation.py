"""Gives each frame of a shot a matte.

The network sees only key frames, and optical flow warps their mattes to the frames between. That also keeps
the edge steady: it moves with the picture, and changes only by slow crossfades.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import limit_size

FLOW_SIDE_PX = 480  # Optical flow is computed with no side above this.
MATTE_SIDE_PX = 1024  # A matte has no side above this.
MIN_KEY_INTERVAL_FRAMES = 8
MAX_KEY_INTERVAL_FRAMES = 75
MAX_PENDING_BYTES = 300e6  # The frames that wait for the next key frame take at most this much memory.
OUTLINE_PX = 9  # The flow is checked in a band of this width along the matte's edge, at the flow's size.
MISMATCH_LEVELS = 14  # The flow has lost a pixel that differs more than this from the warped key frame.
MAX_MISMATCH_FRACTION = 0.08  # A new key frame is due once the flow has lost this much of the outline.


class WarpedMatte(NamedTuple):
    """A key frame's matte, warped to another frame."""

    matte: Image  # [height, width], from 0 to 255.
    error: Image  # This is how far the frame differs from the warped key frame, at the flow's size.

    @property
    def has_drifted(self) -> bool:
        """Tells whether the flow has failed along too much of the matte's edge."""
        solid = (cv2.resize(self.matte, size_of(self.error)) > 127).astype(np.uint8)
        outline = cv2.morphologyEx(solid, cv2.MORPH_GRADIENT, np.ones((OUTLINE_PX,) * 2)) > 0
        errors = self.error[outline] if outline.any() else self.error
        return bool((errors > MISMATCH_LEVELS).mean() > MAX_MISMATCH_FRACTION)


class KeyFrame:
    """A frame whose matte came from the network."""

    def __init__(self, image: Image, matte: Floats) -> None:
        self.matte = limit_size(matte, MATTE_SIDE_PX)
        self._levels, self._small = (
            cv2.convertScaleAbs(self.matte, alpha=255),
            limit_size(image, FLOW_SIDE_PX),
        )
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._flow_grid, self._matte_grid = _grid(self._small), _grid(self.matte)

    def warp_to(self, image: Image) -> WarpedMatte:
        """Warps the matte to another frame of the shot."""
        small = limit_size(image, FLOW_SIDE_PX)
        greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (small, self._small))
        flow = self._flow.calc(*greys, None)
        error = cv2.absdiff(small, _warp(self._small, self._flow_grid + flow))
        flow = cv2.resize(flow * (len(self.matte) / len(small)), size_of(self.matte))
        matte = _warp(self._levels, self._matte_grid + flow)
        return WarpedMatte(matte, cv2.blur(np.maximum.reduce(cv2.split(error)), (3, 3)))


def propagate_mattes(
    shot: Iterable[Image], matte_of: Callable[[Image], Floats]
) -> Iterator[tuple[Image, Floats]]:
    """Yields each frame with its matte, from 0 to 1. `matte_of` is called only for key frames."""
    key: KeyFrame | None = None
    pending: list[tuple[Image, WarpedMatte]] = []
    for image in shot:
        if key:
            warped = key.warp_to(image)
            interval = len(pending) + 1
            is_full = interval >= min(MAX_KEY_INTERVAL_FRAMES, MAX_PENDING_BYTES / image.nbytes)
            if not is_full and (interval < MIN_KEY_INTERVAL_FRAMES or not warped.has_drifted):
                pending.append((image, warped))
                continue
        key = KeyFrame(image, matte_of(image))
        for step, (between, forwards) in enumerate(pending, 1):
            yield between, _blend(forwards, key.warp_to(between), step / (len(pending) + 1))
        pending = []
        yield image, key.matte
    yield from ((image, np.divide(warped.matte, 255, dtype=np.float32)) for image, warped in pending)


def _blend(earlier: WarpedMatte, later: WarpedMatte, progress: float) -> Floats:
    """Blends two key frames' mattes by nearness in time, and at each pixel by how well each one matches."""
    first, second = (
        nearness / (1 + np.square(np.square(warped.error / np.float32(MISMATCH_LEVELS / 2))))
        for nearness, warped in ((1 - progress, earlier), (progress, later))
    )
    weight = cv2.resize(cv2.blur(second / (first + second), (5, 5)), size_of(later.matte))
    return cv2.blendLinear(earlier.matte, later.matte, 1 - weight, weight) / np.float32(255)


def _grid(image: Image | Floats) -> Floats:
    """Returns the x and y of every pixel, as [height, width, 2]."""
    return np.dstack([*np.indices(image.shape[:2], np.float32)[::-1]])


def _warp(image: Image, sources: Floats) -> Image:
    return cv2.remap(image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
