"""Splits a tracked face into the head's pose, the face's neutral shape, and the motion of its old speech.

The lips' gap and width are measured on each frame, and what the lip modes predict from them is subtracted.
Smoothing the remainder over time gives the neutral shape, which keeps slow changes of expression but has its
lips closed. A dub adds its new speech to that shape.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from talkface.pipelines.arrays import AnyFloats, Floats, Integers, Records, smoothstep
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, LOWER_NOSE, OUTER_BOTTOM, lip_gap, mouth_width
from talkface.pipelines.motion.motion import Series, lip_modes
from talkface.pipelines.tracking.footage import LOWER_FACE_POINTS, Footage, to_full_mesh
from talkface.pipelines.tracking.smoothing import smooth

POSE_SMOOTHING_SECONDS = 0.03  # This removes the mesh's jitter.
SHAPE_SMOOTHING_SECONDS = 0.3  # This removes what is left of the speech.
CONTEXT_SECONDS = 4 * SHAPE_SMOOTHING_SECONDS  # No frame that is further away affects the smoothing.
NEUTRAL_WIDTH_CM = 5.0  # The neutral shape's mouth has this width.
UNSEEN_DROP_PER_GAP = 0.12  # The mesh sees only part of a chin's drop, so this is added to it.
USUAL_GAP_CM = 0.6  # At this gap, the mesh has the chin in the right place.
JAW_HEIGHTS_CM = (
    3.5,
    8,
)  # The jaw goes from none of that drop to all of it, between these heights on the face.
BLOCK_FRAMES = 128  # This many frames are computed at once, which takes a few milliseconds.


@dataclass(frozen=True, eq=False)
class HeadStates(Series):
    """The speaker's head on some frames.

    A shape is [n, len(LOWER_FACE_POINTS), 3], unposed and in centimetres.
    """

    frame_index: Integers  # [n].
    projection: AnyFloats  # [n, 3, 2]. Its rows are the head's axes in the picture, each a centimetre long.
    origin: AnyFloats  # [n, 2], in the picture.
    neutral_shape: NDArray[np.float16]  # Its lips are closed and of the neutral width.
    speech_offsets: AnyFloats  # This is what the speech adds to the neutral shape.
    lips_cm: AnyFloats  # [n, 2]: the gap, and the width relative to the neutral one.
    log_colour: AnyFloats  # [n, 3]: the log of the face's mean colour.

    def project(self, shapes: AnyFloats) -> AnyFloats:
        """Maps unposed points [n, points, 3] to the picture [n, points, 2]."""
        return shapes @ self.projection + self.origin[:, None]

    def filmed_points(self) -> AnyFloats:
        """Returns [n, points, 2]: where the lower face's points are in the footage."""
        return self.project(self.neutral_shape.astype(np.float32) + self.speech_offsets)


def lower_face_indices(mesh_points: list[int]) -> list[int]:
    """Returns where these points of the mesh are in a shape, without repeats."""
    return [LOWER_FACE_POINTS.index(point) for point in dict.fromkeys(mesh_points)]


def measure_lips(shapes: AnyFloats) -> AnyFloats:
    """Returns [n, 2]: the gap of each shape, and the width relative to the neutral one."""
    meshes = to_full_mesh(shapes)
    return np.column_stack([lip_gap(meshes), mouth_width(meshes) - NEUTRAL_WIDTH_CM])


def lip_offsets(lips_cm: AnyFloats) -> AnyFloats:
    """Returns what changes of gap and width [n, 2] add to a shape, according to the lip modes."""
    modes = lip_modes()[:2, LOWER_FACE_POINTS]
    return (lips_cm @ modes.reshape(2, -1)).reshape(-1, *modes.shape[1:]) + lips_cm[
        :, :1, None
    ] * _unseen_drop()


@cache
def _unseen_drop() -> Floats:
    """Returns [points, 3]: how much further the jaw drops than the mesh says, for a centimetre of gap."""
    on_jaw = smoothstep(canonical_mesh()[LOWER_FACE_POINTS, 1], *JAW_HEIGHTS_CM)
    on_jaw[lower_face_indices(OUTER_BOTTOM + INNER_BOTTOM)] = 0
    return np.outer(on_jaw, [0, UNSEEN_DROP_PER_GAP, 0]).astype(np.float32)


class HeadStateReader:
    """Computes head states from the footage's observations, a block at a time. It is not thread-safe."""

    def __init__(self, footage: Footage) -> None:
        self._observations = footage.observations
        self._fps = 1 / footage.video.frame_seconds
        self._span_starts = [0, *accumulate(len(span.frames) for span in footage.spans)]
        self._block: tuple[range, HeadStates] | None = None

    def read(self, row: int) -> HeadStates:
        """Returns the state at one row of the observations, as a series of length 1."""
        if self._block is None or row not in self._block[0]:
            self._block = self._compute_block(row)
        rows, states = self._block
        return states[[row - rows.start]]

    def _compute_block(self, row: int) -> tuple[range, HeadStates]:
        """Returns the block around a row, and its states. Smoothing stays within one visible span."""
        span = bisect_right(self._span_starts, row)
        span_start, span_stop = self._span_starts[span - 1 : span + 1]
        start = row - (row - span_start) % BLOCK_FRAMES
        stop = min(start + BLOCK_FRAMES, span_stop)
        context_frames = int(CONTEXT_SECONDS * self._fps) + 1
        first, last = max(start - context_frames, span_start), min(stop + context_frames, span_stop)
        states = _decompose(self._observations.read(first, last), self._fps)
        return range(start, stop), states[start - first : stop - first]


def _decompose(observations: Records, fps: float) -> HeadStates:
    """Returns the head states of consecutive observations."""
    pose_sigma, shape_sigma = POSE_SMOOTHING_SECONDS * fps, SHAPE_SMOOTHING_SECONDS * fps
    shapes = observations["shape"].astype(np.float32)
    lips_cm = measure_lips(shapes)
    shapes += (lips_cm[:, :1, None] - USUAL_GAP_CM) * _unseen_drop()
    neutral = smooth(shapes - lip_offsets(lips_cm), shape_sigma)
    scale, rotation = observations["scale"][:, None, None], observations["rotation"].mT
    projection = smooth(scale * rotation[..., :2], pose_sigma)
    # The new mouth is anchored to the nose, which the mesh locates more reliably than the skull.
    nose = lower_face_indices(LOWER_NOSE)
    filmed_nose = ((shapes[:, nose].mean(1, keepdims=True) * scale) @ rotation)[:, 0] + observations["origin"]
    neutral_nose = (neutral[:, nose].mean(1, keepdims=True) @ projection)[:, 0]
    origin = smooth(filmed_nose[:, :2], pose_sigma) - neutral_nose
    speech = shapes - neutral
    speech -= speech[:, nose].mean(1, keepdims=True)
    log_colour = smooth(observations["light"].astype(np.float32), shape_sigma)
    compact_shapes = neutral.astype(np.float16), speech.astype(np.float16)
    return HeadStates(observations["frame"], projection, origin, *compact_shapes, lips_cm, log_colour)
