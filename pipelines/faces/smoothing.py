"""Taking the jitter out of tracked keypoints."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats

SPREAD = 0.06  # seconds
JITTER = 0.02  # of the distance between the eyes; a larger difference is real motion


def steady(keypoints: Floats, fps: float) -> Floats:
    """Keypoints [frames, n, 2], the eyes first, smoothed without lag. Quick turns and cuts stay sharp."""
    rows = keypoints.reshape(len(keypoints), -1)
    kernel = cv2.getGaussianKernel(2 * round(3 * SPREAD * fps) + 1, SPREAD * fps)
    smooth = cv2.sepFilter2D(rows, -1, np.ones(1), kernel, borderType=cv2.BORDER_REPLICATE)
    most = JITTER * np.linalg.norm(keypoints[:, 1] - keypoints[:, 0], axis=1, keepdims=True)
    return (rows + (smooth - rows).clip(-most, most)).reshape(keypoints.shape)
