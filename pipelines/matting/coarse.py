"""Which pixels belong to the person."""

from functools import cache

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

SIZE = (256, 256)
FLATNESS = 1e-3  # a variance of colour, from 0 to 1, under which the matte does not follow it


@cache
def _session() -> InferenceSession:
    return open_session(BUNDLED_MODELS / "faces/selfie_segmentation.onnx", threads=1)


def coarse_matte(image: Image) -> Floats:
    """[height, width] from 0 to 1, for a picture of a head and shoulders. Its edge follows the picture's."""
    small = cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA).transpose(2, 0, 1) / np.float32(255)
    plain, mirrored = _session().run(None, {"input": np.stack([small, small[..., ::-1]])})[0][:, 0]
    return _guided((plain + mirrored[:, ::-1]) / 2, image)


def _guided(matte: Floats, image: Image) -> Floats:
    """He, Sun and Tang's guided filter: near each pixel, the matte is a linear function of colour."""

    def mean(values: Floats) -> Floats:
        return cv2.blur(values.reshape(*SIZE, -1), (7, 7)).reshape(values.shape)

    colour = cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA) / np.float32(255)
    mean_colour, mean_matte = mean(colour), mean(matte)
    spread = (
        mean(colour[..., None] * colour[..., None, :]) - mean_colour[..., None] * mean_colour[..., None, :]
    )
    link = mean(colour * matte[..., None]) - mean_colour * mean_matte[..., None]
    slope = _solve(spread + np.eye(3, dtype=np.float32) * FLATNESS, link)
    size = image.shape[1::-1]
    offset = cv2.resize(mean(mean_matte - (slope * mean_colour).sum(2)), size)
    return np.clip(np.einsum("yxc,yxc->yx", cv2.resize(mean(slope) / 255, size), image) + offset, 0, 1)


def _solve(matrices: Floats, values: Floats) -> Floats:
    """Symmetric [..., 3, 3] and [..., 3], by Cramer's rule: LAPACK is slow on so many small ones."""
    rows = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
    adjugate = np.array([np.cross(rows[row - 2], rows[row - 1], axis=0) for row in range(3)])
    return np.einsum("ij...,...j->...i", adjugate / (rows[0] * adjugate[0]).sum(0), values)
