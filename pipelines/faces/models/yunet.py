"""Runs the built-in face detector, YuNet, over a small image pyramid."""

from functools import cache
from itertools import pairwise, product
from math import inf

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import AnyFloats, Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import overlaps
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

STRIDES = (8, 16, 32)
OUTPUTS = [f"{head}_{stride}" for stride in STRIDES for head in ("cls", "obj", "bbox", "kps")]
MAX_FACE_PX = 256  # The network mistakes parts of a larger face for faces, so a coarser level takes it.
MIN_FACE_PX = 40  # A coarse level leaves a smaller face to the finer one.
MIN_LEVEL_PX = 160  # The coarsest level has this longer side, at which it sees a face that fills the picture.
TILE_PX = 1920  # The network takes 80 bytes a pixel, so it sees a larger picture in tiles.
TILE_MARGIN_PX = 256  # This holds a whole face.
MERGE_IOU = 0.3  # Candidates with this intersection over union are merged into one face.
MAX_CONTAINED = 0.7  # A weaker candidate is dropped if it shares this fraction of the smaller box.


class YuNet:
    """The detector, which opens a session for each input shape that its provider needs."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._session = cache(self._open)

    def detect(self, image: Image, size: int, min_score: float) -> list[Face]:
        """Returns the faces found with the picture's longer side scaled to `size`, and at coarser levels."""
        sides = [size]
        while sides[-1] > MIN_LEVEL_PX:
            sides.append(max(MIN_LEVEL_PX, sides[-1] // 4))
        shape, levels = np.array(image.shape[1::-1]), []
        for side in sides:
            scaled = np.maximum(1, np.round(shape * side / shape.max())).astype(int)
            image = resize_to(image, scaled)
            scores, points = self._detect_in_tiles(image, min_score)
            sizes = np.sqrt((points[:, 1] - points[:, 0]).prod(1))
            keep = ((sizes >= MIN_FACE_PX) | (side == size)) & ((sizes <= MAX_FACE_PX) | (side == sides[-1]))
            levels.append((scores[keep], (points[keep] * shape / scaled).astype(np.float32)))
        return _merge(*map(np.concatenate, zip(*levels)))

    def _open(self, square: int | None) -> InferenceSession:
        dimensions = {"N": 1, "H": square, "W": square} if square else None
        return self._runtime.open(BUNDLED_MODELS / "faces/yunet.onnx", dimensions, large=True)

    def _detect_in_tiles(self, image: Image, min_score: float) -> tuple[Floats, AnyFloats]:
        """Returns the candidates of every tile, as `_candidates` does for one."""
        found = []
        for (top, rows), (left, columns) in product(*map(_tiles, image.shape[:2])):
            tile = image[top : top + TILE_PX, left : left + TILE_PX]
            scores, points = self._candidates(tile, min_score)
            points += (left, top)
            x, y = points[:, :2].mean(1).T
            inside = (columns[0] <= x) & (x < columns[1]) & (rows[0] <= y) & (y < rows[1])
            found.append((scores[inside], points[inside]))
        scores, points = map(np.concatenate, zip(*found))
        return scores, points

    def _candidates(self, image: Image, min_score: float) -> tuple[Floats, AnyFloats]:
        """Returns scores [n] and points [n, 7, 2]: the box's two corners, then the keypoints."""
        height, width = image.shape[:2]
        square = fixed_side(max(height, width)) if self._runtime.compiles else None
        planes = np.zeros((1, 3, square or height + -height % 32, square or width + -width % 32), np.float32)
        planes[0, ::-1, :height, :width] = image.transpose(2, 0, 1)  # The network takes BGR.
        outputs = self._session(square).run(OUTPUTS, {"input": planes})
        all_scores, all_points = [], []
        for level, stride in enumerate(STRIDES):
            classes, objects, boxes, keypoints = (output[0] for output in outputs[4 * level : 4 * level + 4])
            scores = np.sqrt(classes * objects).ravel()
            hits = np.flatnonzero(scores >= min_score)
            cells = np.stack(np.divmod(hits, planes.shape[3] // stride)[::-1], 1)[:, None]
            centres, halves = boxes[hits, None, :2], np.exp(boxes[hits, None, 2:]) / 2
            points = [centres - halves, centres + halves, keypoints[hits].reshape(-1, 5, 2)]
            all_scores.append(scores[hits])
            all_points.append((np.concatenate(points, 1) + cells) * stride)
        return np.concatenate(all_scores), np.concatenate(all_points)


def _tiles(length: int) -> list[tuple[int, tuple[float, float]]]:
    """Returns, along one side, where each tile starts and the span whose faces it reports."""
    starts = range(0, max(1, length - 2 * TILE_MARGIN_PX), TILE_PX - 2 * TILE_MARGIN_PX)
    return list(zip(starts, pairwise([-inf, *(start + TILE_MARGIN_PX for start in starts[1:]), inf])))


def fixed_side(side: int) -> int:
    """Rounds `side` up to one of a few input sizes, for providers that compile each shape."""
    return next((fixed for fixed in (160, 320, 640, 1280, 1920) if fixed >= side), side + -side % 32)


def _merge(scores: Floats, points: Floats) -> list[Face]:
    """Merges overlapping candidates into their weighted mean, which is steadier than the best one alone."""
    order, faces = np.argsort(-scores), []
    while len(order):
        boxes = points[order, :2].reshape(-1, 4)
        iou, contained = overlaps(boxes, boxes[0])
        same = order[iou >= MERGE_IOU]
        mean = np.average(points[same], 0, scores[same])
        faces.append(Face(mean[:2].ravel(), float(scores[order[0]]), mean[2:]))
        order = order[(iou < MERGE_IOU) & (contained < MAX_CONTAINED)]
    return faces
