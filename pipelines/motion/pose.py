"""A head's pose, frame by frame, as a change from the portrait's."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats

# Columns of a pose. Angles are in radians about the head's own axes, and lengths in centimetres.
PITCH, YAW, ROLL, X, Y, ZOOM, BREATH, BROW, BLINK, GAZE_X, GAZE_Y = range(11)
COLUMNS = 11

PIVOT = np.array([0, 6, 3], np.float32)  # the top of the neck, beside the canonical face
# How far one picture can be bent before it shows, for PITCH to ZOOM.
LIMITS = np.array([0.2, 0.26, 0.3, 3, 2, 0.1], np.float32)


def move(points: Floats, poses: Floats) -> Floats:
    """Points [n, 3] of the unposed head -> [frames, n, 3]."""
    turns = np.stack([cv2.Rodrigues(angles)[0] for angles in poses[:, PITCH : ROLL + 1]])
    moved = (points - PIVOT) @ turns.mT * (1 + poses[:, ZOOM, None, None]) + PIVOT
    moved[..., :2] += poses[:, None, [X, Y]]
    return moved


def fit_poses(keypoints: Floats, shape: Floats, projection: Floats) -> Floats:
    """The poses [frames, COLUMNS] that move three points as `keypoints` [frames, 3, 2] do.

    `keypoints` are shifts from the portrait's, `shape` [3, 3] is those points of the unposed head, and
    `projection` [3, 2] takes a shift of that to the picture.
    """
    nudges = np.eye(COLUMNS, dtype=np.float32)[: len(LIMITS)] * 0.01
    slopes = ((move(shape, nudges) - shape) @ projection).reshape(len(nudges), -1) * 100
    # Three points barely tell a nod from a rise, so prefer small multiples of each limit.
    scaled = slopes * LIMITS[:, None]
    damping = np.square(np.linalg.norm(projection)) * 0.004 * np.eye(len(LIMITS))
    amounts = keypoints.reshape(-1, 6) @ scaled.T @ np.linalg.inv(scaled @ scaled.T + damping)
    poses = np.zeros((len(keypoints), COLUMNS), np.float32)
    poses[:, : len(LIMITS)] = np.tanh(amounts) * LIMITS
    return poses
