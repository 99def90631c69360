"""Following one person through a video."""

from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.faces.builtin import builtin_pack
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.pack import Pack, search
from talkface.pipelines.runtime.ahead import read_ahead
from talkface.pipelines.runtime.cpus import usable_cpus

T = TypeVar("T")
AHEAD = 4  # frames measured at once; fixed, so that the result does not depend on the machine
SAME_PLACE = 0.5  # in face sizes


class Tracker:
    """Follows face number `face` (largest first) of the first frame that has it. It does not smooth.

    People are told apart by where they are, not by their looks: a cut to someone in their place is followed.
    """

    def __init__(self, face: int = 0, pack: Pack | None = None) -> None:
        self._pack = pack or builtin_pack()
        self._index = face
        self._last: Face | None = None  # where the person was last seen
        self._last_image: Image | None = None  # that frame, while the person is still in view
        self._others: list[Face] = []

    def step(self, image: Image) -> Face | None:
        """The person in the next frame, or None while they are out of view."""
        face = None
        if (last := self._last) and self._last_image is not None:
            face = self._pack.follow(image, last)
            if face is None:  # whoever shared the last good frame is somebody else
                self._others = [
                    f for f in search(self._pack, self._last_image) if f.distance(last) > SAME_PLACE
                ]
        return self._remember(image, face or self._search(image))

    def run(self, frames: Iterable[tuple[T, Image]]) -> Generator[tuple[T, Image, Face | None]]:
        """`step` for each (label, frame), on several cores. It reads a few frames ahead.

        A frame is first measured from where the face was some frames before. If that does not lead to where
        the face has just been seen, the frame is done again in order.
        """

        def guess(image: Image) -> Future[Face | None] | None:
            in_view = self._last_image is not None
            return pool.submit(self._pack.follow, image, self._last) if in_view and self._last else None

        with ThreadPoolExecutor(min(AHEAD, usable_cpus())) as pool:
            begun = ((label, image, guess(image)) for label, image in frames)
            for label, image, guessed in read_ahead(begun, AHEAD - 1):
                face = guessed.result() if guessed else None
                if face and self._last and face.distance(self._last) < SAME_PLACE / 2:
                    yield label, image, self._remember(image, face)
                else:
                    yield label, image, self.step(image)

    def _remember(self, image: Image, face: Face | None) -> Face | None:
        self._last, self._last_image = face or self._last, image if face else None
        return face

    def _search(self, image: Image) -> Face | None:
        faces = search(self._pack, image)
        if (last := self._last) is None:
            return faces[self._index] if self._index < len(faces) else None
        candidates = []
        for face in faces:
            nearest = int(np.argmin([face.distance(known) for known in (*self._others, last)]))
            if nearest == len(self._others):
                candidates.append(face)
            else:
                self._others[nearest] = face
        return min(candidates, key=last.distance, default=None)
