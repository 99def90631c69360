"""Turns the lip model's controls into target meshes for one canvas.

The controls describe a mouth that starts closed and neutral, so the portrait's mesh is first brought to rest:
its jaw is closed, most of a smile is removed, and its lips are put together. Each frame then adds the lip
modes, which are linear blend shapes, and corrections that seal the lips, round them and drop the chin.
"""

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, OUTER_BOTTOM, OUTER_TOP, UPPER_LIP
from talkface.pipelines.motion.motion import Lips, lip_modes

# These govern how a smile is relaxed.
NEUTRAL_WIDTH_CM = 5.4  # Any width beyond this is a smile.
NEUTRAL_CORNER_LIFT_CM = 0.1  # So is any lift of the corners beyond this.
FULL_SMILE_CM = 0.6  # A mouth that is this much wider than neutral is fully smiling.
SMILE_REMOVED = 0.6  # This fraction of a smile is removed, so that the mouth can speak.
CORNER_SPREAD_CM = (1.6, 2.2)  # A corner takes the skin this far across and down with it.
JAW_FRACTION = (0.9, 0.35)  # The jaw causes this much of the portrait's gap, without a smile and with one.

# The lips close the rest of the gap, each edge by its fraction. Outer edges go less far, as lips thicken.
INNER_TOP_FRACTION = 0.4
OUTER_TOP_FRACTION = 0.3
OUTER_BOTTOM_FRACTION = 0.55
REOPEN_FRACTION = 0.4  # This much of that closing is undone as the mouth opens to speak.
REOPEN_GAP_CM = 0.6  # Most of it is undone by the time that the mouth reaches this gap.

# These govern the corrections on each frame.
SEALED_BELOW_CM = 0.15  # As the requested gap falls from this to zero, the lips are pulled together.
ROUNDING_WIDTH_CM = (-0.25, -1.1)  # Rounding starts at the first change of width, and is full at the second.
# Rounding closes this fraction of the gap, at each point along the inner lips.
ROUNDING_CLOSURE = np.array([1, 1, 0.8, 0.35, 0, -0.15, 0, 0.35, 0.8, 1, 1], np.float32)
POUT_CM = 0.3  # Rounded lips come down this far over the teeth.
POUT_SPREAD_CM = (2.2, 1.5)  # They take the skin this far across and down with them.
CHIN_DROP_PER_GAP = 0.2  # This is added because the mesh, and so each mode, sees only part of a chin's drop.


class LipRig:
    """Poses the mesh of one canvas. `points` [478, 2] are that mesh, as the picture shows it."""

    def __init__(self, canvas: Canvas, points: Floats) -> None:
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        self._modes = (canvas.project(lip_modes()) - canvas.origin)[..., :2]
        self._modes[:, landmarks.NOSE_AND_CHEEKBONES] = 0
        unposed = (canvas.mesh - canvas.origin) @ canvas.rotation / pixels_per_cm
        smile_cm = max(float(landmarks.mouth_width(unposed)) - NEUTRAL_WIDTH_CM, 0)
        self.narrowing_cm = SMILE_REMOVED * smile_cm  # The resting mouth is this much narrower.
        relaxed = self._relax(points[: landmarks.NUM_SURFACE_POINTS], smile_cm)

        gap = relaxed[INNER_BOTTOM] - relaxed[INNER_TOP]
        rest = self.rest_mesh = relaxed.copy()  # [468, 2], with the lips closed.
        rest[INNER_TOP] += INNER_TOP_FRACTION * gap
        rest[OUTER_TOP] += OUTER_TOP_FRACTION * gap
        rest[INNER_BOTTOM] = rest[INNER_TOP]
        rest[OUTER_BOTTOM] -= OUTER_BOTTOM_FRACTION * gap
        self._reopening = REOPEN_FRACTION * (relaxed - rest)
        # These two say how many pixels each point moves down, for a full pout and a centimetre of chin drop.
        self._pout = POUT_CM * pixels_per_cm * self._falloff(rest, rest[UPPER_LIP], POUT_SPREAD_CM)
        lower_lip_y, chin_y = rest[[OUTER_BOTTOM[5], landmarks.CHIN], 1]
        on_chin = smoothstep(rest[:, 1], lower_lip_y - pixels_per_cm / 2, chin_y - pixels_per_cm)
        self._chin = pixels_per_cm * on_chin
        self._chin[INNER_TOP + INNER_BOTTOM + OUTER_TOP] = 0

    def pose(self, lips: Lips, jaw_drop_cm: Floats) -> Floats:
        """Returns the meshes [frames, 468, 2] for a window of lip motion."""
        requested_gap_cm = lips.gap_cm[:, None, None]
        controls = np.column_stack([lips.gap_cm, lips.width_cm, lips.shape_cm])
        meshes = self.rest_mesh + np.tensordot(controls, self._modes, 1)
        meshes += self._reopening * np.tanh(requested_gap_cm / REOPEN_GAP_CM)
        # `closure` is the part of the gap to remove. No mode may part lips that should be closed.
        gap = meshes[:, INNER_BOTTOM] - meshes[:, INNER_TOP]
        closure = gap * (1 - np.minimum(requested_gap_cm / SEALED_BELOW_CM, 1))
        # Rounded lips meet from the corners inwards, which leaves a round hole.
        rounding = smoothstep(lips.width_cm, *ROUNDING_WIDTH_CM)[:, None]
        closure[..., 1] += (gap - closure)[..., 1] * rounding * ROUNDING_CLOSURE
        # Neither lip may pass through the other.
        closure[..., 1] += np.minimum(gap[..., 1] - closure[..., 1], 0)
        chin_drop_cm = (jaw_drop_cm + CHIN_DROP_PER_GAP * lips.gap_cm)[:, None]
        meshes[..., 1] += rounding * self._pout + chin_drop_cm * self._chin
        meshes[:, INNER_TOP] += closure / 2
        meshes[:, INNER_BOTTOM] -= closure / 2
        return meshes

    def _relax(self, points: Floats, smile_cm: float) -> Floats:
        """Returns the mesh with its jaw closed and most of its smile removed. The lips may still be apart."""
        gap_cm = max(float(landmarks.lip_gap(points)) / self._pixels_per_cm, 0)
        jaw_fraction = np.interp(smile_cm, [0, FULL_SMILE_CM], JAW_FRACTION)
        gap_mode, width_mode, *_ = self._modes
        points = points - gap_mode * gap_cm * jaw_fraction - width_mode * self.narrowing_cm
        corners, middles = points[[INNER_TOP[0], INNER_TOP[-1]]], points[[INNER_TOP[5], INNER_BOTTOM[5]]]
        lift = (middles - corners)[:, 1].mean() - NEUTRAL_CORNER_LIFT_CM * self._pixels_per_cm
        weights = sum(self._falloff(points, corner, CORNER_SPREAD_CM) for corner in corners)
        smiling = smoothstep(np.array(smile_cm), 0, FULL_SMILE_CM)
        points[:, 1] += SMILE_REMOVED * max(lift, 0) * smiling * weights
        return points.astype(np.float32)

    def _falloff(self, points: AnyFloats, centre: AnyFloats, spread_cm: tuple[float, float]) -> Floats:
        """Returns a Gaussian weight for each point, which is 1 at `centre` and 0 where the face is rigid."""
        distances = (points - centre) / np.multiply(spread_cm, self._pixels_per_cm)
        weights = np.exp(-np.square(distances).sum(1)).astype(np.float32)
        weights[landmarks.NOSE_AND_CHEEKBONES] = 0
        return weights
