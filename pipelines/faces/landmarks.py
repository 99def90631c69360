"""Names the points of MediaPipe's face mesh, and measures a face's expression whatever its size and pose.

Left and right are always the image's. Contours run from left to right and include both corners, and
pairs are (left, right).
"""

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats
from talkface.pipelines.faces.geometry import fit_head_transform

NUM_POINTS = 478
NUM_SURFACE_POINTS = 468  # These come first. Five points for each iris follow them.

# Single points.
FOREHEAD = 10
BETWEEN_BROWS = 8
NASION = 168  # This is the top of the nose, between the eyes.
NOSE_BRIDGE = 197
NOSE_TIP = 1
NOSE_BASE = 2
UPPER_LIP_TOP = 0  # This is the middle of the upper lip's outer edge.
UPPER_LIP = 13  # This is the middle of the upper lip's inner edge.
LOWER_LIP = 14  # This is the middle of the lower lip's inner edge.
CHIN = 152

# The edges of the lips, and the jawline.
INNER_TOP = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308]
INNER_BOTTOM = [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308]
OUTER_TOP = [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291]
OUTER_BOTTOM = [61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291]
MOUTH_CORNERS = [61, 291]
MOUTH_CENTRE = [*MOUTH_CORNERS, UPPER_LIP, UPPER_LIP_TOP]  # Their mean does not move with the jaw.
JAW = [58, 172, 136, 150, 149, 176, 148, 152, 377, 400, 378, 379, 365, 397, 288]

# The eyes and the brows.
UPPER_LIDS = ([33, 246, 161, 160, 159, 158, 157, 173, 133], [362, 398, 384, 385, 386, 387, 388, 466, 263])
LOWER_LIDS = ([33, 7, 163, 144, 145, 153, 154, 155, 133], [362, 382, 381, 380, 374, 373, 390, 249, 263])
OUTER_EYE_CORNERS = [33, 263]
IRISES = (468, 473)  # These are their centres.
BROWS = ([63, 105, 66, 107], [336, 296, 334, 293])
BROW_ENDS = ([70, 63], [66, 107], [296, 336], [293, 300])  # The order is outer, inner, inner, outer.

# The nose and the cheeks.
NOSE_END = [1, 4]  # Their mean is the nose among a face's five keypoints.
LOWER_NOSE = [2, 4, 98, 327]
CHEEKS = ([50, 101, 117], [280, 330, 346])
CHEEKBONES = [50, 280, 93, 323]
MID_CHEEKS = [205, 425]  # These lie beside the nostrils.
LOWER_CHEEKS = [192, 416]  # These lie beside the corners of the mouth.
BARE_SKIN = [205, 425, 50, 280, 101, 330, 5, 195]  # These lie on the cheeks and the nose, above any beard.

# The groups of points that steer a warp of the lower face.
NOSE_AND_CHEEKBONES = [1, 2, 98, 327, 49, 279, 195, 101, 330, 123, 352, 93, 323]  # Speech leaves them still.
MOUTH_SIDES = [61, 291, 78, 308, 212, 432, 192, 416, 58, 288]  # These lead from the corners out to the jaw.
ABOVE_MOUTH = [*INNER_TOP[1:-1], *OUTER_TOP[1:-1], *MOUTH_SIDES, *NOSE_AND_CHEEKBONES, *MID_CHEEKS]
BELOW_MOUTH = [*INNER_BOTTOM[1:-1], *OUTER_BOTTOM[1:-1], *MOUTH_SIDES, *JAW[1:-1], 199, 211, 431, 93, 323]
RIGID_POINTS = [*NOSE_AND_CHEEKBONES, 33, 133, 263, 362, 6, NASION]  # These add the eyes' corners.

# These are the eyes' corners, the bridge of the nose, the temples and the forehead, which follow the skull.
UPPER_HEAD = [33, 133, 362, 263, NASION, 6, NOSE_BRIDGE, 127, 356, 162, 389, FOREHEAD, 151, 67, 297]

