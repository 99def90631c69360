"""A matte on each frame of a shot. The network sees key frames, and optical flow carries its mattes between.

That is also what keeps the edge steady: it moves with the picture, and changes only by slow crossfades.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import limit_size

FLOW_SIDE, MATTE_SIDE = 480, 1024  # pixels
KEY_FRAMES = (8, 75)  # the least and the most from one key frame to the next
WAITING_BYTES = 300e6  # of the frames between two
OUTLINE_PIXELS = 9  # the width of the band in which flow is checked, at FLOW_SIDE
MISMATCH_LEVELS = 14  # a pixel that differs more from the key frame's has not been followed
MAX_MISMATCHED = 0.08  # of the outline, before a new key frame


class Carried(NamedTuple):
    """A key frame's matte on another frame."""

    matte: Image  # [height, width]
    error: Image  # in levels, at FLOW_SIDE

    @property
    def has_lost_the_outline(self) -> bool:
        solid = (cv2.resize(self.matte, size_of(self.error)) > 127).astype(np.uint8)
        outline = cv2.morphologyEx(solid, cv2.MORPH_GRADIENT, np.ones((OUTLINE_PIXELS,) * 2)) > 0
        errors = self.error[outline] if outline.any() else self.error
        return bool((errors > MISMATCH_LEVELS).mean() > MAX_MISMATCHED)


class KeyFrame:
    def __init__(self, image: Image, matte: Floats) -> None:
        self.matte = limit_size(matte, MATTE_SIDE)
        self._levels, self._small = cv2.convertScaleAbs(self.matte, alpha=255), limit_size(image, FLOW_SIDE)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._grids = _grid(self._small), _grid(self.matte)

    def carried_to(self, image: Image) -> Carried:
        small = limit_size(image, FLOW_SIDE)
        greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (small, self._small))
        shifts = self._flow.calc(*greys, None)  # type: ignore[call-overload]
        error = cv2.absdiff(small, _warp(self._small, self._grids[0] + shifts))
        shifts = cv2.resize(shifts * (len(self.matte) / len(small)), size_of(self.matte))
        return Carried(
            _warp(self._levels, self._grids[1] + shifts),
            cv2.blur(np.maximum.reduce(cv2.split(error)), (3, 3)),
        )


def propagate_mattes(
    shot: Iterable[Image], matte_of: Callable[[Image], Floats]
) -> Iterator[tuple[Image, Floats]]:
    """Each frame, and its matte from 0 to 1 with no side above MATTE_SIDE."""
    key: KeyFrame | None = None
    waiting: list[tuple[Image, Carried]] = []
    for image in shot:
        if key:
            carried = key.carried_to(image)
            is_full = len(waiting) + 1 >= min(KEY_FRAMES[1], WAITING_BYTES / image.nbytes)
            if not is_full and (len(waiting) + 1 < KEY_FRAMES[0] or not carried.has_lost_the_outline):
                waiting.append((image, carried))
                continue
        key = KeyFrame(image, matte_of(image))
        for step, (between, forwards) in enumerate(waiting, 1):
            yield between, _blend(forwards, key.carried_to(between), step / (len(waiting) + 1))
        waiting = []
        yield image, key.matte
    yield from ((image, carried.matte / np.float32(255)) for image, carried in waiting)


def _blend(earlier: Carried, later: Carried, progress: float) -> Floats:
    """By nearness in time, and at each pixel by how well each key frame's picture matches."""
    first, second = (
        nearness / (1 + np.square(np.square(each.error / np.float32(MISMATCH_LEVELS / 2))))
        for nearness, each in ((1 - progress, earlier), (progress, later))
    )
    share = cv2.resize(cv2.blur(second / (first + second), (5, 5)), size_of(later.matte))
    return cv2.blendLinear(earlier.matte, later.matte, 1 - share, share) / np.float32(255)


def _grid(image: Image) -> Floats:
    return np.dstack([*np.indices(image.shape[:2], np.float32)[::-1]])


def _warp(image: Image, sources: Floats) -> Image:
    return cv2.remap(image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
