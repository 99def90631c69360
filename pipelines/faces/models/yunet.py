"""The built-in detector, YuNet, over a small pyramid."""

from functools import cache
from itertools import pairwise, product
from math import inf

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import overlaps
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

STRIDES = (8, 16, 32)
OUTPUTS = [f"{head}_{stride}" for stride in STRIDES for head in ("cls", "obj", "bbox", "kps")]
# The network mistakes the parts of a face over LARGEST px for faces, so those are left to a coarser level,
# which in turn leaves faces under SMALLEST px to the finer one.
SMALLEST, LARGEST = 40, 256
COARSEST = 160  # sees a face that overflows the picture
# The network takes 80 bytes a pixel, so it sees a larger picture in tiles. Their margins hold a whole face.
TILE, MARGIN = 1920, 256


class YuNet:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._session = cache(self._open)

    def detect(self, image: Image, size: int, min_score: float) -> list[Face]:
        """The faces seen with the picture's longer side scaled to `size`, and the close-ups."""
        sides = [size]
        while sides[-1] > COARSEST:
            sides.append(max(COARSEST, sides[-1] // 4))
        shape, levels = np.array(image.shape[1::-1]), []
        for side in sides:
            scaled = np.maximum(1, np.round(shape * side / shape.max())).astype(int)
            image = resize_to(image, scaled)
            scores, points = self._tiled(image, min_score)
            sizes = np.sqrt((points[:, 1] - points[:, 0]).prod(1))
            keep = ((sizes >= SMALLEST) | (side == size)) & ((sizes <= LARGEST) | (side == sides[-1]))
            levels.append((scores[keep], (points[keep] * shape / scaled).astype(np.float32)))
        return _merge(*map(np.concatenate, zip(*levels)))

    def _open(self, square: int | None) -> InferenceSession:
        dimensions = {"N": 1, "H": square, "W": square} if square else None
        return self._runtime.open(BUNDLED_MODELS / "faces/yunet.onnx", dimensions, large=True)

    def _tiled(self, image: Image, min_score: float) -> tuple[Floats, Floats]:
        found = []
        for (top, rows), (left, columns) in product(*map(_tiles, image.shape[:2])):
            scores, points = self._candidates(image[top : top + TILE, left : left + TILE], min_score)
            points += (left, top)
            x, y = points[:, :2].mean(1).T
            own = (columns[0] <= x) & (x < columns[1]) & (rows[0] <= y) & (y < rows[1])
            found.append((scores[own], points[own]))
        scores, points = map(np.concatenate, zip(*found))
        return scores, points

    def _candidates(self, image: Image, min_score: float) -> tuple[Floats, Floats]:
        """Scores [n] and points [n, 7, 2]: the box's two corners, then the keypoints."""
        height, width = image.shape[:2]
        square = fixed_side(max(height, width)) if self._runtime.compiles else None
        planes = np.zeros((1, 3, square or height + -height % 32, square or width + -width % 32), np.float32)
        planes[0, ::-1, :height, :width] = image.transpose(2, 0, 1)  # BGR
        outputs = self._session(square).run(OUTPUTS, {"input": planes})
        all_scores, all_points = [], []
        for level, stride in enumerate(STRIDES):
            kind, presence, boxes, keypoints = (output[0] for output in outputs[4 * level : 4 * level + 4])
            scores = np.sqrt(kind * presence).ravel()
            hits = np.flatnonzero(scores >= min_score)
            cells = np.stack(np.divmod(hits, planes.shape[3] // stride)[::-1], 1)[:, None]
            centres, halves = boxes[hits, None, :2], np.exp(boxes[hits, None, 2:]) / 2
            points = [centres - halves, centres + halves, keypoints[hits].reshape(-1, 5, 2)]
            all_scores.append(scores[hits])
            all_points.append((np.concatenate(points, 1) + cells) * stride)
        return np.concatenate(all_scores), np.concatenate(all_points)


def _tiles(length: int) -> list[tuple[int, tuple[float, float]]]:
    """Along one side: where each tile starts, and the span whose faces are its own."""
    starts = range(0, max(1, length - 2 * MARGIN), TILE - 2 * MARGIN)
    return list(zip(starts, pairwise([-inf, *(start + MARGIN for start in starts[1:]), inf])))


def fixed_side(side: int) -> int:
    """One of a few square inputs that holds `side`, for providers that compile each shape."""
    return next((fixed for fixed in (160, 320, 640, 1280, 1920) if fixed >= side), side + -side % 32)


def _merge(scores: Floats, points: Floats) -> list[Face]:
    """Overlapping candidates become their weighted mean, which is steadier than the best one alone."""
    order, faces = np.argsort(-scores), []
    while len(order):
        boxes = points[order, :2].reshape(-1, 4)
        of_union, of_smaller = overlaps(boxes, boxes[0])
        same = order[of_union >= 0.3]
        mean = np.average(points[same], 0, scores[same])
        faces.append(Face(mean[:2].ravel(), float(scores[order[0]]), mean[2:]))
        order = order[(of_union < 0.3) & (of_smaller < 0.7)]
    return faces
