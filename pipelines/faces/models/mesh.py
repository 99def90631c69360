"""MediaPipe's 478-point face mesh, with its finer lips, eyes and irises."""

import cmath
import json
import math
from typing import NamedTuple

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import affine, crop
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

SIZE = 192
MARGIN = 1.5  # the network's view, in face sizes
# The mesh points that each fine head replaces. Left and right are the image's.
LIPS, LEFT_EYE, RIGHT_EYE = map(
    np.array, json.loads((BUNDLED_MODELS / "faces/attention_indices.json").read_bytes())
)
LEFT_LIDS, RIGHT_LIDS = LEFT_EYE[:16], RIGHT_EYE[:16]
# fmt: off
POINTS_68 = np.array([
    127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356,  # jaw
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,  # brows
    168, 197, 5, 4, 98, 97, 2, 326, 327,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91, 78, 82, 13, 312, 308, 317, 14, 87,  # lips
])
# fmt: on


def _layout() -> Floats:
    """For each of the mesh's [478, 3] values, its place in the network's outputs laid end to end."""
    layout = np.zeros((478, 3), np.intp)
    layout[:468], start = np.arange(468 * 3).reshape(468, 3), 468 * 3
    for points in (LIPS, LEFT_EYE, RIGHT_EYE, np.arange(468, 478)):
        layout[points, :2] = start + np.arange(2 * len(points)).reshape(-1, 2)
        start += 2 * len(points)
    return layout


def _means(*groups: Floats | list[int]) -> Floats:
    """The matrix [groups, 478] that averages each group of points."""
    return np.array([np.isin(np.arange(478), group) / len(group) for group in groups], np.float32)


_LAYOUT = _layout()
_KEYPOINTS = _means(LEFT_LIDS, RIGHT_LIDS, [1, 4], [61], [291])


class _View(NamedTuple):
    """The square of the picture that the network sees, as complex numbers."""

    centre: complex
    side: complex  # its top edge, from left to right


def fit(
    session: InferenceSession, image: Image, face: Face, settled: float, passes: int
) -> tuple[Floats, float]:
    """The mesh [478, 3] near `face`, and the probability that a face is there.

    Each pass looks where the last one found the face, until that view moves by under `settled` of its side.
    """
    view = (
        _view(face.box, face.keypoints[1] - face.keypoints[0]) if face.mesh is None else _view_of(face.mesh)
    )
    for _ in range(passes):
        mesh, presence = _run(session, image, view)
        last, view = view, _view_of(mesh)
        if abs(view.centre - last.centre) + abs(view.side - last.side) / 2 < settled * abs(view.side):
            break
    return mesh, presence


def keypoints(mesh: Floats) -> Floats:
    """insightface's five points. The mesh gives them twice as exactly as the detector does."""
    return (_KEYPOINTS @ mesh)[:, :2]


def bounds(mesh: Floats) -> Floats:
    x, y = mesh[:, 0], mesh[:, 1]
    return np.array([x.min(), y.min(), x.max(), y.max()])


def _view(box: Floats, across: Floats) -> _View:
    left, top, right, bottom = box.tolist()
    side = cmath.rect(MARGIN * max(right - left, bottom - top), math.atan2(across[1], across[0]))
    return _View(complex(left + right, top + bottom) / 2, side)


def _view_of(mesh: Floats) -> _View:
    return _view(bounds(mesh), mesh[263] - mesh[33])  # the outer corners of the eyes


def _run(session: InferenceSession, image: Image, view: _View) -> tuple[Floats, float]:
    step = view.side / SIZE
    corner = view.centre - view.side * (0.5 + 0.5j)
    # The network counts from the corner of its first pixel, and OpenCV from that pixel's centre.
    square = crop(image, affine(1 / step, -corner / step - (0.5 + 0.5j)), SIZE)
    planes = np.multiply(square.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
    outputs = np.concatenate(session.run(None, {"input": planes}), axis=None)
    mesh = outputs.take(_LAYOUT)
    mesh[468:, 2] = (_KEYPOINTS[:2] @ mesh[:, 2]).repeat(5)  # an iris is as deep as its eyelids
    turn = np.array([[step.real, step.imag, 0], [-step.imag, step.real, 0], [0, 0, abs(step)]], np.float32)
    presence = 0.5 + 0.5 * math.tanh(outputs[-1] / 2)
    return mesh @ turn + np.array([corner.real, corner.imag, 0], np.float32), presence
