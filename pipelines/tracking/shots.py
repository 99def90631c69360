"""Where a video cuts from one shot to another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.media.image.raster import resize_to

SAMPLED, THUMBNAIL = (128, 128), (32, 32)  # to average every pixel would take as long as following a face
CUT_LEVELS = 12  # the least mean change of a thumbnail that a cut makes
CUT_RATIO = 3  # and how many times the recent change it is, since a moving camera changes every frame
MAX_SKIPPED = 4  # frames, across which twice the change is expected
MEMORY = 0.5  # the share of the recent change that a frame keeps
MIN_SLIDE_SECONDS = 0.5
STILL_LEVELS = 0.5  # the most that a thumbnail changes between two frames of a still picture
OTHER_SCENE_LEVELS = 16  # the least that the median pixel differs between a slide and the scene beside it


class Shot(NamedTuple):
    start: int  # its first frame
    speaker: Floats | None = None  # [frames, 4]: the box of the speaker's face, or NaN where it is not seen
    has_faces: bool = False  # whether the first pass is known to have found anyone in it
    first_faces: Sequence[Face] = ()  # Everyone in its first frame, largest first, with their meshes.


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


@dataclass
class _Segment:
    """Frames in a row of one shot, which all have a face or all have none."""

    start: int
    has_face: bool
    starts_shot: bool
    frames: int = 0
    still_frames: int = 0
    total: Floats = field(default_factory=lambda: np.zeros((*THUMBNAIL, 3), np.float32))  # of its thumbnails

    def is_other_scene(self, other: "_Segment") -> bool:
        change = np.abs(self.total / self.frames - other.total / other.frames).mean(2)
        return bool(np.median(change) > OTHER_SCENE_LEVELS)


class SlideDetector:
    """Finds where a face dissolves to or from a still picture, which is too gradual to be seen as a cut."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []
        self._last = np.zeros((*THUMBNAIL, 3), np.uint8)

    def add(self, frame: int, thumbnail: Image, has_face: bool, is_cut: bool) -> None:
        if is_cut or not self._segments or has_face != self._segments[-1].has_face:
            self._segments.append(_Segment(frame, has_face, is_cut))
        segment = self._segments[-1]
        segment.frames += 1
        segment.still_frames += difference(self._last, thumbnail, 0) <= STILL_LEVELS
        segment.total += thumbnail
        self._last = thumbnail

    def cuts(self, frame_seconds: float) -> list[int]:
        """Returns the frames at which such a picture starts or ends."""
        cuts = []
        for earlier, later in pairwise(self._segments):
            empty = later if earlier.has_face else earlier
            is_still = empty.still_frames * frame_seconds >= MIN_SLIDE_SECONDS
            if not later.starts_shot and is_still and earlier.is_other_scene(later):
                cuts.append(later.start)
        return cuts


def thumbnail(image: Image) -> Image:
    sampled = cv2.resize(image, SAMPLED, interpolation=cv2.INTER_NEAREST)
    return cv2.blur(resize_to(sampled, THUMBNAIL), (3, 3))


def difference(earlier: Image, later: Image, skipped: int) -> float:
    """Of two thumbnails, in levels, as if no frames lay between them."""
    return float(np.mean(cv2.absdiff(earlier, later))) / (1 + min(skipped, MAX_SKIPPED) / MAX_SKIPPED)
