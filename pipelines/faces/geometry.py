"""The canonical face, and the transforms that fit points to points."""

from functools import cache

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

UNIT_SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


@cache
def _canonical(name: str) -> Floats:
    with np.load(BUNDLED_MODELS / "faces" / "canonical_face.npz") as archive:
        return archive[name]


def canonical_mesh() -> Floats:
    """MediaPipe's mean face, [468, 3] in centimetres, in image axes: x right, y down, z away."""
    return _canonical("xyz") * np.array([1, -1, -1], np.float32)


def canonical_triangles() -> Floats:
    """[898, 3]: the points of the mesh that each of its triangles joins."""
    return _canonical("triangles")


def fit_head_transform(mesh: Floats) -> tuple[float, Floats, Floats]:
    """(scale, rotation [3, 3], translation [3]) with mesh ≈ scale * canonical @ rotation.T + translation.

    Fitted on MediaPipe's weighted set of points that expressions leave still.
    """
    points, weights = _canonical("procrustes").T
    points, weights = points.astype(int), weights / weights.sum()
    source, target = canonical_mesh()[points], mesh[points]
    source_mean, target_mean = weights @ source, weights @ target
    source, target = source - source_mean, target - target_mean
    u, singular, vt = np.linalg.svd((target.T * weights) @ source)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])  # never a reflection
    rotation = (u * signs) @ vt
    scale = float(singular @ signs / (weights @ (source**2).sum(1)))
    translation = target_mean - scale * rotation @ source_mean
    return scale, rotation.astype(np.float32), translation.astype(np.float32)


def head_pose(mesh: Floats) -> Floats:
    """Pitch, yaw and roll in degrees: positive looks down, looks to the image's left, and tilts clockwise."""
    rotation = fit_head_transform(mesh)[1]  # roll @ yaw @ pitch
    pitch, roll = np.arctan2(rotation[2, 1], rotation[2, 2]), np.arctan2(rotation[1, 0], rotation[0, 0])
    return np.degrees([pitch, -np.arcsin(rotation[2, 0].clip(-1, 1)), roll])


def fit_similarity(source: Floats, target: Floats) -> Floats:
    """The rotation, scale and shift [2, 3] that best take `source` [n, 2] to `target` (least squares)."""
    a, b = source @ np.array([1, 1j]), target @ np.array([1, 1j])
    centred = a - a.mean()
    factor = np.vdot(centred, b) / np.vdot(centred, centred)
    return affine(factor, b.mean() - factor * a.mean())


def affine(factor: complex, shift: complex) -> Floats:
    """The matrix [2, 3] of z -> factor * z + shift."""
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def transform(points: Floats, matrix: Floats) -> Floats:
    return (points @ matrix[:, :2].T + matrix[:, 2]).astype(np.float32)


def overlaps(boxes: Floats, box: Floats) -> tuple[Floats, Floats]:
    """The area that each of `boxes` [n, 4] shares with `box`, as parts of their union and of the smaller."""
    shared = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(1)
    areas, area = (boxes[:, 2:] - boxes[:, :2]).prod(1), (box[2:] - box[:2]).prod()
    return shared / (areas + area - shared), shared / np.minimum(areas, area)


def crop(image: Image, matrix: Floats, size: int, border: int = cv2.BORDER_REPLICATE) -> Image:
    """The square that `matrix` maps the image to. To reduce much, it first halves the part that it needs."""
    halvings = int(np.log2(1.25 / np.hypot(*matrix[0, :2])))
    if halvings > 0:
        step = 2**halvings
        corners = transform(size * UNIT_SQUARE, cv2.invertAffineTransform(matrix))
        low = np.maximum(corners.min(0) // step - 1, 0).astype(int) * step
        high = np.minimum(corners.max(0) // step + 2, np.array(image.shape[1::-1]) // step).astype(int) * step
        if (high > low).all():
            image = resize_to(image[low[1] : high[1], low[0] : high[0]], (high - low) // step)
            matrix = matrix @ np.array(
                [[step, 0, low[0] + (step - 1) / 2], [0, step, low[1] + (step - 1) / 2], [0, 0, 1]]
            )
    return cv2.warpAffine(image, matrix, (size, size), borderMode=border)