# This outlines the skin that moves with speech, clockwise from under the nose.
MOUTH_REGION = [2, 327, 423, 425, 411, 416, 364, 394, 369, 175, 140, 169, 135, 192, 187, 205, 203, 98]
FACE_EXTREMES = [NOSE_TIP, FOREHEAD, CHIN, 234, 454]  # The last two are the sides of the face.

# These stand for the 68 landmarks of the iBUG scheme, which dlib and faceswap use.
# fmt: off
POINTS_68 = np.array([
    127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356,  # jaw
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,  # brows
    168, 197, 5, 4, 98, 97, 2, 326, 327,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91, 78, 82, 13, 312, 308, 317, 14, 87,  # lips
])
# fmt: on

EYE, BROW, GAP, WIDTH = range(4)  # These index the result of `measure`.

_LIP_MIDDLE = slice(4, 7)  # These are the middle three points of a lip's contour.
_LID_MIDDLE = slice(3, 6)  # These are the middle three points of an eyelid's contour.
_AVERAGE_MOUTH_WIDTH_CM = 5.2
_UPPER_LIP_RISE_PER_GAP = 0.3  # The lip rises this much as the mouth opens, which is no part of a smile.


def frontalize(mesh: AnyFloats) -> AnyFloats:
    """Returns the mesh [points, 3] turned to face forward, in the canonical face's centimetres."""
    scale, rotation, translation = fit_head_transform(mesh)
    return (mesh - translation) @ rotation / np.float32(scale)


def lip_gap(shape: AnyFloats) -> AnyFloats:
    """Returns the distance between the lips of frontalized meshes [..., points, 3]."""
    return (shape[..., INNER_BOTTOM[_LIP_MIDDLE], 1] - shape[..., INNER_TOP[_LIP_MIDDLE], 1]).mean(-1)


def lip_height(shape: AnyFloats) -> AnyFloats:
    """Returns the height of both lips and the gap between them, for frontalized meshes [..., points, 3]."""
    return (shape[..., OUTER_BOTTOM[_LIP_MIDDLE], 1] - shape[..., OUTER_TOP[_LIP_MIDDLE], 1]).mean(-1)


def mouth_width(shape: AnyFloats) -> AnyFloats:
    """Returns the distance between the mouth's corners, for frontalized meshes [..., points, 3]."""
    left, right = MOUTH_CORNERS
    return shape[..., right, 0] - shape[..., left, 0]


def smile_size(shape: AnyFloats) -> AnyFloats:
    """Returns the lift of the mouth's corners plus half of its extra width, for a frontalized mesh.

    It is near zero on most faces at rest, and about a centimetre in a broad smile.
    """
    middle = shape[UPPER_LIP, 1] + _UPPER_LIP_RISE_PER_GAP * lip_gap(shape)
    return middle - shape[MOUTH_CORNERS, 1].mean() + (mouth_width(shape) - _AVERAGE_MOUTH_WIDTH_CM) / 2


def eye_opening(shape: AnyFloats) -> np.floating:
    """Returns the mean distance between the upper and the lower eyelids of one frontalized mesh."""
    lower, upper = np.array(LOWER_LIDS)[:, _LID_MIDDLE], np.array(UPPER_LIDS)[:, _LID_MIDDLE]
    return (shape[lower, 1] - shape[upper, 1]).mean()


def measure(mesh: AnyFloats) -> Floats:
    """Returns [4]: the eye opening, brow height, lip gap and mouth width of a mesh, in centimetres."""
    shape = frontalize(mesh)
    eye_corners = np.array(UPPER_LIDS)[:, [0, -1]]
    brow_height = shape[eye_corners, 1].mean() - shape[np.array(BROWS), 1].mean()
    return np.array([eye_opening(shape), brow_height, lip_gap(shape), mouth_width(shape)], np.float32)
