"""Turns the lip model's controls into target meshes for one canvas.

The controls describe a mouth that starts closed and neutral, so the portrait's mesh is first brought to rest:
its jaw is closed, most of a smile is removed, and its lips are put together. Each frame then adds the lip
modes, which are linear blend shapes, and any expression. Corrections then seal the lips, round them, push
them forward, tuck the lower one under the teeth and drop the chin.
"""

from dataclasses import replace

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.expressions import (
    FULL_SMILE_CM,
    added_smile_share,
    fit_expressions,
    measure_smile,
)
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, OUTER_BOTTOM, OUTER_TOP, UPPER_LIP
from talkface.pipelines.motion.motion import HAPPY, Expression, Lips, lip_modes

# These govern how a smile is relaxed.
NEUTRAL_CORNER_LIFT_CM = 0.1  # Any lift of the corners beyond this is part of it.
SMILE_REMOVED = 0.6  # This fraction of a smile is removed, so that the mouth can speak.
SMILE_REMOVED_BY_ROUNDING = 1  # This is the fraction for fully rounded lips.
SMILE_REMOVED_BY_EXPRESSION = (0.3, 1, 1)  # This is the fraction in each of `EXPRESSION_SHAPES`.
CORNER_SPREAD_CM = (1.6, 2.2)  # A corner takes the skin this far across and down with it.
JAW_FRACTION = (0.9, 0.35)  # The jaw causes this much of the portrait's gap, without a smile and with one.

# The lips close the rest of the gap, each edge by its fraction. Outer edges go less far, as lips thicken.
INNER_TOP_FRACTION = 0.4
OUTER_TOP_FRACTION = 0.3
OUTER_BOTTOM_FRACTION = 0.55
REOPEN_FRACTION = 0.4  # This much of that closing is undone as the mouth opens to speak.
REOPEN_GAP_CM = 0.6  # Most of it is undone by the time that the mouth reaches this gap.

# These govern the corrections on each frame.
NARROWING_PER_GAP = 0.08  # A drawn mouth looks this much wider as it opens, which is taken off again.
SEALED_BELOW_CM = 0.15  # As the requested gap falls from this to zero, the lips are pulled together.
ROUNDING_WIDTH_CM = (-0.25, -1.1)  # Rounding starts at the first change of width, and is full at the second.
# Rounding closes this fraction of the gap, at each point along the inner lips.
ROUNDING_CLOSURE = np.array([1, 1, 0.95, 0.45, -0.05, -0.25, -0.05, 0.45, 0.95, 1, 1], np.float32)
POUT_CM = 0.22  # Rounded lips come down this far over the teeth.
POUT_SPREAD_CM = (4, 1.5)  # They take the skin this far across and down with them.
FLARE_CM = (0.26, 0.12)  # Protruding lips turn outwards, so their upper and lower outlines part this far.
ARCH_CM = 0.1  # The opening between them arches this far upwards.
PROTRUSION_CM = 0.6  # They come this far forward, which shows on a turned head.
ROUNDED_PROTRUSION = 0.8  # Fully rounded lips protrude at least this much.
TUCK_GAP_CM = 0.3  # On f and v, the lips are this far apart.
TUCK_LIFT_CM = 0.08  # Both rise this far, so that the gap shows only the upper teeth.
TUCK_THINNING = 0.25  # The lower lip rolls inwards, and looks thinner by this fraction.
ALONG_LIP = np.sin(np.linspace(0, np.pi, len(INNER_TOP), dtype=np.float32))  # These shapes spare the corners.
BARING_CM = (0.13, 0.05)  # As a smile opens, the upper lip and the lower rise this far to bare the teeth.
BARING_SPREAD_CM = (2.4, 2)
SMILE_LOST_TO_ROUNDING = 0.5  # Fully rounded lips give up this fraction of a smile.
CHIN_DROP_PER_GAP = 0.2  # This is added because the mesh, and so each mode, sees only part of a chin's drop.


def articulate(lips: Lips) -> Lips:
    """Returns the lips with the gaps and the protrusion that their tuck and their rounding call for."""
    return replace(
        lips,
        gap_cm=lips.gap_cm + lips.tuck * (TUCK_GAP_CM - lips.gap_cm),
        protrusion=np.maximum(lips.protrusion, ROUNDED_PROTRUSION * measure_rounding(lips)),
    )


