"""What the mesh cannot tell: it fits a person's lips and lids to a mask, a muzzle or a cartoon as well."""

from functools import cache

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.geometry import affine, crop
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

PART_PX, PART_CM = 96, 12.0  # the side of the square in which a network sees the mouth or the eyes
HEAD_PX, HEAD_CM = 192, 32.0  # and the head
EYES, MOUTH, HEAD = [0, 1], [3, 4], [0, 1, 3, 4]  # of the five keypoints
EYES_TO_MOUTH_CM = 6.9  # in the canonical face
COVERED_MOUTH, ODD_EYES = range(2)  # the outputs of the network for parts


def mouth_occlusion_probability(image: Image, keypoints: Floats) -> float:
    """The probability that something hides most of the mouth."""
    square = crop(image, crop_matrix(keypoints, MOUTH, PART_CM, PART_PX), PART_PX)
    return _classify("parts", square)[COVERED_MOUTH]


def unusual_eyes_probability(image: Image, keypoints: Floats) -> float:
    """The probability that the eyes are far larger than a person's, or behind dark glasses."""
    square = crop(image, crop_matrix(keypoints, EYES, PART_CM, PART_PX), PART_PX)
    return _classify("parts", square)[ODD_EYES]


def animal_probability(image: Image, keypoints: Floats | None = None) -> float:
    """The probability that the head at `keypoints`, or else the whole picture, shows an animal."""
    if keypoints is None:
        return _classify("animal", resize_to(image, (HEAD_PX, HEAD_PX)))[0]
    # Mirrored past the picture's edge, since streaks round a close-up mislead the network.
    square = crop(image, crop_matrix(keypoints, HEAD, HEAD_CM, HEAD_PX), HEAD_PX, cv2.BORDER_REFLECT)
    return _classify("animal", square)[0]


def crop_matrix(keypoints: Floats, around: list[int], side_cm: float, side_px: int) -> Floats:
    """The matrix [2, 3] from the picture to an upright square, centred on the keypoints `around`."""
    points = keypoints @ np.array([1, 1j])
    down = points[MOUTH].mean() - points[EYES].mean()
    factor = 1j * EYES_TO_MOUTH_CM * side_px / side_cm / down
    return affine(factor, (side_px - 1) * (0.5 + 0.5j) - factor * points[around].mean())


@cache
def _session(name: str) -> InferenceSession:
    return Runtime().open(BUNDLED_MODELS / f"portraits/{name}.onnx")


def _classify(name: str, square: Image) -> list[float]:
    planes = np.ascontiguousarray(square.transpose(2, 0, 1)[None], np.float32)
    return _session(name).run(None, {"input": planes})[0].ravel().tolist()
