"""Fits MediaPipe's 478-point face mesh, whose attention heads refine the lips, eyes and irises."""

import cmath
import json
import math
from typing import NamedTuple

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image, Integers
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import affine, crop
from talkface.pipelines.faces.landmarks import NUM_POINTS, NUM_SURFACE_POINTS
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

INPUT_PX = 192
CROP_SCALE = 1.5  # This is the side of the network's crop, in face sizes.
# These are the mesh points that each attention head replaces. Left and right are the image's.
LIPS, LEFT_EYE, RIGHT_EYE = json.loads((BUNDLED_MODELS / "faces/attention_indices.json").read_bytes())
EYELIDS = (LEFT_EYE[:16], RIGHT_EYE[:16])


def _output_indices() -> Integers:
    """Returns, for each of the mesh's [478, 3] values, its index in the network's concatenated outputs."""
    indices, start = np.zeros((NUM_POINTS, 3), np.intp), NUM_SURFACE_POINTS * 3
    indices[:NUM_SURFACE_POINTS] = np.arange(start).reshape(-1, 3)
    for points in (LIPS, LEFT_EYE, RIGHT_EYE, np.arange(NUM_SURFACE_POINTS, NUM_POINTS)):
        indices[points, :2] = start + np.arange(2 * len(points)).reshape(-1, 2)
        start += 2 * len(points)
    return indices


def _averaging_matrix(*groups: list[int] | int) -> Floats:
    """Returns the matrix [groups, 478] that averages each group of points. A group may be one point."""
    return np.array([np.isin(np.arange(NUM_POINTS), group) / np.size(group) for group in groups], np.float32)


_OUTPUT_INDICES = _output_indices()
_TO_KEYPOINTS = _averaging_matrix(*EYELIDS, landmarks.NOSE_END, *landmarks.MOUTH_CORNERS)


class _Region(NamedTuple):
    """The rotated square of the picture that the network sees, as complex numbers."""

    centre: complex
    side: complex  # This is its top edge, from left to right.


def fit(
    session: InferenceSession, image: Image, face: Face, tolerance: float, max_passes: int
) -> tuple[Floats, float]:
    """Returns the mesh [478, 3] near `face`, and the probability that a face is there.

    Each pass crops where the last one found the face, until the crop moves by under `tolerance` of its side.
    """
    region = _region(face.box, *face.keypoints[:2]) if face.mesh is None else _mesh_region(face.mesh)
    for _ in range(max_passes):
        mesh, presence = _predict(session, image, region)
        last, region = region, _mesh_region(mesh)
        if abs(region.centre - last.centre) + abs(region.side - last.side) / 2 < tolerance * abs(region.side):
            break
    return mesh, presence


def keypoints(mesh: Floats) -> Floats:
    """Returns insightface's five keypoints [5, 2]. The mesh gives them twice as exactly as the detector."""
    return (_TO_KEYPOINTS @ mesh)[:, :2]


def bounds(mesh: Floats) -> Floats:
    """Returns the mesh's bounding box [4]: left, top, right and bottom."""
    x, y = mesh[:, 0], mesh[:, 1]
    return np.array([x.min(), y.min(), x.max(), y.max()])


def _region(box: Floats, left_eye: Floats, right_eye: Floats) -> _Region:
    """Returns the square around a face's box in which its eyes are level."""
    left, top, right, bottom = box.tolist()
    across = right_eye - left_eye
    side = cmath.rect(CROP_SCALE * max(right - left, bottom - top), math.atan2(across[1], across[0]))
    return _Region(complex(left + right, top + bottom) / 2, side)


def _mesh_region(mesh: Floats) -> _Region:
    return _region(bounds(mesh), *mesh[landmarks.OUTER_EYE_CORNERS])


def _predict(session: InferenceSession, image: Image, region: _Region) -> tuple[Floats, float]:
    """Runs the network once. Returns the mesh in the picture's pixels, and the probability of a face."""
    step = region.side / INPUT_PX
    corner = region.centre - region.side * (0.5 + 0.5j)
    # The network counts from the corner of its first pixel, and OpenCV from that pixel's centre.
    square = crop(image, affine(1 / step, -corner / step - (0.5 + 0.5j)), INPUT_PX)
    planes = np.multiply(square.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
    outputs = np.concatenate(session.run(None, {"input": planes}), axis=None)
    mesh = outputs.take(_OUTPUT_INDICES)
    # The five points of an iris have no depth, so they get that of their eyelids.
    mesh[NUM_SURFACE_POINTS:, 2] = (_TO_KEYPOINTS[:2] @ mesh[:, 2]).repeat(5)
    linear = np.array([[step.real, step.imag, 0], [-step.imag, step.real, 0], [0, 0, abs(step)]], np.float32)
    presence = 0.5 + 0.5 * math.tanh(outputs[-1] / 2)  # This is a sigmoid that cannot overflow.
    return mesh @ linear + np.array([corner.real, corner.imag, 0], np.float32), presence
