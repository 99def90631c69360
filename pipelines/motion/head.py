"""Applies a head pose to points, limits it, and finds the pose that explains how points have moved."""

from dataclasses import astuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats
from talkface.pipelines.motion.motion import Head

PIVOT_CM = np.array([0, 6, 3], np.float32)  # This is the top of the neck, in the canonical face's axes.
# One picture can be warped this far before it shows. The order is pitch, yaw, roll, x, y and zoom.
POSE_LIMITS = Head(*np.array([[0.3], [0.38], [0.45], [5], [3], [0.15]], np.float32))
KNEE = 0.7  # Up to this share of its limit, a pose is left as it is.
DIFFERENCE_STEP = 0.01  # Slopes are found by finite differences of this size, in each field's unit.
DAMPING_CM2 = 0.004  # In a fit, a pose at its limit costs as much as this squared error of the keypoints.


def apply_pose(points: AnyFloats, head: Head) -> Floats:
    """Moves points [n, 3] of the unposed head by each pose, and returns [frames, n, 3]."""
    vectors = np.column_stack([head.pitch_rad, head.yaw_rad, head.roll_rad])
    rotations = np.stack([cv2.Rodrigues(vector)[0] for vector in vectors])
    moved = (points - PIVOT_CM) @ rotations.mT * (1 + head.zoom[:, None, None]) + PIVOT_CM
    moved[..., :2] += np.column_stack([head.x_cm, head.y_cm])[:, None]
    return moved


def limit_pose(head: Head) -> Head:
    """Compresses a pose smoothly, so that it never passes `POSE_LIMITS`."""

    def soften(values: Floats, limit: Floats) -> AnyFloats:
        inside = values.clip(-KNEE * limit, KNEE * limit)
        return inside + (1 - KNEE) * limit * np.tanh((values - inside) / ((1 - KNEE) * limit))

    return head.map(soften, POSE_LIMITS)


def fit_head(shifts: Floats, points: AnyFloats, projection: AnyFloats) -> Head:
    """Returns the poses that move the unposed `points` [n, 3] by `shifts` [frames, n, 2] in the picture.

    `projection` [3, 2] takes a shift of the unposed head to the picture.
    """
    limits = np.concatenate(astuple(POSE_LIMITS))
    perturbed = apply_pose(points, Head(*np.eye(len(limits), dtype=np.float32) * DIFFERENCE_STEP))
    slopes = ((perturbed - points) @ projection).reshape(len(limits), -1) / DIFFERENCE_STEP
    # A few points barely tell a nod from a rise, so the fit prefers small multiples of each limit.
    scaled = slopes * limits[:, None]
    damping = np.square(np.linalg.norm(projection)) * DAMPING_CM2 * np.eye(len(limits))
    amounts = shifts.reshape(len(shifts), -1) @ scaled.T @ np.linalg.inv(scaled @ scaled.T + damping)
    return Head(*(amounts * limits).T.astype(np.float32))
