"""Provides the canonical face, the transforms that fit points to points, and aligned crops."""

from functools import cache

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Image, Integers
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

UNIT_SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
# A crop that shrinks the image below this scale would alias, so the image is halved first.
MIN_WARP_SCALE = 0.625


@cache
def _canonical_face() -> dict[str, np.ndarray]:
    with np.load(BUNDLED_MODELS / "faces" / "canonical_face.npz") as archive:
        return dict(archive)


def canonical_mesh() -> Floats:
    """Returns MediaPipe's mean face [468, 3] in centimetres, with x to the right, y down and z away."""
    return _canonical_face()["xyz"] * np.array([1, -1, -1], np.float32)


def canonical_triangles() -> Integers:
    """Returns [898, 3]: the points of the mesh that each of its triangles joins."""
    return _canonical_face()["triangles"]


def fit_head_transform(mesh: AnyFloats) -> tuple[float, Floats, Floats]:
    """Returns the scale, rotation [3, 3] and translation [3] that take the canonical face to `mesh`.

    That is, mesh ≈ scale * canonical @ rotation.T + translation. This is a Procrustes fit on MediaPipe's
    weighted set of the points that expressions leave still.
    """
    points, weights, source, source_mean, variance = _procrustes_source()
    target = mesh[points]
    target_mean = weights @ target
    target = target - target_mean
    u, singular, vt = np.linalg.svd((target.T * weights) @ source)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])  # This rules out a reflection.
    rotation = (u * signs) @ vt
    scale = float(singular @ signs / variance)
    translation = target_mean - scale * rotation @ source_mean
    return scale, rotation.astype(np.float32), translation.astype(np.float32)


@cache
def _procrustes_source() -> tuple[Integers, AnyFloats, AnyFloats, AnyFloats, AnyFloats]:
    """Returns the fitted points' indices and weights, their centred places, and their mean and variance."""
    points, weights = _canonical_face()["procrustes"].T
    points, weights = points.astype(int), weights / weights.sum()
    source = canonical_mesh()[points]
    mean = weights @ source
    return points, weights, source - mean, mean, weights @ ((source - mean) ** 2).sum(1)


def head_pose(mesh: AnyFloats) -> Floats:
    """Returns [3]: pitch, yaw and roll in degrees.

    A positive pitch looks down, a positive yaw looks to the image's left, and a positive roll is clockwise.
    """
    _, rotation, _ = fit_head_transform(mesh)  # It equals roll @ yaw @ pitch.
    pitch = np.arctan2(rotation[2, 1], rotation[2, 2])
    yaw = -np.arcsin(rotation[2, 0].clip(-1, 1))
    roll = np.arctan2(rotation[1, 0], rotation[0, 0])
    return np.degrees([pitch, yaw, roll])


def fit_similarity(source: AnyFloats, target: AnyFloats | Integers) -> Doubles:
    """Returns the least-squares rotation, scale and shift [2, 3] from `source` [n, 2] to `target`."""
    a, b = source @ np.array([1, 1j]), target @ np.array([1, 1j])
    centred = a - a.mean()
    factor = np.vdot(centred, b) / np.vdot(centred, centred)
    return affine(factor, b.mean() - factor * a.mean())


def affine(factor: complex, shift: complex) -> Doubles:
    """Returns the matrix [2, 3] of z -> factor * z + shift, where a point is the complex number x + iy."""
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def transform(points: AnyFloats | Integers, matrix: AnyFloats) -> Floats:
    """Applies a matrix [2, 3] to points [..., 2]."""
    return (points @ matrix[:, :2].T + matrix[:, 2]).astype(np.float32)


def overlaps(boxes: AnyFloats, box: AnyFloats) -> tuple[AnyFloats, AnyFloats]:
    """Returns the intersection of each of `boxes` [n, 4] with `box`, over the union and over the smaller."""
    intersection = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(1)
    areas, area = (boxes[:, 2:] - boxes[:, :2]).prod(1), (box[2:] - box[:2]).prod()
    return intersection / (areas + area - intersection), intersection / np.minimum(areas, area)


def crop(image: Image, matrix: AnyFloats, size: int, border: int = cv2.BORDER_REPLICATE) -> Image:
    """Returns the square of `size` pixels to which `matrix` [2, 3] maps the image."""
    halvings = int(np.log2(2 * MIN_WARP_SCALE / np.hypot(*matrix[0, :2])))
    if halvings > 0:  # Only the part of the image that the square needs is shrunk.
        step = 2**halvings
        corners = transform(size * UNIT_SQUARE, cv2.invertAffineTransform(matrix))
        low = np.maximum(corners.min(0) // step - 1, 0).astype(int) * step
        high = np.minimum(corners.max(0) // step + 2, np.array(image.shape[1::-1]) // step).astype(int) * step
        if (high > low).all():
            image = resize_to(image[low[1] : high[1], low[0] : high[0]], (high - low) // step)
            x, y = low + (step - 1) / 2
            matrix = matrix @ np.array([[step, 0, x], [0, step, y], [0, 0, 1]])
    return cv2.warpAffine(image, matrix, (size, size), borderMode=border)
