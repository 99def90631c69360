"""Computes head-centred crops and their masks from the 68 landmarks of the iBUG scheme."""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Image
from talkface.pipelines.faces.geometry import canonical_mesh, fit_similarity
from talkface.pipelines.faces.landmarks import POINTS_68

HEAD_CENTRE = (0, -2, 1)  # In the canonical face's centimetres, this lies between the ears at eye level.
INNER = slice(17, 68)  # This leaves out the jaw, whose points slide along the outline as the head turns.

BROWS = [*range(17, 27)]
NOSE = [*range(27, 36)]
EYES = [*range(36, 48)]
CHIN = 8
PARTS = (
    [*range(9), 17],  # This and the next are the sides of the jaw, each up to the end of its brow.
    [*range(8, 17), 26],
    [*BROWS, CHIN],  # This covers the eyes, cheeks and mouth.
    [*NOSE, 21, 22],  # The nose sticks out of the outline in a profile.
    [*range(48, 60), *NOSE],
)


class CropGeometry(NamedTuple):
    """The extent of a crop and of its extended mask. Alignments store it as "framing"."""

    side_cm: float  # A crop spans this much, to hold the hair and the neck.
    brow_raise: float  # The extended mask lifts the brows by this fraction of their height above the eyes.


FACESWAP = CropGeometry(side_cm=32.2, brow_raise=0.5)  # This matches its head crop and extended mask.


def head_matrix(
    landmarks68: Floats, pose: AnyFloats, size: int, geometry: CropGeometry = FACESWAP
) -> Doubles:
    """Returns the matrix [2, 3] from the picture to an upright square around the head.

    The mean face is turned to the same pitch and yaw first, so that a profile keeps its scale.
    """
    pitch, yaw, _ = np.radians(pose)
    rotation = cv2.Rodrigues(np.array([0, yaw, 0]))[0] @ cv2.Rodrigues(np.array([pitch, 0, 0]))[0]
    centimetres = ((canonical_mesh()[POINTS_68] - HEAD_CENTRE) @ rotation.T)[:, :2]
    template = centimetres * size / geometry.side_cm + (size - 1) / 2
    return fit_similarity(landmarks68[INNER], template[INNER])


def components_mask(landmarks68: Floats, size: int) -> Image:
    """Returns a mask [size, size] of 0 and 255: the union of the convex hulls of the face's parts."""
    mask = np.zeros((size, size), np.uint8)
    sixteenths = np.round(landmarks68 * 16).astype(np.int32)
    for part in PARTS:
        cv2.fillConvexPoly(mask, cv2.convexHull(sixteenths[part]), 255, shift=4)
    return mask


def extended_mask(landmarks68: Floats, size: int, geometry: CropGeometry = FACESWAP) -> Image:
    """Returns the components mask, extended up the forehead by raising the brows."""
    raised = landmarks68.copy()
    raised[BROWS] += (landmarks68[BROWS].mean(0) - landmarks68[EYES].mean(0)) * geometry.brow_raise
    return components_mask(raised, size) | components_mask(landmarks68, size)
