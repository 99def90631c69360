"""insightface's packs, such as buffalo_l: its pre- and post-processing on our sessions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from insightface.app.common import Face as Record
from insightface.model_zoo import SCRFD, ArcFaceONNX, Attribute, Landmark

from talkface.pipelines.arrays import Image
from talkface.pipelines.errors import ModelError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.recognizer import Recognizer, RecognizerConfig
from talkface.pipelines.faces.models.yunet import fixed_side
from talkface.pipelines.runtime.inference.sessions import Runtime

CLOSE_UP = 128  # SCRFD misses a face that fills a large input
THRESHOLD = 0.4  # the cosine that insightface's own applications use


class InsightPack:
    min_score = 0.5

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self.name, self.runtime = folder.resolve().name, runtime
        self._measurers: list[Any] = []
        self._detector: Any = None
        self._recognizer_file: Path | None = None
        for path in sorted(folder.glob("*.onnx")):
            match _kind(path):
                case "detector" if self._detector is None:
                    self._detector = SCRFD(str(path), runtime.open(path), static_shape_sessions=False)
                case "landmarks":
                    self._measurers.append(Landmark(str(path), runtime.open(path)))
                case "attributes":
                    self._measurers.append(Attribute(str(path), runtime.open(path)))
                case "recognizer":
                    self._recognizer_file = path  # the largest by far, so it is loaded only if needed
        if self._detector is None:
            raise ModelError(f"{folder} is not an insightface pack: it has no detector with keypoints.")

    def detect(self, image: Image, size: int, min_score: float) -> list[Face]:
        shape = np.array(image.shape[1::-1])
        padded = np.ceil(shape * size / shape.max() / 32).astype(int) * 32
        sizes = [(CLOSE_UP,) * 2, (fixed_side(size),) * 2 if self.runtime.compiles else tuple(padded)]
        if shape.max() >= min(size, CLOSE_UP) * shape.min():  # a sliver would be scaled to nothing
            return []
        boxes, keypoints = self._detector.detect(_bgr(image), sizes, det_thresh=min_score)
        return [Face(box[:4], float(box[4]), points) for box, points in zip(boxes, keypoints)]

    def measure(self, image: Image, face: Face) -> Face:
        # The models see 1.5 times the box, so only that much of a large picture is converted.
        reach = (face.box[2:] - face.box[:2]).max()
        corner = (face.centre - reach).clip(0, np.array(image.shape[1::-1]) - 1).astype(int)
        (left, top), side = corner, int(2 * reach) + 2
        bgr = _bgr(image[top : top + side, left : left + side])
        found = Record(bbox=face.box - np.tile(corner, 2))
        for model in self._measurers:
            model.get(bgr, found)
        flat, solid = (
            None if points is None else (points[:, :2] + corner).astype(np.float32)
            for points in (found.landmark_2d_106, found.landmark_3d_68)
        )
        return replace(
            face,
            landmarks=solid if flat is None else flat,
            landmarks68=solid,
            # insightface's z axis points at the viewer, which reverses pitch and yaw.
            pose=None if solid is None else found.pose * [-1, -1, 1],
            age=found.age,
            gender=None if found.gender is None else "male" if found.gender else "female",
        )

    def follow(self, image: Image, face: Face) -> Face | None:
        # The detector needs only enough pixels to see a face of this size.
        size = int(np.clip(max(image.shape) * 96 / face.size, 320, 1920))
        nearest = min(self.detect(image, size, self.min_score), key=face.distance, default=None)
        return nearest if nearest and face.distance(nearest) < 0.7 else None

    def recognizer(self) -> Recognizer | None:
        if (path := self._recognizer_file) is None:
            return None
        model = ArcFaceONNX(str(path), self.runtime.open(path))
        description = RecognizerConfig(
            size=model.input_size[0], mean=model.input_mean, std=model.input_std, threshold=THRESHOLD
        )
        return Recognizer(f"{self.name}/{path.stem}", path, model.session, description)


def _bgr(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)


def _kind(path: Path) -> str | None:
    """A pack's files have no fixed names: insightface tells them apart by their shapes."""
    try:
        graph = onnx.load(path).graph
        shape = [dimension.dim_value for dimension in graph.input[0].type.tensor_type.shape.dim]
    except Exception as error:  # protobuf's errors, or no input at all
        raise ModelError(f"{path} is damaged ({error}). Download the pack again.") from None
    if len(graph.output) > 1:
        return "detector" if len(graph.output) in (9, 15) else None
    sides = {(192, 192): "landmarks", (96, 96): "attributes", (112, 112): "recognizer"}
    return sides.get((shape[2], shape[3])) if len(shape) == 4 else None
