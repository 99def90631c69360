"""Takes the jitter out of tracked values."""

import cv2
import numpy as np
from numpy.typing import NDArray

from talkface.pipelines.arrays import Floats, ScalarT

KEYPOINT_SIGMA_SECONDS = 0.06
KERNEL_RADIUS_SIGMAS = 4
MAX_JITTER = 0.02  # This is a share of the distance between the eyes. A larger difference is real motion.


def smooth(values: NDArray[ScalarT], sigma_frames: float) -> NDArray[ScalarT]:
    """Applies a Gaussian filter along the first axis, which adds no lag."""
    kernel = cv2.getGaussianKernel(2 * round(KERNEL_RADIUS_SIGMAS * sigma_frames) + 1, sigma_frames)
    rows = values.reshape(len(values), -1)
    smoothed = cv2.sepFilter2D(rows, -1, np.ones(1), kernel, borderType=cv2.BORDER_REPLICATE)
    return smoothed.reshape(values.shape)


def remove_jitter(keypoints: Floats, fps: float) -> Floats:
    """Smooths keypoints [frames, n, 2], which start with the eyes. Quick turns and cuts stay sharp."""
    limit = MAX_JITTER * np.linalg.norm(keypoints[:, 1] - keypoints[:, 0], axis=1)[:, None, None]
    return keypoints + (smooth(keypoints, KEYPOINT_SIGMA_SECONDS * fps) - keypoints).clip(-limit, limit)
