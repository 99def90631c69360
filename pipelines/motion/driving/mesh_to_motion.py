"""Measures the motion of a real face from its meshes, for driving videos and the library of idle motion."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh, fit_head_transform
from talkface.pipelines.motion.driving.smile import find_smile
from talkface.pipelines.motion.head import PIVOT_CM
from talkface.pipelines.motion.motion import (
    EXPRESSION_SHAPES,
    HAPPY,
    SHAPE_MODES,
    Expression,
    Eyes,
    Head,
    Lips,
    Motion,
    Series,
    expression_shapes,
    lip_modes,
)


@dataclass(frozen=True)
class MeshCalibration:
    """How the face mesh's measurements differ from the real motion.

    A gain is the share of a known movement that the mesh reports.
    """

    brow_gain: float = 0.68
    gaze_gain: float = 0.48
    lip_width_gain: float = 0.85
    lip_shape_gain: float = 0.62
    gaze_cm_per_yaw_rad: float = 0.35  # The mesh reports this gaze in a turned head whose eyes are still.
    shut_gap_cm: float = 0.03  # It reports this gap between lips that are shut.
    # It never sees an eye quite shut. These are openings, as shares of the usual one, and their blinks.
    eye_openings: tuple[float, ...] = (0.38, 0.7, 1.25)
    blinks: tuple[float, ...] = (1, 0.33, -0.25)


CALIBRATION = MeshCalibration()
USUAL_EYE_PERCENTILE = 60  # Blinks pull the median opening down, so the usual one is a little above it.
MIN_EYE_CM = 0.1
MAX_GAP_CM = 2.6  # A portrait's mouth cannot be opened further.
NEARLY_SHUT_CM = 0.1  # In the lips' resting shape, a frame with this gap counts half as much as a shut one.
# The mesh cannot see teeth. They part from this gap on, or later if the lips are spread to bare them.
TEETH_PART_CM = 0.5
TEETH_BARED_PER_WIDTH = 0.5
LIP_POINTS = [*landmarks.INNER_TOP, *landmarks.INNER_BOTTOM, *landmarks.OUTER_TOP, *landmarks.OUTER_BOTTOM]
LIP_POINTS += landmarks.JAW[4:-4]  # The chin moves with the lips.


@dataclass(frozen=True, eq=False)
class MeshMeasurements(Series):
    """Raw measurements, which include the person's shape and usual pose. Lengths are in centimetres."""

    rotation: Floats  # [n, 3], as a rotation vector.
    neck: Floats  # [n, 2], in pixels.
    pixels_per_cm: Floats
    eye_opening: Floats
    gaze: Floats  # [n, 2]
    lips: Floats  # [n, 5]: the amount of each of the lips' modes.
    smile_size: Floats
    expression: Expression


def measure_mesh(mesh: Floats) -> MeshMeasurements:
    """Measures the mesh of one frame, and returns a series with one entry."""
    scale, rotation, origin = fit_head_transform(mesh)
    shape = (mesh - origin) @ rotation / np.float32(scale)
    eye_corners = shape[np.array(landmarks.UPPER_LIDS)[:, [0, -1]]].mean((0, 1))
    lips = _fit_lip_modes(shape)
    y = shape[: landmarks.NUM_SURFACE_POINTS, 1] - lips @ lip_modes()[..., 1]  # The lips' share is taken out.
    expression = Expression(
        brows_cm=eye_corners[1] - shape[np.array(landmarks.BROW_ENDS), 1].mean(1),
        cheeks_cm=-shape[np.array(landmarks.CHEEKS), 1].mean(),
        jaw_drop_cm=y[landmarks.CHIN] - y[landmarks.NOSE_BASE],
        weights=np.zeros(len(EXPRESSION_SHAPES), np.float32),
    )
    measurements = MeshMeasurements(
        rotation=cv2.Rodrigues(rotation)[0][:, 0],
        neck=(scale * rotation @ PIVOT_CM + origin)[:2],
        pixels_per_cm=np.array(scale),
        eye_opening=np.array(landmarks.eye_opening(shape)),
        gaze=(shape[list(landmarks.IRISES)].mean(0) - eye_corners)[:2],
        lips=lips,
        smile_size=landmarks.smile_size(shape),
        expression=expression,
    )
    return measurements.map(lambda value: np.array([value], np.float32))


