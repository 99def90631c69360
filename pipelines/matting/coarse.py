"""Estimates a quick, coarse matte with MediaPipe's selfie segmentation network."""

from functools import cache

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

SIZE = (256, 256)  # This is the network's input, in pixels.
FILTER_WINDOW = (7, 7)  # This is the guided filter's window, in pixels of that input.
FILTER_EPSILON = 1e-3  # The matte ignores colours, from 0 to 1, whose variance is below this.


@cache
def _session() -> InferenceSession:
    return open_session(BUNDLED_MODELS / "faces/selfie_segmentation.onnx", threads=1)


def coarse_matte(image: Image) -> Floats:
    """Returns the matte [height, width] of a head and shoulders, from 0 to 1."""
    colour = cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA) / np.float32(255)
    planes = colour.transpose(2, 0, 1)
    plain, mirrored = _session().run(None, {"input": np.stack([planes, planes[..., ::-1]])})[0][:, 0]
    return _guided_filter((plain + mirrored[:, ::-1]) / 2, colour, image)


def _guided_filter(matte: Floats, colour: Floats, image: Image) -> Floats:
    """Enlarges the matte to the image so that its edge follows the image's.

    This is He, Sun and Tang's guided filter: near each pixel, the matte is a linear function of colour.
    The function is fitted on `colour`, which is the image at the matte's size and from 0 to 1.
    """

    def mean(values: Floats) -> Floats:
        return cv2.blur(values.reshape(*SIZE, -1), FILTER_WINDOW).reshape(values.shape)

    mean_colour, mean_matte = mean(colour), mean(matte)
    mean_products = mean(colour[..., None] * colour[..., None, :])
    covariance = mean_products - mean_colour[..., None] * mean_colour[..., None, :]
    cross_covariance = mean(colour * matte[..., None]) - mean_colour * mean_matte[..., None]
    slope = _solve(covariance + np.eye(3, dtype=np.float32) * FILTER_EPSILON, cross_covariance)
    size = image.shape[1::-1]
    offset = cv2.resize(mean(mean_matte - (slope * mean_colour).sum(2)), size)
    return np.clip(np.einsum("yxc,yxc->yx", cv2.resize(mean(slope) / 255, size), image) + offset, 0, 1)


def _solve(matrices: Floats, values: Floats) -> Floats:
    """Solves symmetric systems [..., 3, 3] by Cramer's rule, since LAPACK is slow on many small ones."""
    rows = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
    adjugate = np.array([np.cross(rows[row - 2], rows[row - 1], axis=0) for row in range(3)])
    return np.einsum("ij...,...j->...i", adjugate / (rows[0] * adjugate[0]).sum(0), values)
