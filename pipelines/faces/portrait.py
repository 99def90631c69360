"""A picture at a video's size, and the face in it that is to speak."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2

from talkface.pipelines.arrays import Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.models.classifiers import unusual_eyes_probability
from talkface.pipelines.faces.orientation import detect_in_any_orientation
from talkface.pipelines.faces.validation import refuse_faceless
from talkface.pipelines.media.image.io import open_picture, read_image, size_of

ODD_EYES = 0.5  # the probability above which the eyes are left still


@dataclass(frozen=True, eq=False)
class Portrait:
    image: Image
    face: Face  # with its mesh, which may be any way up
    faces: list[Face]  # all of them, as `analyze` counts them
    person: Image | None = None  # cut out for a new background: RGBA, its colour multiplied by alpha

    @property
    def size(self) -> tuple[int, int]:
        return size_of(self.image)

    @property
    def foreground(self) -> Image:
        """What an engine draws."""
        return self.image if self.person is None else self.person

    def shrunk(self, zoom: float) -> "Portrait":
        size = [2 * round(length * zoom / 2) for length in self.size]
        image, foreground = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (self.image, self.foreground)
        )
        faces = [face.resized(self.size, size) for face in self.faces]
        person = None if self.person is None else foreground
        return Portrait(image, self.face.resized(self.size, size), faces, person)

    @cached_property
    def can_blink(self) -> bool:
        """False where the mesh does not outline the eyes, as on a cartoon's huge ones or dark glasses."""
        return unusual_eyes_probability(self.image, self.face.keypoints) <= ODD_EYES


def read_portrait(path: Path, context: Context, max_size: int, face: int = 0) -> Portrait:
    """With no side above `max_size`. Face number `face` is the one that speaks."""
    shrunk = read_image(path, context, max_size)
    # H.264 needs even sides, and losing a row is the only way there that stretches nothing.
    image = shrunk[: shrunk.shape[0] // 2 * 2, : shrunk.shape[1] // 2 * 2].copy()
    faces = find_faces(image, context.on_progress) if image.size else []
    if face or len(faces) > 1:
        # Faces of nearly one size change places with the picture's size, so count them as `analyze` does.
        with open_picture(path, context) as picture:
            if picture.image.shape != image.shape:
                faces = [
                    each.resized(size_of(picture.image), size_of(shrunk))
                    for each in find_faces(picture.image, context.on_progress)
                ]
    if image.size:
        faces = detect_in_any_orientation(image, faces)
    if not faces:
        refuse_faceless(image, path.name)
    if face >= len(faces):
        raise OptionError(f"There is no face {face} in {path.name}: it has {len(faces)}, counted from 0.")
    return Portrait(image, faces[face], faces)
