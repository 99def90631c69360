"""Gives each frame of a shot a matte.

The network sees only key frames, and optical flow warps their mattes to the frames between. That also keeps
the edge steady: it moves with the picture, and changes only by slow crossfades.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import reduce
from itertools import chain, islice
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import limit_size
from talkface.pipelines.runtime.prefetch import map_ahead

FLOW_SIDE_PX = 480  # Optical flow is computed with no side above this.
PATCH_STRIDE_PX = 5  # Its patches are this far apart. At 4 the mattes are no better, and at 6 they are worse.
MATTE_SIDE_PX = 1024  # A matte has no side above this.
MIN_KEY_INTERVAL_FRAMES = 8
MAX_KEY_INTERVAL_FRAMES = 75
MAX_PENDING_BYTES = 300e6  # The frames that have been read and not yet yielded take at most this much memory.
BLENDS_AHEAD = 2  # This many frames between key frames get their mattes at once, each on its own thread.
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
    """A frame whose matte came from the network. `small` is the frame at the flow's size."""

    def __init__(self, small: Image, matte: Floats) -> None:
        self.matte = limit_size(matte, MATTE_SIDE_PX)
        self._levels = cv2.convertScaleAbs(self.matte, alpha=255)
        self._small, self._grey = small, cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)

    def warp_to(self, small: Image) -> WarpedMatte:
        """Warps the matte to another frame of the shot, which is given at the flow's size."""
        flow = _optical_flow(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), self._grey)
        error = reduce(cv2.max, cv2.split(cv2.absdiff(small, _warp(self._small, flow))))
        flow = cv2.resize(flow * (len(self.matte) / len(small)), size_of(self.matte))
        return WarpedMatte(_warp(self._levels, flow), cv2.blur(error, (3, 3)))


class _Pending(NamedTuple):
    """A frame that waits for the key frame after it."""

    image: Image
    small: Image  # This is the frame at the flow's size.
    forwards: WarpedMatte  # This comes from the key frame before it.


def propagate_mattes(
    shot: Iterable[Image], matte_of: Callable[[Image], Floats]
) -> Generator[tuple[Image, Floats]]:
    """Yields each frame with its matte, from 0 to 1. `matte_of` is called only for key frames.

    That call is made on another thread. The frames up to the previous key frame are held back until it has
    started, so that the caller has work meanwhile.
    """
    key: KeyFrame | None = None
    pending: deque[_Pending] = deque()
    held: Iterator[tuple[Image, Floats]] = iter(())
    held_count = 0
    # The network has a thread to itself, because each thread keeps as much memory as its largest task took.
    with ThreadPoolExecutor(1) as network_thread, ThreadPoolExecutor(BLENDS_AHEAD) as pool:
        for image in shot:
            small = limit_size(image, FLOW_SIDE_PX)
            if key:
                warped, interval = key.warp_to(small), len(pending) + 1
                max_frames = min(MAX_KEY_INTERVAL_FRAMES, MAX_PENDING_BYTES / image.nbytes)
                if interval < max_frames and (interval < MIN_KEY_INTERVAL_FRAMES or not warped.has_drifted):
                    pending.append(_Pending(image, small, warped))
                    if held_count + len(pending) > max_frames:
                        yield from islice(held, 1)
                    continue
            matte = network_thread.submit(matte_of, image)
            yield from held
            key = KeyFrame(small, matte.result())
            held, held_count = chain(_interpolate(pending, key, pool), [(image, key.matte)]), len(pending) + 1
            pending = deque()
        yield from held
    yield from ((frame.image, np.divide(frame.forwards.matte, 255, dtype=np.float32)) for frame in pending)


def _interpolate(frames: deque[_Pending], later: KeyFrame, pool: Executor) -> Iterator[tuple[Image, Floats]]:
    """Yields the frames between two key frames with their mattes. It removes each one, to free its memory."""
    interval = len(frames) + 1

    def with_matte(numbered: tuple[int, _Pending]) -> tuple[Image, Floats]:
        step, (image, small, forwards) = numbered
        return image, _blend(forwards, later.warp_to(small), step / interval)

    numbered_frames = ((step, frames.popleft()) for step in range(1, interval))
    return map_ahead(pool, with_matte, numbered_frames, BLENDS_AHEAD)


def _blend(earlier: WarpedMatte, later: WarpedMatte, progress: float) -> Floats:
    """Blends two key frames' mattes by nearness in time, and at each pixel by how well each one matches."""
    first, second = (
        nearness / (1 + np.square(np.square(warped.error / np.float32(MISMATCH_LEVELS / 2))))
        for nearness, warped in ((1 - progress, earlier), (progress, later))
    )
    weight = cv2.resize(cv2.blur(second / (first + second), (5, 5)), size_of(later.matte))
    return cv2.blendLinear(earlier.matte, later.matte, 1 - weight, weight) / np.float32(255)


def _optical_flow(grey: Image, key_grey: Image) -> Floats:
    """Returns [height, width, 2]: the step from each pixel of a frame to its place in a key frame."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)  # Threads cannot share one.
    estimator.setFinestScale(1)
    estimator.setPatchStride(PATCH_STRIDE_PX)
    return estimator.calc(grey, key_grey, None)


def _warp(image: Image, flow: Floats) -> Image:
    """Takes each pixel from where the flow [height, width, 2] points."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)
