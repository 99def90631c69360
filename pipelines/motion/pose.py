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


def move(points: Floats, pose: Floats) -> Floats:
    """Points [..., 3] of the unposed head, in this pose."""
    turn = cv2.Rodrigues(pose[PITCH : ROLL + 1])[0] * (1 + pose[ZOOM])
    return (points - PIVOT) @ turn.T + PIVOT + np.array([pose[X], pose[Y], 0], np.float32)


def fit_poses(keypoints: Floats, shape: Floats, projection: Floats) -> Floats:
    """The poses [frames, COLUMNS] that move three points as `keypoints` [frames, 3, 2] do.

    `keypoints` are shifts from the portrait's, `shape` [3, 3] is those points of the unposed head, and
    `projection` [3, 2] takes a shift of that to the picture.
    """
    nudges = np.eye(COLUMNS, dtype=np.float32)[: len(LIMITS)] * 0.01
    slopes = np.stack([((move(shape, nudge) - shape) @ projection).ravel() * 100 for nudge in nudges])
    # Three points barely tell a nod from a rise, so prefer small multiples of each limit.
    scaled = slopes * LIMITS[:, None]
    damping = np.square(np.linalg.norm(projection)) * 0.004 * np.eye(len(LIMITS))
    amounts = keypoints.reshape(-1, 6) @ scaled.T @ np.linalg.inv(scaled @ scaled.T + damping)
    poses = np.zeros((len(keypoints), COLUMNS), np.float32)
    poses[:, : len(LIMITS)] = np.tanh(amounts) * LIMITS
    return poses
