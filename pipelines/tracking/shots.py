"""Finds where a video goes from one shot to another, by a cut or by a dissolve to a slide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, Mask
from talkface.pipelines.faces.face import Face
from talkface.pipelines.media.image.raster import resize_to

THUMBNAIL_SIZE = (32, 32)
SAMPLED_SIZE = (128, 128)  # Averaging all of a frame's pixels would take as long as following a face.
MIN_CUT_LEVELS = 12  # A cut changes a thumbnail's mean pixel by more than this.
MIN_CUT_RATIO = 3  # It is also this many times the recent change, since a moving camera changes every frame.
RECENT_CHANGE_DECAY = 0.5  # Each frame keeps this share of the recent change.
MAX_SKIPPED_FRAMES = 4  # Across this many skipped frames or more, twice the change is expected.
MIN_SLIDE_SECONDS = 0.5
MAX_STILL_LEVELS = 0.5  # A thumbnail changes by at most this between two frames of a still picture.
MIN_SCENE_LEVELS = 16  # The median pixel differs by more than this between a slide and the scene beside it.


class Shot(NamedTuple):
    start: int  # This is its first frame.
    speaker: Floats | None = None  # [frames, 4]: the box of the speaker's face, or NaN where it is not seen.
    has_faces: bool = False  # This says whether anyone was found on any of its frames.
    first_faces: Sequence[Face] = ()  # Everyone in its first frame, largest first, with their meshes.


def list_shots(
    starts: list[int], speaker_boxes: Floats, has_faces: Mask, first_faces: Mapping[int, list[Face]]
) -> list[Shot]:
    """Splits what is known of each frame into shots. `starts` ends with the number of frames."""
    shots = []
    for start, stop in pairwise(starts):
        speaker = None if np.isnan(speaker_boxes[start:stop]).all() else speaker_boxes[start:stop]
        shots.append(Shot(start, speaker, bool(has_faces[start:stop].any()), first_faces.get(start, ())))
    return shots


class CutDetector:
    def __init__(self) -> None:
        self._previous: Image | None = None
        self._recent_change: float | None = None

    def is_cut(self, thumbnail: Image, skipped: int = 0) -> bool:
        """Returns whether a frame starts a shot, if `skipped` frames lie between it and the previous one."""
        previous, self._previous = self._previous, thumbnail
        if previous is None:
            return False
        change = difference(previous, thumbnail, skipped)
        recent = change if self._recent_change is None else self._recent_change
        self._recent_change = RECENT_CHANGE_DECAY * recent + (1 - RECENT_CHANGE_DECAY) * change
        return change > max(MIN_CUT_LEVELS, MIN_CUT_RATIO * recent)


@dataclass
class _Segment:
    """Consecutive frames of one shot, which all have a face or all have none."""

    start: int
    has_face: bool
    starts_with_cut: bool
    frames: int = 0
    still_frames: int = 0
    thumbnail_sum: Floats = field(default_factory=lambda: np.zeros((*THUMBNAIL_SIZE, 3), np.float32))

    def is_other_scene(self, other: "_Segment") -> bool:
        change = np.abs(self.thumbnail_sum / self.frames - other.thumbnail_sum / other.frames).mean(2)
        return bool(np.median(change) > MIN_SCENE_LEVELS)


class SlideDetector:
    """Finds where a face dissolves to or from a still picture, which is too gradual to be seen as a cut."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []
        self._previous = np.zeros((*THUMBNAIL_SIZE, 3), np.uint8)

    def add(self, frame: int, thumbnail: Image, has_face: bool, is_cut: bool) -> None:
        if is_cut or not self._segments or has_face != self._segments[-1].has_face:
            self._segments.append(_Segment(frame, has_face, is_cut))
        segment = self._segments[-1]
        segment.frames += 1
        segment.still_frames += difference(self._previous, thumbnail) <= MAX_STILL_LEVELS
        segment.thumbnail_sum += thumbnail
        self._previous = thumbnail

    def dissolves(self, frame_seconds: float) -> list[int]:
        """Returns the frames at which such a picture starts or ends."""
        frames = []
        for earlier, later in pairwise(self._segments):
            faceless = later if earlier.has_face else earlier
            is_still = faceless.still_frames * frame_seconds >= MIN_SLIDE_SECONDS
            if not later.starts_with_cut and is_still and earlier.is_other_scene(later):
                frames.append(later.start)
        return frames


def make_thumbnail(image: Image) -> Image:
    sampled = cv2.resize(image, SAMPLED_SIZE, interpolation=cv2.INTER_NEAREST)
    return cv2.blur(resize_to(sampled, THUMBNAIL_SIZE), (3, 3))


def difference(earlier: Image, later: Image, skipped: int = 0) -> float:
    """Returns the mean change between two thumbnails in levels, as if no frames lay between them."""
    expected_growth = 1 + min(skipped, MAX_SKIPPED_FRAMES) / MAX_SKIPPED_FRAMES
    return cv2.norm(earlier, later, cv2.NORM_L1) / earlier.size / expected_growth
