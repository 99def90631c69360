"""Parts a tracked face into where the head is, the shape it would have in silence, and its old speech."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.expression import lip_gap, mouth_width
from talkface.pipelines.faces.footage import NOSE, POINTS, Footage, expanded
from talkface.pipelines.faces.smoothing import smooth
from talkface.pipelines.motion.motion import Series, lip_modes
from talkface.pipelines.runtime.spool import BLOCK_ROWS, Spool

# Of smoothing: the mesh's jitter goes, and what is left of the speech.
POSE_SECONDS, SHAPE_SECONDS = 0.03, 0.3
REACH_SECONDS = 4 * SHAPE_SECONDS  # no frame further away has a part in it
USUAL_WIDTH_CM = 5.0
HEAD = np.dtype(  # one of `Heads`, on disk
    [
        ("frame", np.int32),
        ("axes", np.float32, (3, 2)),
        ("origin", np.float32, 2),
        ("silent", np.float16, (len(POINTS), 3)),
        ("speech", np.float16, (len(POINTS), 3)),
        ("lips", np.float32, 2),
        ("light", np.float32, 3),
    ]
)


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

    @classmethod
    def read(cls, spool: Spool, places: Iterable[int]) -> Self:
        rows = spool.take(places)
        return cls(**{name: rows[name] for name in HEAD.names or ()})

    def place(self, shapes: Floats) -> Floats:
        """[n, points, 3] -> [n, points, 2] in the picture."""
        return shapes @ self.axes + self.origin[:, None]

    def points(self) -> Floats:
        """Where the face's points are, as it was filmed."""
        return self.place(self.silent.astype(np.float32) + self.speech)


def by_lips(lips: Floats) -> Floats:
    """[n, 2] of gap and width -> [n, len(POINTS), 3]: how they move the face."""
    return np.tensordot(lips, lip_modes()[:2, POINTS], 1)


def silence(footage: Footage) -> Spool:
    """A `HEAD` for each of its sightings."""
    return Spool(HEAD, _blocks(footage))


def _blocks(footage: Footage) -> Iterator[Floats]:
    fps, run_stop = 1 / footage.video.frame_seconds, 0
    margin = int(REACH_SECONDS * fps) + 1
    for run in footage.runs:
        run_start, run_stop = run_stop, run_stop + len(run.frames)
        for start in range(run_start, run_stop, BLOCK_ROWS):
            first, stop = max(start - margin, run_start), min(start + BLOCK_ROWS + margin, run_stop)
            yield _silenced(footage.sightings.read(first, stop), fps)[start - first :][:BLOCK_ROWS]


def _silenced(sightings: Floats, fps: float) -> Floats:
    """Of frames in a row."""
    meshes = expanded(sightings["shape"])
    lips = np.column_stack([lip_gap(meshes), mouth_width(meshes) - USUAL_WIDTH_CM])
    shapes = sightings["shape"].astype(np.float32)
    silent = smooth(shapes - by_lips(lips), SHAPE_SECONDS * fps)
    axes = smooth(sightings["scale"][:, None, None] * sightings["rotation"].mT[..., :2], POSE_SECONDS * fps)
    # The new mouth hangs from the nose, which the mesh places more surely than the skull.
    nose = [POINTS.index(point) for point in NOSE]
    seen = (shapes[:, nose].mean(1, keepdims=True) * sightings["scale"][:, None, None]) @ sightings[
        "rotation"
    ].mT
    seen = smooth((seen[:, 0] + sightings["origin"])[:, :2], POSE_SECONDS * fps)
    origin = seen - (silent[:, nose].mean(1, keepdims=True) @ axes)[:, 0]
    speech = shapes - silent
    speech -= speech[:, nose].mean(1, keepdims=True)
    light = smooth(sightings["light"].astype(np.float32), SHAPE_SECONDS * fps)
    return np.rec.fromarrays([sightings["frame"], axes, origin, silent, speech, lips, light], HEAD)
