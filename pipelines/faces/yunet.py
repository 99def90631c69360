"""The built-in detector, YuNet."""

import cv2
import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face

STRIDES = (8, 16, 32)
OUTPUTS = [f"{head}_{stride}" for stride in STRIDES for head in ("cls", "obj", "bbox", "kps")]
SAME_FACE = 0.3  # intersection over union


def detect(session: InferenceSession, image: Image, size: int, threshold: float) -> list[Face]:
    """The faces seen with the picture's longer side scaled to `size`."""
    rows = np.concatenate([_candidates(session, image, side, threshold) for side in (size, 160)])
    return _merge(rows)


def _candidates(session: InferenceSession, image: Image, size: int, threshold: float) -> Floats:
    """Rows of score, two box corners and five keypoints, in the image's pixels."""
    shape = np.array(image.shape[1::-1])
    width, height = np.maximum(1, np.round(shape * size / shape.max())).astype(int)
    small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    planes = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
    planes[0, ::-1, :height, :width] = small.transpose(2, 0, 1)  # BGR
    outputs = session.run(OUTPUTS, {"input": planes})
    rows = []
    for level, stride in enumerate(STRIDES):
        kind, presence, boxes, keypoints = (output[0] for output in outputs[4 * level : 4 * level + 4])
        scores = np.sqrt(kind * presence).ravel()
        hits = np.flatnonzero(scores >= threshold)
        cells = np.stack(np.divmod(hits, planes.shape[3] // stride)[::-1], 1)[:, None]
        centres, halves = boxes[hits, None, :2], np.exp(boxes[hits, None, 2:]) / 2
        points = np.concatenate([centres - halves, centres + halves, keypoints[hits].reshape(-1, 5, 2)], 1)
        points = (points + cells) * stride * shape / (width, height)
        rows.append(np.column_stack([scores[hits], points.reshape(-1, 14)]))
    return np.concatenate(rows).astype(np.float32)


def _merge(rows: Floats) -> list[Face]:
    """Overlapping candidates become their weighted mean, which is steadier than the best one alone."""
    rows = rows[np.argsort(-rows[:, 0])]
    faces = []
    while len(rows):
        low, high = rows[:, 1:3], rows[:, 3:5]
        shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(1)
        areas = (high - low).prod(1)
        same = shared >= SAME_FACE * (areas + areas[0] - shared)
        mean = np.average(rows[same, 1:], 0, rows[same, 0])
        faces.append(Face(mean[:4], float(rows[0, 0]), mean[4:].reshape(5, 2)))
        rows = rows[~same]
    return faces
