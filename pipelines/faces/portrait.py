"""Reads a picture at a video's size, and selects the face in it that is to speak."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.models.classifiers import unusual_eyes_probability
from talkface.pipelines.faces.orientation import detect_in_any_orientation
from talkface.pipelines.faces.validation import refuse_faceless
from talkface.pipelines.media.image.io import open_picture, read_image, size_of
from talkface.pipelines.media.image.raster import Box, resize_sharply

UNUSUAL_EYES_PROBABILITY = 0.5  # Above this, the eyes are left still.


@dataclass(frozen=True, eq=False)
class Portrait:
    """A picture and the face in it that speaks."""

    image: Image
    face: Face  # It has a mesh, and may be any way up.
    faces: list[Face]  # These are all the faces, in the order that `analyze` gives.
    cutout: Image | None = None  # This is the foreground in premultiplied RGBA, for a new background.

    @property
    def size(self) -> tuple[int, int]:
        return size_of(self.image)

    @property
    def foreground(self) -> Image:
        """Returns the image that an engine animates: the cut-out if there is one, or the whole picture."""
        return self.image if self.cutout is None else self.cutout

    def resized(self, size: Sequence[int]) -> "Portrait":
        """Returns this portrait scaled to a width and height."""
        cutout = None if self.cutout is None else resize_sharply(self.cutout, size)
        faces = [face.resized(self.size, size) for face in self.faces]
        return Portrait(resize_sharply(self.image, size), self.face.resized(self.size, size), faces, cutout)

    def cropped(self, box: Box) -> "Portrait":
        """Returns the part of this portrait that lies in the box."""
        corner = np.array([box.left, box.top, 0], np.float32)

        def moved(face: Face) -> Face:
            face = face.map_points(lambda points: points - corner[: points.shape[-1]])
            return replace(face, box=face.box - np.tile(corner[:2], 2))

        cutout = None if self.cutout is None else box.of(self.cutout).copy()
        return Portrait(box.of(self.image).copy(), moved(self.face), list(map(moved, self.faces)), cutout)

    @cached_property
    def can_blink(self) -> bool:
        """Tells whether the mesh outlines the eyes. It misses huge cartoon eyes and dark glasses."""
        return unusual_eyes_probability(self.image, self.face.keypoints) <= UNUSUAL_EYES_PROBABILITY


def read_portrait(path: Path, context: Context, max_size: int, face: int = 0) -> Portrait:
    """Reads a portrait with no side above `max_size`, in which face number `face` is to speak."""
    shrunk = read_image(path, context, max_size)
    # H.264 needs even sides, and losing a row is the only way there that stretches nothing.
    image = shrunk[: shrunk.shape[0] // 2 * 2, : shrunk.shape[1] // 2 * 2].copy()
    faces = find_faces(image, context.on_progress) if image.size else []
    if face or len(faces) > 1:
        # Faces of nearly one size swap order with the picture's size, so they are found as `analyze` does.
        with open_picture(path, context) as picture:
            if picture.image.shape != image.shape:
                faces = [
                    found.resized(size_of(picture.image), size_of(shrunk))
                    for found in find_faces(picture.image, context.on_progress)
                ]
    if image.size:
        faces = detect_in_any_orientation(image, faces)
    if not faces:
        refuse_faceless(image, path.name)
    if face >= len(faces):
        raise OptionError(f"There is no face {face} in {path.name}: it has {len(faces)}, counted from 0.")
    return Portrait(image, faces[face], faces)
