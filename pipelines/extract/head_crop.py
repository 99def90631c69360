"""Head-centred crops and their masks, from 68 landmarks."""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.geometry import canonical_mesh, fit_similarity
from talkface.pipelines.faces.models.mesh import POINTS_68

HEAD_CENTRE = (0, -2, 1)  # centimetres, in the canonical face's frame: between the ears, level with the eyes
INNER = slice(17, 68)  # the jaw's points slide along the outline as the head turns

BROWS, NOSE, EYES, CHIN = [*range(17, 27)], [*range(27, 36)], [*range(36, 48)], 8
PARTS = (
    [*range(9), 17],  # each side of the jaw, up to the end of its brow
    [*range(8, 17), 26],
    [*BROWS, CHIN],  # eyes, cheeks and mouth
    [*NOSE, 21, 22],  # which leaves the outline in a profile
    [*range(48, 60), *NOSE],
)


class CropGeometry(NamedTuple):
    side_cm: float  # that a crop spans, which holds the hair and the neck
    brow_raise: float  # of the brows' height above the eyes


FACESWAP = CropGeometry(side_cm=32.2, brow_raise=0.5)  # as its head crop and its extended mask


def head_matrix(landmarks68: Floats, pose: Floats, size: int, framing: CropGeometry = FACESWAP) -> Floats:
    """The matrix [2, 3] from the picture to an upright square around the head.

    The mean face is turned to the same pitch and yaw first, so that a profile keeps its scale.
    """
    pitch, yaw, _ = np.radians(pose)
    rotation = cv2.Rodrigues(np.array([0, yaw, 0]))[0] @ cv2.Rodrigues(np.array([pitch, 0, 0]))[0]
    centimetres = ((canonical_mesh()[POINTS_68] - HEAD_CENTRE) @ rotation.T)[:, :2]
    template = centimetres * size / framing.side_cm + (size - 1) / 2
    return fit_similarity(landmarks68[INNER], template[INNER])


def components_mask(landmarks68: Floats, size: int) -> Floats:
    """uint8 [size, size]: the union of the convex hulls of the face's parts."""
    mask = np.zeros((size, size), np.uint8)
    sixteenths = np.round(landmarks68 * 16).astype(np.int32)
    for part in PARTS:
        cv2.fillConvexPoly(mask, cv2.convexHull(sixteenths[part]), 255, shift=4)
    return mask


def extended_mask(landmarks68: Floats, size: int, framing: CropGeometry = FACESWAP) -> Floats:
    """The same with the brows raised."""
    raised = landmarks68.copy()
    raised[BROWS] += (landmarks68[BROWS].mean(0) - landmarks68[EYES].mean(0)) * framing.brow_raise
    return components_mask(raised, size) | components_mask(landmarks68, size)
