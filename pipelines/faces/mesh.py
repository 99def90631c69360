"""MediaPipe's 478-point face mesh, with its finer lips, eyes and irises."""

import json

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import affine, crop, transform
from talkface.pipelines.runtime.paths import SHIPPED

SIZE = 192
MARGIN = 1.5  # the network's view, in face sizes
# The mesh points that each fine head replaces. Left and right are the image's.
LIPS, LEFT_EYE, RIGHT_EYE = map(np.array, json.loads((SHIPPED / "faces/attention_indices.json").read_bytes()))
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
_CORNERS = np.array([[0, 0], [SIZE, 0], [0, SIZE], [SIZE, SIZE]])


def fit(
    session: InferenceSession, image: Image, face: Face, settled: float, passes: int
) -> tuple[Floats, float]:
    """The mesh [478, 3] near `face`, and the probability that a face is there.

    Each pass looks where the last one found the face, until that view moves by under `settled` of its side.
    """
    view = _view_of_box(face) if face.mesh is None else _view_of_mesh(face.mesh)
    for _ in range(passes):
        back = cv2.invertAffineTransform(view)
        mesh, presence = _run(session, crop(image, view, SIZE))
        mesh[:, :2] = transform(mesh[:, :2], back)
        mesh[:, 2] *= np.hypot(*back[0, :2])
        view = _view_of_mesh(mesh)
        if np.abs(transform(transform(_CORNERS, back), view) - _CORNERS).max() < settled * SIZE:
            break
    return mesh, presence


def keypoints(mesh: Floats) -> Floats:
    """insightface's five points. The mesh gives them twice as exactly as the detector does."""
    flat = mesh[:, :2]
    return np.stack(
        [flat[LEFT_LIDS].mean(0), flat[RIGHT_LIDS].mean(0), (flat[1] + flat[4]) / 2, flat[61], flat[291]]
    )


def bounds(mesh: Floats) -> Floats:
    x, y = mesh[:, 0], mesh[:, 1]
    return np.array([x.min(), y.min(), x.max(), y.max()])


def _view(box: Floats, across: Floats) -> Floats:
    """The matrix from the picture to the network's input, which has the direction `across` level."""
    left, top, right, bottom = box.tolist()
    factor = (
        np.exp(-1j * np.arctan2(across[1], across[0])) * SIZE / (MARGIN * max(right - left, bottom - top))
    )
    return affine(factor, (SIZE - 1) / 2 * (1 + 1j) - factor * complex(left + right, top + bottom) / 2)


def _view_of_box(face: Face) -> Floats:
    return _view(face.box, face.keypoints[1] - face.keypoints[0])


def _view_of_mesh(mesh: Floats) -> Floats:
    return _view(bounds(mesh), mesh[263] - mesh[33])


def _run(session: InferenceSession, square: Image) -> tuple[Floats, float]:
    planes = np.multiply(square.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
    coarse, lips, left_eye, right_eye, left_iris, right_iris, logit = session.run(None, {"input": planes})
    mesh = np.empty((478, 3), np.float32)
    mesh[:468] = coarse.reshape(468, 3)
    for points, fine in ((LIPS, lips), (LEFT_EYE, left_eye), (RIGHT_EYE, right_eye)):
        mesh[points, :2] = fine.reshape(-1, 2)
    for start, lids, iris in ((468, LEFT_LIDS, left_iris), (473, RIGHT_LIDS, right_iris)):
        mesh[start : start + 5, :2] = iris.reshape(5, 2)
        mesh[start : start + 5, 2] = mesh[lids, 2].mean()
    mesh[:, :2] -= 0.5  # the network counts from the pixel's corner
    return mesh, float(0.5 + 0.5 * np.tanh(logit.item() / 2))
