"""Defines what every face pack can do, and the detection that is built on it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import affine, overlaps, transform
from talkface.pipelines.media.image.io import Picture
from talkface.pipelines.options.faces import DetectionOptions
from talkface.pipelines.progress import OnProgress, ignore_progress

if TYPE_CHECKING:
    from talkface.pipelines.faces.models.recognizer import Recognizer
    from talkface.pipelines.runtime.inference.sessions import Runtime

DETECTOR_RANGE_PX = (320, 1920)  # A picture whose longer side is within these pixels is not scaled.
ROTATED_SCORE_MARGIN = 0.1  # Four rotations are four chances of a false detection, so they need more score.
MAX_OVERLAP = 0.5  # Two detections that share this fraction of the smaller box are one face.
_ROTATIONS = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}


class FacePack(Protocol):
    """A detector and the models that measure what it finds. Threads may share it."""

    name: str
    runtime: Runtime
    min_score: float  # This default suits the pack's detector.

    def __hash__(self) -> int: ...

    def detect(self, image: Image, size: int, min_score: float) -> list[Face]:
        """Returns boxes and rough keypoints, with the picture's longer side scaled to `size`."""

    def measure(self, image: Image, face: Face) -> Face | None:
        """Returns a detected face with all that the pack can measure, or None if it proves to be no face."""

    def follow(self, image: Image, face: Face) -> Face | None:
        """Returns the face that was at `face` in an earlier frame, with keypoints. None means it is gone."""

    def recognizer(self) -> Recognizer | None:
        """Returns the recogniser that comes with the pack, if there is one."""


def detect_in_picture(
    pack: FacePack, picture: Picture, options: DetectionOptions, on_progress: OnProgress = ignore_progress
) -> list[Face]:
    """Returns the faces in the pixels of `picture.image`, though `min_size` is in the full picture's."""
    min_size = options.min_size * picture.image.shape[1] / picture.size[0]
    size, min_score = options.detector_size, options.min_score
    return detect_faces(pack, picture.image, size, min_score, min_size, options.rotate, on_progress)


def detect_faces(
    pack: FacePack,
    image: Image,
    detector_size: int | None = None,
    min_score: float | None = None,
    min_size: float = 0,
    rotate: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> list[Face]:
    """Returns every face, measured, largest first. Boxes are clipped to the picture."""
    size = detector_size or int(np.clip(max(image.shape), *DETECTOR_RANGE_PX))
    min_score = min_score or pack.min_score + (ROTATED_SCORE_MARGIN if rotate else 0)
    faces = []
    for quarter_turns in range(4 if rotate else 1):
        rotated = cv2.rotate(image, _ROTATIONS[quarter_turns]) if quarter_turns else image
        detections = [face for face in pack.detect(rotated, size, min_score) if face.size >= min_size]
        for face in filter(None, pack.runtime.map(partial(pack.measure, rotated), detections, on_progress)):
            faces.append(_rotate_back(face, quarter_turns, rotated) if quarter_turns else face)
    faces = [_clip_box(face, image) for face in (_suppress_duplicates(faces) if rotate else faces)]
    return sorted((face for face in faces if face.size > 0), key=lambda face: -face.size)


def _suppress_duplicates(detections: list[Face]) -> list[Face]:
    """Keeps the best detection of a face that was found at several rotations, which is the upright one."""
    faces: list[Face] = []
    for face in sorted(detections, key=lambda face: -face.score):
        if not faces or overlaps(np.array([kept.box for kept in faces]), face.box)[1].max() < MAX_OVERLAP:
            faces.append(face)
    return faces


def _clip_box(face: Face, image: Image) -> Face:
    return replace(face, box=face.box.clip(0, np.tile(image.shape[1::-1], 2)).astype(np.float32))


def _rotate_back(face: Face, quarter_turns: int, rotated: Image) -> Face:
    """Maps a face from a picture that was rotated clockwise to the original picture's pixels."""
    matrix = affine((-1j) ** quarter_turns, 0)
    corners = np.array([[0, 0], np.subtract(rotated.shape[1::-1], 1)])
    matrix[:, 2] = -transform(corners, matrix).min(0)

    def move(points: Floats) -> Floats:
        return np.column_stack([transform(points[:, :2], matrix), points[:, 2:]])

    box = np.sort(move(face.box.reshape(2, 2)), 0).ravel()
    pose = None if face.pose is None else (face.pose - [0, 0, 90 * quarter_turns] + 180) % 360 - 180
    return replace(face.map_points(move), box=box, pose=pose)
