"""The shapes that the lips' motion gives a portrait's mesh."""

import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.jaw import NOSE
from talkface.pipelines.faces.landmarks import (
    CHIN,
    INNER_BOTTOM,
    INNER_TOP,
    OUTER_BOTTOM,
    OUTER_TOP,
    UPPER_LIP,
    mouth_width,
)
from talkface.pipelines.motion.motion import Lips, lip_modes

RELAXED_WIDTH_CM, RELAXED_LIFT_CM = 5.4, 0.1  # a wider mouth, or one with higher corners, is smiling
RELAXING = 0.6  # the share of a smile that goes, so that the mouth can speak
CORNER_SPREAD_CM = (1.6, 2.2)  # of the skin that a corner takes with it
# By the smile in centimetres, the share of a portrait's gap that is a dropped jaw and not bared teeth.
JAW_SHARE = ([0, 0.6], [0.9, 0.35])
# The share of the rest of the gap that each lip closes. Outer edges go less far, as lips thicken.
INNER_TOP_SHARE, OUTER_TOP_SHARE, OUTER_BOTTOM_SHARE = 0.4, 0.3, 0.55
REOPEN_SHARE, REOPEN_GAP_CM = 0.4, 0.6  # of that parting returns, by this gap
SEALED_BELOW_CM = 0.15
ROUNDED_WIDTH_CM = (-0.25, -1.1)  # from where rounding starts to where it is whole
PURSE = np.array([1, 1, 0.8, 0.35, 0, -0.15, 0, 0.35, 0.8, 1, 1], np.float32)  # along the inner lips
POUT_CM, POUT_SPREAD_CM = 0.3, (2.2, 1.5)
JAW_PER_GAP = 0.2  # the mesh, and so its modes, sees only part of a chin's drop


class LipShapes:
    def __init__(self, canvas: Canvas, points: Floats) -> None:
        """`points` [478, 2] are the portrait's mesh on the canvas."""
        self._modes = (canvas.place(lip_modes()) - canvas.origin)[..., :2]
        self._modes[:, NOSE] = 0
        parted = self._relaxed(canvas, points[:468])
        gap, rest = parted[INNER_BOTTOM] - parted[INNER_TOP], parted.copy()
        rest[INNER_TOP] += INNER_TOP_SHARE * gap
        rest[OUTER_TOP] += OUTER_TOP_SHARE * gap
        rest[INNER_BOTTOM] = rest[INNER_TOP]
        rest[OUTER_BOTTOM] -= OUTER_BOTTOM_SHARE * gap
        self.rest, self._reopen = rest, REOPEN_SHARE * (parted - rest)
        self._pout = (
            POUT_CM
            * canvas.pixels_per_cm
            * _around(rest, rest[UPPER_LIP], np.multiply(POUT_SPREAD_CM, canvas.pixels_per_cm))
        )
        self._chin = canvas.pixels_per_cm * smoothstep(
            rest[:, 1],
            rest[OUTER_BOTTOM[5], 1] - canvas.pixels_per_cm / 2,
            rest[CHIN, 1] - canvas.pixels_per_cm,
        )
        self._chin[INNER_TOP + INNER_BOTTOM + OUTER_TOP] = 0

    def _relaxed(self, canvas: Canvas, points: Floats) -> Floats:
        """With the jaw shut, and most of a smile gone."""
        shape = (canvas.mesh - canvas.origin) @ canvas.rotation / canvas.pixels_per_cm
        smile_cm = max(float(mouth_width(shape)) - RELAXED_WIDTH_CM, 0)
        gap_cm = max(
            float((points[INNER_BOTTOM] - points[INNER_TOP])[4:7, 1].mean()) / canvas.pixels_per_cm, 0
        )
        self.relaxed_cm = RELAXING * smile_cm  # of width
        by_gap, by_width, *_ = self._modes
        points = points - by_gap * gap_cm * np.interp(smile_cm, *JAW_SHARE) - by_width * self.relaxed_cm
        corners, middles = points[INNER_TOP[::10]], points[[INNER_TOP[5], INNER_BOTTOM[5]]]
        lift = (middles - corners)[:, 1].mean() - RELAXED_LIFT_CM * canvas.pixels_per_cm
        near = sum(
            _around(points, corner, np.multiply(CORNER_SPREAD_CM, canvas.pixels_per_cm)) for corner in corners
        )
        points[:, 1] += RELAXING * max(lift, 0) * smoothstep(np.array(smile_cm), 0, JAW_SHARE[0][1]) * near
        return points.astype(np.float32)

    def shapes(self, lips: Lips, jaw_drop_cm: Floats) -> Floats:
        """The meshes [frames, 468, 2] of a window."""
        asked = lips.gap_cm[:, None, None]
        points = self.rest + np.tensordot(
            np.column_stack([lips.gap_cm, lips.width_cm, lips.shape_cm]), self._modes, 1
        )
        points += self._reopen * np.tanh(asked / REOPEN_GAP_CM)
        # The other modes must not part lips that should be shut, nor push one through the other.
        gap = points[:, INNER_BOTTOM] - points[:, INNER_TOP]
        excess = gap * (1 - np.minimum(asked / SEALED_BELOW_CM, 1))
        # Pursed lips meet from the corners inwards, which leaves a round hole, and come down over the teeth.
        pursed = smoothstep(lips.width_cm, *ROUNDED_WIDTH_CM)[:, None]
        excess[..., 1] += (gap - excess)[..., 1] * pursed * PURSE
        points[..., 1] += (
            pursed * self._pout + (jaw_drop_cm + JAW_PER_GAP * lips.gap_cm)[:, None] * self._chin
        )
        excess[..., 1] += np.minimum(gap[..., 1] - excess[..., 1], 0)
        points[:, INNER_TOP] += excess / 2
        points[:, INNER_BOTTOM] -= excess / 2
        return points


def _around(points: Floats, centre: Floats, spread: Floats) -> Floats:
    """[468]: 1 at `centre`, falling away over `spread`, and 0 where the face stays still."""
    near = np.exp(-np.square((points - centre) / spread).sum(1)).astype(np.float32)
    near[NOSE] = 0
    return near
