"""Parts a tracked face into where the head is, the shape it would have in silence, and its old speech."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.landmarks import lip_gap, mouth_width
from talkface.pipelines.motion.motion import Series, lip_modes
from talkface.pipelines.tracking.footage import LOWER_FACE_POINTS, NOSE, Footage, to_full_mesh
from talkface.pipelines.tracking.smoothing import smooth

# Of smoothing: the mesh's jitter goes, and what is left of the speech.
POSE_SECONDS, SHAPE_SECONDS = 0.03, 0.3
REACH_SECONDS = 4 * SHAPE_SECONDS  # no frame further away has a part in it
USUAL_WIDTH_CM = 5.0
BLOCK_FRAMES = 128  # are worked out at once, which takes a few milliseconds


@dataclass(frozen=True, eq=False)
class Heads(Series):
    """Shapes are [n, len(POINTS), 3], unposed and in centimetres."""

    frame: Floats
    axes: Floats  # [n, 3, 2]: from the unposed head to the picture
    origin: Floats  # [n, 2]
    silent: Floats  # the shape with the lips shut and of the usual width
    speech: Floats  # what the old speech adds to that
    lips: Floats  # [n, 2]: its gap, and its width against the usual
    light: Floats  # [n, 3]

    def place(self, shapes: Floats) -> Floats:
        """[n, points, 3] -> [n, points, 2] in the picture."""
        return shapes @ self.axes + self.origin[:, None]

    def points(self) -> Floats:
        """Where the face's points are, as it was filmed."""
        return self.place(self.silent.astype(np.float32) + self.speech)


def by_lips(lips: Floats) -> Floats:
    """[n, 2] of gap and width -> [n, len(POINTS), 3]: how they move the face."""
    return np.tensordot(lips, lip_modes()[:2, LOWER_FACE_POINTS], 1)


class HeadReader:
    """The head at each of the footage's sightings, worked out a block at a time. For one thread."""

    def __init__(self, footage: Footage) -> None:
        self._sightings, self._fps = footage.sightings, 1 / footage.video.frame_seconds
        self._run_edges = [0, *accumulate(len(run.frames) for run in footage.runs)]
        self._block: tuple[range, Heads] | None = None

    def __call__(self, place: int) -> Heads:
        """With one entry."""
        if self._block is None or place not in self._block[0]:
            self._block = self._block_at(place)
        places, heads = self._block
        return heads[[place - places.start]]

    def _block_at(self, place: int) -> tuple[range, Heads]:
        run = bisect_right(self._run_edges, place)
        run_start, run_stop = self._run_edges[run - 1 : run + 1]
        start = place - (place - run_start) % BLOCK_FRAMES
        stop, margin = min(start + BLOCK_FRAMES, run_stop), int(REACH_SECONDS * self._fps) + 1
        first, last = max(start - margin, run_start), min(stop + margin, run_stop)
        heads = _silence(self._sightings.read(first, last), self._fps)
        return range(start, stop), heads[start - first : stop - first]


def _silence(sightings: Floats, fps: float) -> Heads:
    """Of frames in a row."""
    meshes = to_full_mesh(sightings["shape"])
    lips = np.column_stack([lip_gap(meshes), mouth_width(meshes) - USUAL_WIDTH_CM])
    shapes = sightings["shape"].astype(np.float32)
    silent = smooth(shapes - by_lips(lips), SHAPE_SECONDS * fps)
    axes = smooth(sightings["scale"][:, None, None] * sightings["rotation"].mT[..., :2], POSE_SECONDS * fps)
    # The new mouth hangs from the nose, which the mesh places more surely than the skull.
    nose = [LOWER_FACE_POINTS.index(point) for point in NOSE]
    seen = (shapes[:, nose].mean(1, keepdims=True) * sightings["scale"][:, None, None]) @ sightings[
        "rotation"
    ].mT
    seen = smooth((seen[:, 0] + sightings["origin"])[:, :2], POSE_SECONDS * fps)
    origin = seen - (silent[:, nose].mean(1, keepdims=True) @ axes)[:, 0]
    speech = shapes - silent
    speech -= speech[:, nose].mean(1, keepdims=True)
    light = smooth(sightings["light"].astype(np.float32), SHAPE_SECONDS * fps)
    return Heads(
        sightings["frame"], axes, origin, silent.astype(np.float16), speech.astype(np.float16), lips, light
    )