def measure_rounding(lips: Lips) -> Floats:
    """Returns how far the lips are rounded, from 0 to 1."""
    return smoothstep(lips.width_cm, *ROUNDING_WIDTH_CM).astype(np.float32)


def smile_shown(lips: Lips, expression_weights: Floats) -> Floats:
    """Returns how much of the happy shape the mouth shows, which is less while the lips are rounded."""
    return expression_weights[:, HAPPY] * (1 - SMILE_LOST_TO_ROUNDING * measure_rounding(lips))


class LipRig:
    """Poses the mesh of one canvas. `points` [478, 2] are that mesh, as the picture shows it."""

    def __init__(self, canvas: Canvas, points: Floats) -> None:
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        self._modes = (canvas.project(lip_modes()) - canvas.origin)[..., :2]
        self._modes[:, landmarks.NOSE_AND_CHEEKBONES] = 0
        smile_cm, surface = measure_smile(canvas), points[: landmarks.NUM_SURFACE_POINTS]
        self.narrowing_cm = SMILE_REMOVED * smile_cm  # The resting mouth is this much narrower.
        relaxed = self._relax(surface, smile_cm, SMILE_REMOVED)
        own_smiles = [self._relax(surface, smile_cm, removed) for removed in SMILE_REMOVED_BY_EXPRESSION]
        self._expressions = fit_expressions(canvas).lower_face + own_smiles - relaxed  # [3, 468, 2].
        unsmiling = self._relax(surface, smile_cm, SMILE_REMOVED_BY_ROUNDING) - relaxed
        # Each expression widens the mouth by this much.
        self.widening_cm = landmarks.mouth_width(self._expressions) / pixels_per_cm

        gap = relaxed[INNER_BOTTOM] - relaxed[INNER_TOP]
        rest = self.rest_mesh = relaxed.copy()  # [468, 2], with the lips closed.
        rest[INNER_TOP] += INNER_TOP_FRACTION * gap
        rest[OUTER_TOP] += OUTER_TOP_FRACTION * gap
        rest[INNER_BOTTOM] = rest[INNER_TOP]
        rest[OUTER_BOTTOM] -= OUTER_BOTTOM_FRACTION * gap
        self._reopening = REOPEN_FRACTION * (relaxed - rest)
        # These two say how many pixels each point moves down, for a full pout and a centimetre of chin drop.
        self._pout = POUT_CM * pixels_per_cm * self._falloff(rest, rest[UPPER_LIP], POUT_SPREAD_CM)
        self._pout += unsmiling[:, 1]
        baring_cm = np.full(len(rest), BARING_CM[0] * added_smile_share(canvas))
        baring_cm[landmarks.BELOW_MOUTH] *= BARING_CM[1] / BARING_CM[0]
        self._baring = -baring_cm * pixels_per_cm * self._falloff(rest, rest[UPPER_LIP], BARING_SPREAD_CM)
        self._modes = np.concatenate([self._modes, [self._protrusion_mode(canvas), self._tuck_mode()]])
        lower_lip_y, chin_y = rest[[OUTER_BOTTOM[5], landmarks.CHIN], 1]
        on_chin = smoothstep(rest[:, 1], lower_lip_y - pixels_per_cm / 2, chin_y - pixels_per_cm)
        self._chin = pixels_per_cm * on_chin
        self._chin[INNER_TOP + INNER_BOTTOM + OUTER_TOP] = 0

    def pose(self, lips: Lips, expression: Expression) -> Floats:
        """Returns the meshes [frames, 468, 2] for a window of lips that `articulate` returned."""
        requested_gap_cm = lips.gap_cm[:, None, None]
        width_cm = lips.width_cm - NARROWING_PER_GAP * lips.gap_cm
        controls = np.column_stack([lips.gap_cm, width_cm, lips.shape_cm, lips.protrusion, lips.tuck])
        meshes = self.rest_mesh + np.tensordot(controls, self._modes, 1)
        rounding = measure_rounding(lips)[:, None]
        weights = expression.weights.copy()
        weights[:, HAPPY] = smile_shown(lips, weights)
        meshes += np.tensordot(weights, self._expressions, 1)
        openness = np.tanh(requested_gap_cm / REOPEN_GAP_CM)
        meshes += self._reopening * openness
        meshes[..., 1] += self._baring * weights[:, [HAPPY]].clip(0) * openness[..., 0] * (1 - rounding)
        # `closure` is the part of the gap to remove. No mode may part lips that should be closed.
        gap = meshes[:, INNER_BOTTOM] - meshes[:, INNER_TOP]
        closure = gap * (1 - np.minimum(requested_gap_cm / SEALED_BELOW_CM, 1))
        # Rounded lips meet from the corners inwards, which leaves a round hole.
        closure[..., 1] += (gap - closure)[..., 1] * rounding * ROUNDING_CLOSURE
        # Neither lip may pass through the other.
        closure[..., 1] += np.minimum(gap[..., 1] - closure[..., 1], 0)
        chin_drop_cm = (expression.jaw_drop_cm + CHIN_DROP_PER_GAP * lips.gap_cm)[:, None]
        meshes[..., 1] += rounding * self._pout + chin_drop_cm * self._chin
        meshes[:, INNER_TOP] += closure / 2
        meshes[:, INNER_BOTTOM] -= closure / 2
        return meshes

    def _protrusion_mode(self, canvas: Canvas) -> Floats:
        """Returns how each point moves [468, 2] as the lips push fully forward."""
        forward = -PROTRUSION_CM * self._pixels_per_cm * canvas.rotation[:2, 2]
        mode = self._falloff(self.rest_mesh, self.rest_mesh[UPPER_LIP], POUT_SPREAD_CM)[:, None] * forward
        mode[INNER_TOP + INNER_BOTTOM[1:-1], 1] -= (
            ARCH_CM * self._pixels_per_cm * np.r_[ALONG_LIP, ALONG_LIP[1:-1]] ** 2
        )
        mode[OUTER_TOP, 1] -= FLARE_CM[0] * self._pixels_per_cm * ALONG_LIP
        mode[OUTER_BOTTOM, 1] += FLARE_CM[1] * self._pixels_per_cm * ALONG_LIP
        return mode

    def _tuck_mode(self) -> Floats:
        """Returns how each point moves [468, 2] as the lower lip goes under the upper teeth."""
        rest, mode = self.rest_mesh, np.zeros_like(self.rest_mesh)
        for contour in (OUTER_TOP, INNER_TOP, INNER_BOTTOM, OUTER_BOTTOM):
            mode[contour, 1] = -TUCK_LIFT_CM * self._pixels_per_cm * ALONG_LIP
        mode[OUTER_BOTTOM, 1] -= TUCK_THINNING * (rest[OUTER_BOTTOM] - rest[INNER_BOTTOM])[:, 1] * ALONG_LIP
        return mode

    def _relax(self, points: Floats, smile_cm: float, removed: float) -> Floats:
        """Returns the mesh with its jaw closed and a share of its smile removed. The lips may be apart."""
        gap_cm = max(float(landmarks.lip_gap(points)) / self._pixels_per_cm, 0)
        jaw_fraction = np.interp(smile_cm, [0, FULL_SMILE_CM], JAW_FRACTION)
        gap_mode, width_mode, *_ = self._modes
        points = points - gap_mode * gap_cm * jaw_fraction - width_mode * removed * smile_cm
        corners, middles = points[[INNER_TOP[0], INNER_TOP[-1]]], points[[INNER_TOP[5], INNER_BOTTOM[5]]]
        lift = (middles - corners)[:, 1].mean() - NEUTRAL_CORNER_LIFT_CM * self._pixels_per_cm
        weights = sum(self._falloff(points, corner, CORNER_SPREAD_CM) for corner in corners)
        smiling = smoothstep(np.array(smile_cm), 0, FULL_SMILE_CM)
        points[:, 1] += removed * max(lift, 0) * smiling * weights
        return points.astype(np.float32)

    def _falloff(self, points: AnyFloats, centre: AnyFloats, spread_cm: tuple[float, float]) -> Floats:
        """Returns a Gaussian weight for each point, which is 1 at `centre` and 0 where the face is rigid."""
        distances = (points - centre) / np.multiply(spread_cm, self._pixels_per_cm)
        weights = np.exp(-np.square(distances).sum(1)).astype(np.float32)
        weights[landmarks.NOSE_AND_CHEEKBONES] = 0
        return weights
