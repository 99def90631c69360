"""Detects covered mouths, unusual eyes and animals.

The mesh cannot tell these, since it fits human lips and eyelids to a mask, a muzzle or a cartoon as well.
"""

from functools import cache

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import AnyFloats, Doubles, Image
from talkface.pipelines.faces.geometry import affine, crop
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

# These give the side of the square crop in which a network sees the mouth or the eyes.
PART_PX = 96
PART_CM = 12.0
# These give the side of the square crop in which a network sees the head.
HEAD_PX = 192
HEAD_CM = 32.0
# These index a face's five keypoints.
EYES = [0, 1]
MOUTH = [3, 4]
EYES_TO_MOUTH_CM = 6.9  # This is measured in the canonical face.
OCCLUDED_MOUTH, UNUSUAL_EYES = range(2)  # These index the outputs of parts.onnx.


def mouth_occlusion_probability(image: Image, keypoints: AnyFloats) -> float:
    """Returns the probability that something hides most of the mouth."""
    square = crop(image, crop_matrix(keypoints, MOUTH, PART_CM, PART_PX), PART_PX)
    return _classify("parts", square)[OCCLUDED_MOUTH]


def unusual_eyes_probability(image: Image, keypoints: AnyFloats) -> float:
    """Returns the probability that the eyes are far larger than human ones, or behind dark glasses."""
    square = crop(image, crop_matrix(keypoints, EYES, PART_CM, PART_PX), PART_PX)
    return _classify("parts", square)[UNUSUAL_EYES]


def animal_probability(image: Image, keypoints: AnyFloats | None = None) -> float:
    """Returns the probability that the head at `keypoints`, or else the whole picture, shows an animal."""
    if keypoints is None:
        return _classify("animal", resize_to(image, (HEAD_PX, HEAD_PX)))[0]
    # The picture is mirrored past its edge, since streaks around a close-up mislead the network.
    square = crop(image, crop_matrix(keypoints, EYES + MOUTH, HEAD_CM, HEAD_PX), HEAD_PX, cv2.BORDER_REFLECT)
    return _classify("animal", square)[0]


def crop_matrix(keypoints: AnyFloats, around: list[int], side_cm: float, side_px: int) -> Doubles:
    """Returns the matrix [2, 3] from the picture to an upright square, centred on the keypoints `around`."""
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
