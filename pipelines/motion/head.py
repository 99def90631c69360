"""How a head's pose moves its points, and which pose moves them as seen."""

from dataclasses import astuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.motion import Head

PIVOT_CM = np.array([0, 6, 3], np.float32)  # the top of the neck, beside the canonical face
# How far one picture can be bent before it shows.
LIMITS = Head(*np.array([[0.3], [0.38], [0.45], [5], [3], [0.15]], np.float32))
KNEE = 0.7  # the share of each limit that is reached unsoftened
NUDGE = 0.01  # of each of a pose's units, to find its slope
DAMPING = 0.004  # cm² of keypoint error that a pose at its limit is worth


def apply_pose(points: Floats, head: Head) -> Floats:
    """Points [n, 3] of the unposed head -> [frames, n, 3]."""
    vectors = np.column_stack([head.pitch_rad, head.yaw_rad, head.roll_rad])
    rotations = np.stack([cv2.Rodrigues(vector)[0] for vector in vectors])
    moved = (points - PIVOT_CM) @ rotations.mT * (1 + head.zoom[:, None, None]) + PIVOT_CM
    moved[..., :2] += np.column_stack([head.x_cm, head.y_cm])[:, None]
    return moved


def limit_pose(head: Head) -> Head:
    def soften(values: Floats, limit: Floats) -> Floats:
        inside = values.clip(-KNEE * limit, KNEE * limit)
        return inside + (1 - KNEE) * limit * np.tanh((values - inside) / ((1 - KNEE) * limit))

    return head.map(soften, LIMITS)


def fit_head(shifts: Floats, points: Floats, projection: Floats) -> Head:
    """The poses that move `points` [n, 3] of the unposed head by `shifts` [frames, n, 2] in the picture.

    `projection` [3, 2] takes a shift of the unposed head to the picture.
    """
    limits = np.concatenate(astuple(LIMITS))
    nudged = apply_pose(points, Head(*np.eye(len(limits), dtype=np.float32) * NUDGE))
    slopes = ((nudged - points) @ projection).reshape(len(limits), -1) / NUDGE
    # A few points barely tell a nod from a rise, so prefer small multiples of each limit.
    scaled = slopes * limits[:, None]
    damping = np.square(np.linalg.norm(projection)) * DAMPING * np.eye(len(limits))
    amounts = shifts.reshape(len(shifts), -1) @ scaled.T @ np.linalg.inv(scaled @ scaled.T + damping)
    return Head(*(amounts * limits).T.astype(np.float32))
