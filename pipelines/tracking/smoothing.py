"""Taking the jitter out of tracked keypoints."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats

SPREAD_SECONDS = 0.06
REACH_SPREADS = 4  # of the filter, on each side
JITTER = 0.02  # of the distance between the eyes; a larger difference is real motion


def smooth(values: Floats, spread_frames: float) -> Floats:
    """Along the first axis, without lag."""
    taps = cv2.getGaussianKernel(2 * round(REACH_SPREADS * spread_frames) + 1, spread_frames)
    rows = values.reshape(len(values), -1)
    return cv2.sepFilter2D(rows, -1, np.ones(1), taps, borderType=cv2.BORDER_REPLICATE).reshape(values.shape)


def remove_jitter(keypoints: Floats, fps: float) -> Floats:
    """Keypoints [frames, n, 2], the eyes first, smoothed without lag. Quick turns and cuts stay sharp."""
    most = JITTER * np.linalg.norm(keypoints[:, 1] - keypoints[:, 0], axis=1)[:, None, None]
    return keypoints + (smooth(keypoints, SPREAD_SECONDS * fps) - keypoints).clip(-most, most)
