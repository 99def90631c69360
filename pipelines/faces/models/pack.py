"""What every face pack can do, and the search that is built on it."""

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
from talkface.pipelines.progress import OnProgress, ignore

if TYPE_CHECKING:
    from talkface.pipelines.faces.models.recognizer import Recognizer
    from talkface.pipelines.runtime.inference.sessions import Runtime

DETECTOR_SIZE_RANGE = (320, 1920)  # between these sizes the detector sees the picture's own pixels
TURNED_MARGIN = 0.1  # four looks are four chances of a false face
_TURNS = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}


class FacePack(Protocol):
    """A detector and the models that measure what it finds. Safe to share between threads."""

    name: str
    runtime: Runtime
    min_score: float  # suits this detector

    def __hash__(self) -> int: ...

    def detect(self, image: Image, size: int, min_score: float) -> list[Face]:
        """Boxes and rough keypoints, with the picture's longer side scaled to `size`."""

    def measure(self, image: Image, face: Face) -> Face | None:
        """A detected face with all that the pack can tell, or None if a closer look shows no face."""

    def follow(self, image: Image, face: Face) -> Face | None:
        """The face that was at `face` a moment ago, with keypoints at least; None if it has gone."""

    def recognizer(self) -> Recognizer | None:
        """The pack's own, if it has one."""


def detect_in_picture(
    pack: FacePack, picture: Picture, options: DetectionOptions, on_progress: OnProgress = ignore
) -> list[Face]:
    """In the pixels of `picture.image`. The `min_size` option is in the full picture's."""
    min_size = options.min_size * picture.image.shape[1] / picture.size[0]
    return detect_faces(
        pack, picture.image, on_progress=on_progress, **options.searching() | {"min_size": min_size}
    )


def detect_faces(
    pack: FacePack,
    image: Image,
    detector_size: int | None = None,
    min_score: float | None = None,
    min_size: float = 0,
    rotate: bool = False,
    on_progress: OnProgress = ignore,
) -> list[Face]:
    """Every face, measured, largest first. Boxes are cut at the picture's edges."""
    size = detector_size or int(np.clip(max(image.shape), *DETECTOR_SIZE_RANGE))
    least = min_score or pack.min_score + (TURNED_MARGIN if rotate else 0)
    sightings = []
    for turns in range(4 if rotate else 1):
        turned = cv2.rotate(image, _TURNS[turns]) if turns else image
        seen = [face for face in pack.detect(turned, size, least) if face.size >= min_size]
        for face in filter(None, pack.runtime.map(partial(pack.measure, turned), seen, on_progress)):
            sightings.append(_turn_back(face, turns, turned) if turns else face)
    faces = [_inside(face, image) for face in (_best_sightings(sightings) if rotate else sightings)]
    return sorted((face for face in faces if face.size > 0), key=lambda face: -face.size)


def _best_sightings(sightings: list[Face]) -> list[Face]:
    """A face may be seen at several rotations; the detector is surest of the upright one."""
    faces: list[Face] = []
    for face in sorted(sightings, key=lambda face: -face.score):
        if not faces or overlaps(np.array([kept.box for kept in faces]), face.box)[1].max() < 0.5:
            faces.append(face)
    return faces


def _inside(face: Face, image: Image) -> Face:
    return replace(face, box=face.box.clip(0, np.tile(image.shape[1::-1], 2)).astype(np.float32))


def _turn_back(face: Face, turns: int, turned: Image) -> Face:
    """A face in the picture turned clockwise by `turns` quarters, in the original's pixels."""
    matrix = affine((-1j) ** turns, 0)
    matrix[:, 2] = -transform(np.array([[0, 0], turned.shape[1::-1]]).clip(1) - 1, matrix).min(0)

    def back(points: Floats) -> Floats:
        return np.column_stack([transform(points[:, :2], matrix), points[:, 2:]])

    return replace(
        face,
        box=np.sort(back(face.box.reshape(2, 2)), 0).ravel(),
        keypoints=back(face.keypoints),
        mesh=None if face.mesh is None else back(face.mesh),
        landmarks=None if face.landmarks is None else back(face.landmarks),
        landmarks68=None if face.landmarks68 is None else back(face.landmarks68),
        pose=None if face.pose is None else (face.pose - [0, 0, 90 * turns] + 180) % 360 - 180,
    )
