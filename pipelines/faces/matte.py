"""Which pixels belong to the person."""

from functools import cache

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.runtime.paths import SHIPPED
from talkface.pipelines.runtime.sessions import open_session

SIZE = (256, 256)


@cache
def _session() -> InferenceSession:
    return open_session(SHIPPED / "faces/selfie_segmentation.onnx", threads=1)


def person_matte(image: Image) -> Floats:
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
    slope = np.linalg.solve(spread + np.eye(3, dtype=np.float32) * 1e-3, link[..., None])[..., 0]
    size = image.shape[1::-1]
    offset = cv2.resize(mean(mean_matte - (slope * mean_colour).sum(2)), size)
    return np.clip(np.einsum("yxc,yxc->yx", cv2.resize(mean(slope) / 255, size), image) + offset, 0, 1)
