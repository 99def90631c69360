"""Finds hands in front of the mouth, with MediaPipe's palm detector and its network for 21 joints.

Fingers have skin's colour and the lips' lines, so a look at the mouth alone misses most hands.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Doubles, Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import affine, crop, transform
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP
from talkface.pipelines.faces.models.classifiers import MOUTH, crop_matrix
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

# These give the side of the palm detector's crop, which is centred on the mouth.
SEARCH_PX = 192
SEARCH_CM = 40.0
PX_PER_CM = SEARCH_PX / SEARCH_CM
# These give the side of the joint network's crop, in pixels and in palm sizes.
HAND_PX = 224
HAND_PALMS = 2.6
MIN_PALM_LOGIT = -1.0  # This is low, since the joint network confirms what the detector proposes.
MIN_PRESENCE = 0.7  # This is the joint network's probability of a hand.
MAX_HANDS = 2
REACH_PALMS = 2.2  # A hand whose centre is further from the mouth cannot cover it.
MIN_WRIST_CM = 2.0  # A real wrist lies this far outside the face. A dim face can itself pass for a fist.
FINGER_WIDTH_CM = 2.0
# The wrist is joint 0; then come four joints for each finger, from the thumb's base.
FINGERS = [[0, *range(base, base + 4)] for base in range(1, 21, 4)]
PALM = [0, 1, 5, 9, 13, 17]


def _anchors() -> NDArray[np.complex128]:
    """Returns the centre of the cell from which each of the detector's outputs is measured, as x + iy."""
    levels = []
    for stride, per_cell in [(8, 2), (16, 6)]:
        axis = np.arange(stride / 2, SEARCH_PX, stride)
        levels.append((axis + 1j * axis[:, None]).repeat(per_cell))
    return np.concatenate(levels)


_ANCHORS = _anchors()


def hand_occlusion_fraction(
    image: Image, face: Face, margin_cm: float = 0, min_presence: float = MIN_PRESENCE
) -> float:
    """Returns the fraction of the lips' inner edges that hands hide. `margin_cm` widens each finger."""
    assert face.mesh is not None
    to_search = crop_matrix(face.keypoints, MOUTH, SEARCH_CM, SEARCH_PX)
    mesh = transform(face.mesh[:, :2], to_search)
    covered = np.zeros((SEARCH_PX, SEARCH_PX), np.uint8)
    finger_px = round((FINGER_WIDTH_CM + 2 * margin_cm) * PX_PER_CM)
    for joints in _find_hands(image, to_search, min_presence):
        points = transform(joints, to_search).round().astype(np.int32)
        wrist_px = -cv2.pointPolygonTest(cv2.convexHull(mesh), points[0].tolist(), measureDist=True)
        if wrist_px >= MIN_WRIST_CM * PX_PER_CM:
            cv2.fillConvexPoly(covered, cv2.convexHull(points[PALM]), 1)
            cv2.polylines(covered, list(points[FINGERS,]), False, 1, finger_px)
    x, y = mesh[INNER_TOP + INNER_BOTTOM].round().astype(int).clip(0, SEARCH_PX - 1).T
    return float(covered[y, x].mean())


def _find_hands(image: Image, to_search: Doubles, min_presence: float) -> list[Floats]:
    """Returns the joints [21, 2] of each hand that is near the mouth, in the picture's pixels."""
    offsets, logits = _predict("palm_detection_lite", image, to_search, SEARCH_PX)
    points = offsets[:, 0::2] + 1j * offsets[:, 1::2]  # Each row has a centre, a size and seven joints.
    centres, logits, hands = _ANCHORS + points[:, 0], logits.ravel(), []
    for _ in range(MAX_HANDS):
        best = logits.argmax()
        if logits[best] < MIN_PALM_LOGIT:
            break
        size = offsets[best, 2:4].max()
        up = points[best, 4] - points[best, 2]  # This leads from the wrist to the middle knuckle.
        up /= abs(up)
        centre = centres[best] + up * size / 2
        logits = np.where(abs(centres - centres[best]) < size / 2, -np.inf, logits)
        if abs(centre - SEARCH_PX * (0.5 + 0.5j)) > REACH_PALMS * size:
            continue
        factor = -1j / up * HAND_PX / (HAND_PALMS * size)
        to_hand = affine(factor, HAND_PX * (0.5 + 0.5j) - factor * centre) @ np.vstack([to_search, [0, 0, 1]])
        joints, presence, *_ = _predict("hand_landmark_lite", image, to_hand, HAND_PX)
        if presence.item() > min_presence:
            hands.append(transform(joints.reshape(21, 3)[:, :2], cv2.invertAffineTransform(to_hand)))
    return hands


@cache
def _session(name: str) -> InferenceSession:
    return Runtime().open(BUNDLED_MODELS / f"faces/{name}.onnx", {"N": 1})


def _predict(name: str, image: Image, matrix: Doubles, side: int) -> list[Floats]:
    square = crop(image, matrix, side, cv2.BORDER_CONSTANT)
    planes = np.multiply(square.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
    return [output[0] for output in _session(name).run(None, {"input": planes})]
