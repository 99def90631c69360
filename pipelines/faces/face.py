"""Describes one face in one picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats


@dataclass(frozen=True, eq=False)
class Face:
    """A detected face, with whatever has been measured of it.

    Coordinates are in pixels, with the centre of the top left pixel at (0, 0), as in OpenCV.
    """

    box: Floats  # [4]: left, top, right and bottom.
    score: float
    keypoints: Floats  # [5, 2]: the eyes, nose tip and mouth corners, each pair from the image's left.
    mesh: Floats | None = None  # [478, 3], with z at the scale of x. Only the built-in pack gives it.
    landmarks: Floats | None = None  # These are the pack's densest points: the mesh, or [106, 2].
    landmarks68: Floats | None = None  # [68, 2] in the iBUG order, as dlib and faceswap have them.
    pose: AnyFloats | None = None  # [3]: pitch, yaw and roll, as `geometry.head_pose` defines them.
    age: int | None = None
    gender: Literal["female", "male"] | None = None
    embedding: Floats | None = None

    @property
    def centre(self) -> Floats:
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def size(self) -> float:
        """Returns the side of a square with the box's area."""
        left, top, right, bottom = self.box.tolist()
        return math.sqrt((right - left) * (bottom - top))

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields that are known, ready for JSON."""
        fields = {
            "box": rounded(self.box),
            "score": round(self.score, 4),
            "keypoints": rounded(self.keypoints),
            "pose": None if self.pose is None else dict(zip(("pitch", "yaw", "roll"), rounded(self.pose))),
            "age": self.age,
            "gender": self.gender,
            "landmarks": None if self.landmarks is None else rounded(self.landmarks),
            "embedding": None if self.embedding is None else rounded(self.embedding, 6),
        }
        return {name: value for name, value in fields.items() if value is not None}

    def resized(self, old: Sequence[int], new: Sequence[int]) -> "Face":
        """Returns this face as it is once its picture is resized from one (width, height) to another."""
        if tuple(old) == tuple(new):
            return self
        factors = np.divide(new, old)

        def scale(points: Floats) -> Floats:  # A third coordinate is scaled as x is.
            return ((points + 0.5) * np.resize(factors, points.shape[-1]) - 0.5).astype(np.float32)

        return replace(self.map_points(scale), box=scale(self.box).clip(0, np.float32(np.tile(new, 2))))

    def map_points(self, move: Callable[[Floats], Floats]) -> "Face":
        """Returns this face with `move` applied to its keypoints, mesh and landmarks, but not to its box."""
        fields: dict[str, Any] = {
            name: move(points)
            for name in ("keypoints", "mesh", "landmarks", "landmarks68")
            if (points := getattr(self, name)) is not None
        }
        return replace(self, **fields)

    def distance(self, other: "Face") -> float:
        """Returns how far apart two faces are, in face sizes. A change of size counts too."""
        apart = math.dist(self.centre, other.centre) / max(self.size, other.size)
        return apart + abs(math.log(self.size / other.size))


def rounded(values: AnyFloats, digits: int = 2) -> list[Any]:
    """Returns the values as nested lists of numbers that print with few digits."""
    return values.astype(float).round(digits).tolist()
