"""Where a video cuts from one shot to another."""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.raster import scaled_to

SAMPLED, THUMBNAIL = (128, 128), (32, 32)  # to average every pixel would take as long as following a face
CUT_LEVELS = 12  # the least mean change of a thumbnail that a cut makes
CUT_RATIO = 3  # and how many times the recent change it is, since a moving camera changes every frame
MOST_SKIPPED = 4  # frames, across which twice the change is expected
MEMORY = 0.5  # the share of the recent change that a frame keeps


class Shot(NamedTuple):
    start: int  # its first frame
    speaker: Floats | None = None  # [2]: where the speaker's face is first seen in it


class CutDetector:
    def __init__(self) -> None:
        self._last: Floats | None = None
        self._recent: float | None = None

    def is_cut(self, image: Image, skipped: int = 0) -> bool:
        """Whether this frame is of another shot than the last, if so many between them were `skipped`."""
        last, self._last = self._last, thumbnail(image)
        if last is None:
            return False
        change = difference(last, self._last, skipped)
        recent = change if self._recent is None else self._recent
        self._recent = MEMORY * recent + (1 - MEMORY) * change
        return change > max(CUT_LEVELS, CUT_RATIO * recent)


def thumbnail(image: Image) -> Image:
    sampled = cv2.resize(image, SAMPLED, interpolation=cv2.INTER_NEAREST)
    return cv2.blur(scaled_to(sampled, THUMBNAIL), (3, 3))


def difference(earlier: Image, later: Image, skipped: int) -> float:
    """Of two thumbnails, in levels, as if no frames lay between them."""
    return float(np.mean(cv2.absdiff(earlier, later))) / (1 + min(skipped, MOST_SKIPPED) / MOST_SKIPPED)
