"""The mesh's named points, and what a face is doing, whatever its size and pose."""

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.geometry import fit_head_transform

# Contours run from the image's left to its right, corners included. Pairs are (left, right).
INNER_TOP = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308]
INNER_BOTTOM = [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308]
OUTER_TOP = [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291]
OUTER_BOTTOM = [61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291]
JAW = [58, 172, 136, 150, 149, 176, 148, 152, 377, 400, 378, 379, 365, 397, 288]
UPPER_LIDS = ([33, 246, 161, 160, 159, 158, 157, 173, 133], [362, 398, 384, 385, 386, 387, 388, 466, 263])
LOWER_LIDS = ([33, 7, 163, 144, 145, 153, 154, 155, 133], [362, 382, 381, 380, 374, 373, 390, 249, 263])
IRISES = (468, 473)
BROWS = ([63, 105, 66, 107], [336, 296, 334, 293])
BROW_ENDS = ([70, 63], [66, 107], [296, 336], [293, 300])  # outer, inner, inner, outer
CHEEKS = ([50, 101, 117], [280, 330, 346])
NOSE_BASE, UPPER_LIP, CHIN = 2, 13, 152  # UPPER_LIP is the middle of its inner edge

EYE, BROW, GAP, WIDTH = range(4)  # the columns of `measure`


def frontalize(mesh: Floats) -> Floats:
    """The mesh [n, 3] facing forward, in the canonical face's centimetres."""
    scale, rotation, translation = fit_head_transform(mesh)
    return (mesh - translation) @ rotation / np.float32(scale)


def lip_gap(shape: Floats) -> Floats:
    """Of unposed meshes [..., n, 3]."""
    return (shape[..., INNER_BOTTOM[4:7], 1] - shape[..., INNER_TOP[4:7], 1]).mean(-1)


def lip_height(shape: Floats) -> Floats:
    """From the upper lip's outer edge to the lower's, so with the gap."""
    return (shape[..., OUTER_BOTTOM[4:7], 1] - shape[..., OUTER_TOP[4:7], 1]).mean(-1)


def mouth_width(shape: Floats) -> Floats:
    return shape[..., OUTER_TOP[-1], 0] - shape[..., OUTER_TOP[0], 0]


def eye_opening(shape: Floats) -> Floats:
    """Of one unposed mesh."""
    return (shape[np.array(LOWER_LIDS)[:, 3:6], 1] - shape[np.array(UPPER_LIDS)[:, 3:6], 1]).mean()


def measure(mesh: Floats) -> Floats:
    """[4]: eye opening, brow height, lip gap and mouth width, in centimetres."""
    shape = frontalize(mesh)
    y = shape[:, 1]
    brow = y[np.array(UPPER_LIDS)[:, [0, -1]]].mean() - y[np.array(BROWS)].mean()
    return np.array([eye_opening(shape), brow, lip_gap(shape), mouth_width(shape)], np.float32)
