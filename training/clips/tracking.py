"""Tracks one face through a clip that shows nobody else. The cached meshes come from this tracker."""

from talkface.pipelines.arrays import Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack, find_faces


class SingleFaceTracker:
    def __init__(self) -> None:
        self._last: Face | None = None

    def step(self, image: Image) -> Face | None:
        """Returns the face in the next frame. The detector runs only when tracking has lost the face."""
        tracked = self._last and builtin_pack().follow(image, self._last)
        self._last = tracked or next(iter(find_faces(image)), None)
        return self._last
