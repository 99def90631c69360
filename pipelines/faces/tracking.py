"""Following one person through a video."""

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.faces.builtin import builtin_pack
from talkface.pipelines.faces.face import Face


class Tracker:
    """Follows face number `face` (largest first) of the first frame that has it."""

    def __init__(self, face: int = 0) -> None:
        self._pack = builtin_pack()
        self._index = face
        self._last: Face | None = None  # where the person was last seen
        self._last_image: Image | None = None  # that frame, while the person is still in view
        self._others: list[Face] = []

    def step(self, image: Image) -> Face | None:
        """The person in the next frame, unsmoothed, or None while they are out of view."""
        face = None
        if self._last is not None and self._last_image is not None:
            face = self._pack.follow(image, self._last)
            if face is None:
                # Whoever shared the last good frame is somebody else.
                last = self._last
                self._others = [f for f in self._pack.find(self._last_image) if _distance(f, last) > 0.5]
        face = face or self._search(image)
        self._last, self._last_image = face or self._last, image if face else None
        return face

    def _search(self, image: Image) -> Face | None:
        faces = self._pack.find(image)
        if (last := self._last) is None:
            return faces[self._index] if self._index < len(faces) else None
        candidates = []
        for face in faces:
            distances = [_distance(face, known) for known in (*self._others, last)]
            nearest = int(np.argmin(distances))
            if nearest == len(self._others):
                candidates.append(face)
            else:
                self._others[nearest] = face
        return min(candidates, key=lambda face: _distance(face, last), default=None)


def _distance(a: Face, b: Face) -> float:
    """In face sizes; a change of size counts too."""
    return float(np.linalg.norm(a.centre - b.centre) / max(a.size, b.size) + abs(np.log(a.size / b.size)))
