"""Whether a hand is before the mouth, by MediaPipe's palm detector and its 21 joints of a hand.

Fingers have skin's colour and the lips' lines, so a look at the mouth alone misses most hands.
"""

from functools import cache

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import affine, crop, transform
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP
from talkface.pipelines.faces.models.classifiers import MOUTH, crop_matrix
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

SEARCH_PX, SEARCH_CM = 192, 40.0  # the palm detector's view, round the mouth
PX_PER_CM = SEARCH_PX / SEARCH_CM
HAND_PX, HAND_PALMS = 224, 2.6  # the joint network's view, and its side in palms
PALM_LOGIT, PRESENT = -1.0, 0.7  # the detector proposes freely, and the joint network confirms
CANDIDATES = 2
REACH_PALMS = 2.2  # a hand whose centre is further from the mouth cannot cover it
WRIST_CM = 2.0  # a wrist lies further outside the face; a dim face itself can pass for a fist
FINGER_CM = 2.0  # its width
# The wrist is joint 0; then come four joints for each finger, from the thumb's base.
FINGERS = [[0, *range(base, base + 4)] for base in range(1, 21, 4)]
PALM = [0, 1, 5, 9, 13, 17]


def _anchors() -> Floats:
    """The centre of the cell that each of the detector's outputs is measured from, as a complex number."""
    levels = []
    for stride, per_cell in [(8, 2), (16, 6)]:
        axis = np.arange(stride / 2, SEARCH_PX, stride)
        levels.append((axis + 1j * axis[:, None]).repeat(per_cell))
    return np.concatenate(levels)


_ANCHORS = _anchors()


def hand_occlusion_fraction(
    image: Image, face: Face, margin_cm: float = 0, present: float = PRESENT
) -> float:
    """Of the line between the lips, with each finger wider by `margin_cm` on both sides."""
    assert face.mesh is not None
    to_search = crop_matrix(face.keypoints, MOUTH, SEARCH_CM, SEARCH_PX)
    mesh = transform(face.mesh[:, :2], to_search)
    covered = np.zeros((SEARCH_PX, SEARCH_PX), np.uint8)
    finger_px = round((FINGER_CM + 2 * margin_cm) * PX_PER_CM)
    for joints in _find_hands(image, to_search, present):
        points = transform(joints, to_search).round().astype(np.int32)
        if -cv2.pointPolygonTest(cv2.convexHull(mesh), points[0].tolist(), True) < WRIST_CM * PX_PER_CM:
            continue
        cv2.fillConvexPoly(covered, cv2.convexHull(points[PALM]), 1)
        cv2.polylines(covered, list(points[FINGERS,]), False, 1, finger_px)
    x, y = mesh[INNER_TOP + INNER_BOTTOM].round().astype(int).clip(0, SEARCH_PX - 1).T
    return float(covered[y, x].mean())


def _find_hands(image: Image, to_search: Floats, present: float) -> list[Floats]:
    """The joints [21, 2] of each that is near the mouth, in the picture's pixels."""
    offsets, logits = _run("palm_detection_lite", image, to_search, SEARCH_PX)
    points = offsets[:, 0::2] + 1j * offsets[:, 1::2]  # the centre, the size, and seven joints
    centres, logits, hands = _ANCHORS + points[:, 0], logits.ravel(), []
    for _ in range(CANDIDATES):
        best = logits.argmax()
        if logits[best] < PALM_LOGIT:
            break
        size, up = offsets[best, 2:4].max(), points[best, 4] - points[best, 2]  # wrist to middle knuckle
        up /= abs(up)
        centre = centres[best] + up * size / 2
        logits = np.where(abs(centres - centres[best]) < size / 2, -np.inf, logits)
        if abs(centre - SEARCH_PX * (0.5 + 0.5j)) > REACH_PALMS * size:
            continue
        factor = -1j / up * HAND_PX / (HAND_PALMS * size)
        to_hand = affine(factor, HAND_PX * (0.5 + 0.5j) - factor * centre) @ np.vstack([to_search, [0, 0, 1]])
        joints, presence, *_ = _run("hand_landmark_lite", image, to_hand, HAND_PX)
        if presence.item() > present:
            hands.append(transform(joints.reshape(21, 3)[:, :2], cv2.invertAffineTransform(to_hand)))
    return hands


@cache
def _session(name: str) -> InferenceSession:
    return Runtime().open(BUNDLED_MODELS / f"faces/{name}.onnx", {"N": 1})


def _run(name: str, image: Image, matrix: Floats, side: int) -> list[Floats]:
    square = crop(image, matrix, side, cv2.BORDER_CONSTANT)
    planes = np.multiply(square.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
    return [output[0] for output in _session(name).run(None, {"input": planes})]
