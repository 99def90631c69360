"""Fits the shapes of the named expressions to one canvas.

Each shape is divided between two warps. The lips and the skin around them move with the lower face, so that
the teeth behind them stay still. The cheeks and brows move with the head, at no further cost.
"""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.motion.motion import HAPPY, expression_shapes

NEUTRAL_WIDTH_CM = 5.4  # Any width of the mouth beyond this is a smile.
FULL_SMILE_CM = 0.6  # A mouth that is this much wider than neutral is fully smiling.
OWN_SMILE_CM = (0.25, 0.9)  # A portrait starts to smile, and smiles fully, at these `landmarks.smile_size`s.
ADDED_TO_FULL_SMILE = 0.3  # A portrait that smiles already gets only this share of the happy shape.
UPPER_FACE_FADE_CM = (4, 2.1)  # The head's warp takes over between these heights on the canonical face.


class ExpressionShifts(NamedTuple):
    """How far each expression moves each point of the mesh, as [3, 468, 2] in the canvas's pixels."""

    upper_face: Floats
    lower_face: Floats


def measure_smile(canvas: Canvas) -> float:
    """Returns how many centimetres wider than neutral the portrait's mouth is."""
    return max(float(landmarks.mouth_width(landmarks.frontalize(canvas.mesh))) - NEUTRAL_WIDTH_CM, 0)


def added_smile_share(canvas: Canvas) -> float:
    """Returns how much of the happy shape the portrait has room for."""
    size_cm = landmarks.smile_size(landmarks.frontalize(canvas.mesh))
    return float(np.interp(size_cm, OWN_SMILE_CM, [1, ADDED_TO_FULL_SMILE]))


def fit_expressions(canvas: Canvas) -> ExpressionShifts:
    shifts = (canvas.project(expression_shapes()) - canvas.origin)[..., :2].astype(np.float32)
    shifts[HAPPY] *= added_smile_share(canvas)
    upper_share = smoothstep(canonical_mesh()[:, 1:2], *UPPER_FACE_FADE_CM).astype(np.float32)
    upper_share[landmarks.NOSE_AND_CHEEKBONES] = 1
    upper_share[landmarks.OUTER_TOP + landmarks.INNER_TOP] = 0
    return ExpressionShifts(shifts * upper_share, shifts * (1 - upper_share))
