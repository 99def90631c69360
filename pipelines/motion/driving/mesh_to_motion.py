"""The motion of a real face, from its mesh on each frame: for drivers, and for the library of idle motion."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces import landmarks as points
from talkface.pipelines.faces.geometry import canonical_mesh, fit_head_transform
from talkface.pipelines.motion.head import PIVOT_CM
from talkface.pipelines.motion.motion import (
    SHAPE_MODES,
    Expression,
    Eyes,
    Head,
    Lips,
    Motion,
    Series,
    lip_modes,
)

# The eye's opening against its usual one, and the blink that shows so. The mesh never sees an eye quite shut.
BLINK_BY_OPENING = ([0.38, 0.7, 1.25], [1, 0.33, -0.25])
# The share of a known move that the mesh reports, and the gaze that it sees in a turned head with still eyes.
BROW_SEEN, GAZE_SEEN, WIDTH_SEEN, SHAPE_SEEN = 0.68, 0.48, 0.85, 0.62
GAZE_CM_PER_YAW_RAD = 0.35
MIN_EYE_CM = 0.1
SHUT_GAP_CM = 0.03  # what the mesh reads between shut lips
MAX_GAP_CM = 2.6  # a portrait cannot be opened further
# The mesh cannot see teeth. They part from this gap on, or later if the lips are spread to bare them.
TEETH_PART_CM, BARED_PER_WIDTH = 0.5, 0.5
LIP_POINTS = [*points.INNER_TOP, *points.INNER_BOTTOM, *points.OUTER_TOP, *points.OUTER_BOTTOM]
LIP_POINTS += points.JAW[4:-4]


@dataclass(frozen=True, eq=False)
class MeshMeasurements(Series):
    """As seen, before the person's own shape and usual pose are taken away. Lengths are in centimetres."""

    rotation: Floats  # [n, 3], as a vector
    neck: Floats  # [n, 2], in pixels
    pixels_per_cm: Floats
    eye: Floats
    gaze: Floats  # [n, 2]
    lips: Floats  # [n, 5]: how much of each of the lips' modes
    expression: Expression


def measure_mesh(mesh: Floats) -> MeshMeasurements:
    """Of one frame."""
    scale, rotation, origin = fit_head_transform(mesh)
    shape = (mesh - origin) @ rotation / np.float32(scale)
    corners = shape[np.array(points.UPPER_LIDS)[:, [0, -1]]].mean((0, 1))
    lips = _lip_controls(shape)
    y = shape[:468, 1] - lips @ lip_modes()[..., 1]  # what the lips leave unexplained
    expression = Expression(
        brows_cm=corners[1] - shape[np.array(points.BROW_ENDS), 1].mean(1),
        cheeks_cm=-shape[np.array(points.CHEEKS), 1].mean(),
        jaw_drop_cm=y[points.CHIN] - y[points.NOSE_BASE],
    )
    readings = MeshMeasurements(
        rotation=cv2.Rodrigues(rotation)[0][:, 0],
        neck=(scale * rotation @ PIVOT_CM + origin)[:2],
        pixels_per_cm=np.array(scale),
        eye=points.eye_opening(shape),
        gaze=(shape[list(points.IRISES)].mean(0) - corners)[:2],
        lips=lips,
        expression=expression,
    )
    return readings.map(lambda value: np.array([value], np.float32))


def measurements_to_motion(readings: MeshMeasurements) -> Motion:
    """Of one shot, as changes from the person's usual pose and face."""
    usual_scale = np.median(readings.pixels_per_cm)
    change = readings.map(lambda values: values - np.median(values, 0))
    pitch, yaw, roll = change.rotation.T
    gaze_x, gaze_y = change.gaze.T
    x_cm, y_cm = change.neck.T / usual_scale
    return Motion(
        lips_from_measurements(
            readings.lips[:, 0], readings.lips[:, 1] / WIDTH_SEEN, readings.lips[:, 2:] / SHAPE_SEEN
        ),
        Head(pitch, yaw, roll, x_cm, y_cm, change.pixels_per_cm / usual_scale),
        Eyes(blinks_from_eye_opening(readings.eye), (gaze_x - GAZE_CM_PER_YAW_RAD * yaw) / GAZE_SEEN, gaze_y),
        replace(change.expression, brows_cm=change.expression.brows_cm / BROW_SEEN),
        np.zeros(len(readings), np.float32),
    )


def blinks_from_eye_opening(eye_cm: Floats) -> Floats:
    opening = eye_cm / max(np.percentile(eye_cm, 60), MIN_EYE_CM)
    return np.interp(opening, *BLINK_BY_OPENING).astype(np.float32)


def lips_from_measurements(gap_cm: Floats, width_cm: Floats, shape_cm: Floats | None = None) -> Lips:
    """Width and shape become changes from where they are when the lips are together."""
    gap_cm = np.clip(gap_cm - SHUT_GAP_CM, 0, MAX_GAP_CM)
    shape_cm = np.zeros((len(gap_cm), SHAPE_MODES), np.float32) if shape_cm is None else shape_cm
    width_cm, shape_cm = (each - np.average(each, 0, 1 / (gap_cm + 0.1)) for each in (width_cm, shape_cm))
    teeth_gap_cm = np.maximum(gap_cm - TEETH_PART_CM - BARED_PER_WIDTH * width_cm, 0)
    return Lips(gap_cm, width_cm, shape_cm, np.minimum(teeth_gap_cm, gap_cm))


def _lip_controls(shape: Floats) -> Floats:
    gap, width = points.lip_gap(shape), points.mouth_width(shape)
    by_gap, by_width, *_ = lip_modes()
    rest = (shape[:468] - canonical_mesh() - gap * by_gap - width * by_width)[LIP_POINTS, :2]
    return np.array([gap, width, *(_shape_fit() @ rest.ravel())], np.float32)


@cache
def _shape_fit() -> Floats:
    """From the lips' points to the further modes' amounts."""
    modes = lip_modes()[2:, LIP_POINTS, :2]
    return np.linalg.pinv(modes.reshape(len(modes), -1).T)