def measurements_to_motion(measurements: MeshMeasurements) -> Motion:
    """Returns the motion of one shot, as changes from the person's usual pose and face."""
    usual_scale = np.median(measurements.pixels_per_cm)
    change = measurements.map(lambda values: values - np.median(values, 0))
    pitch, yaw, roll = change.rotation.T
    x_cm, y_cm = change.neck.T / usual_scale
    gaze_x, gaze_y = change.gaze.T
    gaze_x = (gaze_x - CALIBRATION.gaze_cm_per_yaw_rad * yaw) / CALIBRATION.gaze_gain
    gap, width, shape = measurements.lips[:, 0], measurements.lips[:, 1], measurements.lips[:, 2:]
    return Motion(
        lips_from_measurements(gap, width / CALIBRATION.lip_width_gain, shape / CALIBRATION.lip_shape_gain),
        Head(pitch, yaw, roll, x_cm, y_cm, change.pixels_per_cm / usual_scale),
        Eyes(blinks_from_eye_opening(measurements.eye_opening), gaze_x, gaze_y),
        replace(change.expression, brows_cm=change.expression.brows_cm / CALIBRATION.brow_gain),
        np.zeros(len(measurements), np.float32),
    )


def driver_to_motion(measurements: MeshMeasurements, fps: float) -> Motion:
    """Returns the motion of one shot of a driver, whose smile becomes the happy expression.

    The smile is taken out of the lips, so that it shows once with the driver's speech and with any other.
    """
    smile = find_smile(measurements.smile_size, fps)
    lips = measurements.lips - np.outer(smile, _lip_modes_of_smile())
    motion = measurements_to_motion(replace(measurements, lips=lips))
    motion.expression.weights[:, HAPPY] = smile
    return motion


def blinks_from_eye_opening(eye_cm: Floats) -> Floats:
    opening = eye_cm / np.maximum(np.percentile(eye_cm, USUAL_EYE_PERCENTILE), MIN_EYE_CM)
    return np.interp(opening, CALIBRATION.eye_openings, CALIBRATION.blinks).astype(np.float32)


def lips_from_measurements(gap_cm: Floats, width_cm: Floats, shape_cm: Floats | None = None) -> Lips:
    """Returns lips whose width and shape are changes from what they are when the lips are together."""
    gap_cm = np.clip(gap_cm - CALIBRATION.shut_gap_cm, 0, MAX_GAP_CM)
    shape_cm = np.zeros((len(gap_cm), SHAPE_MODES), np.float32) if shape_cm is None else shape_cm
    weights = 1 / (gap_cm + NEARLY_SHUT_CM)
    width_cm = np.subtract(width_cm, np.average(width_cm, 0, weights))
    shape_cm = np.subtract(shape_cm, np.average(shape_cm, 0, weights))
    teeth_gap_cm = np.maximum(gap_cm - TEETH_PART_CM - TEETH_BARED_PER_WIDTH * width_cm, 0)
    return Lips(gap_cm, width_cm, shape_cm, np.minimum(teeth_gap_cm, gap_cm))


def _fit_lip_modes(shape: AnyFloats) -> Floats:
    """Returns the amount of each of the lips' modes in an unposed mesh."""
    gap, width = landmarks.lip_gap(shape), landmarks.mouth_width(shape)
    by_gap, by_width, *_ = lip_modes()
    residual = shape[: landmarks.NUM_SURFACE_POINTS] - canonical_mesh() - gap * by_gap - width * by_width
    return np.array([gap, width, *(_shape_fit() @ residual[LIP_POINTS, :2].ravel())], np.float32)


def _lip_modes_of_smile() -> Floats:
    """Returns the amount of each of the lips' modes in the happy shape, leaving out the gap."""
    amounts = _fit_lip_modes(canonical_mesh() + expression_shapes()[HAPPY]) - _fit_lip_modes(canonical_mesh())
    amounts[0] = 0
    return amounts


@cache
def _shape_fit() -> Floats:
    """Returns the least-squares matrix from the shifts of the lips' points to the shape modes' amounts."""
    modes = lip_modes()[2:, LIP_POINTS, :2]
    return np.linalg.pinv(modes.reshape(len(modes), -1).T)
