"""Runs insightface's packs, such as buffalo_l, with its pre- and post-processing and our sessions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from insightface.app.common import Face as InsightFace
from insightface.model_zoo import SCRFD, ArcFaceONNX, Attribute, Landmark

from talkface.pipelines.arrays import Image
from talkface.pipelines.errors import ModelError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.pack import DETECTOR_RANGE_PX
from talkface.pipelines.faces.models.recognizer import Recognizer, RecognizerConfig
from talkface.pipelines.faces.models.yunet import fixed_side
from talkface.pipelines.runtime.inference.sessions import Runtime

CLOSE_UP_PX = 128  # SCRFD misses a face that fills a large input, so it also sees the picture at this size.
MATCH_COSINE = 0.4  # insightface's applications use this threshold.
FOLLOW_FACE_PX = 96  # To follow a face, the detector sees it at this size.
MAX_FOLLOW_DISTANCE = 0.7  # A face that is further away, in face sizes, is another one.


class InsightPack:
    """A `FacePack` made of the ONNX files in a folder. Only the detector is required."""

    min_score = 0.5

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self.name, self.runtime = folder.resolve().name, runtime
        self._face_models: list[Any] = []
        self._detector: Any = None
        self._recognizer_file: Path | None = None
        for path in sorted(folder.glob("*.onnx")):
            match _model_kind(path):
                case "detector" if self._detector is None:
                    self._detector = SCRFD(str(path), runtime.open(path), static_shape_sessions=False)
                case "landmarks":
                    self._face_models.append(Landmark(str(path), runtime.open(path)))
                case "attributes":
                    self._face_models.append(Attribute(str(path), runtime.open(path)))
                case "recognizer":
                    self._recognizer_file = path  # It is by far the largest, so it is loaded on demand.
        if self._detector is None:
            raise ModelError(f"{folder} is not an insightface pack: it has no detector with keypoints.")

    def detect(self, image: Image, size: int, min_score: float) -> list[Face]:
        shape = np.array(image.shape[1::-1])
        padded = np.ceil(shape * size / shape.max() / 32).astype(int) * 32
        sizes = [(CLOSE_UP_PX,) * 2, (fixed_side(size),) * 2 if self.runtime.compiles else tuple(padded)]
        if shape.max() >= min(size, CLOSE_UP_PX) * shape.min():  # A thin strip would shrink to nothing.
            return []
        boxes, keypoints = self._detector.detect(_bgr(image), sizes, det_thresh=min_score)
        return [Face(box[:4], float(box[4]), points) for box, points in zip(boxes, keypoints)]

    def measure(self, image: Image, face: Face) -> Face:
        # The models see 1.5 times the box, so only that much of a large picture is converted.
        reach = (face.box[2:] - face.box[:2]).max()
        corner = (face.centre - reach).clip(0, np.array(image.shape[1::-1]) - 1).astype(int)
        (left, top), side = corner, int(2 * reach) + 2
        bgr = _bgr(image[top : top + side, left : left + side])
        result = InsightFace(bbox=face.box - np.tile(corner, 2))
        for model in self._face_models:
            model.get(bgr, result)
        points106, points68 = (
            None if points is None else (points[:, :2] + corner).astype(np.float32)
            for points in (result.landmark_2d_106, result.landmark_3d_68)
        )
        return replace(
            face,
            landmarks=points68 if points106 is None else points106,
            landmarks68=points68,
            # insightface's z axis points at the viewer, which reverses pitch and yaw.
            pose=None if points68 is None else result.pose * [-1, -1, 1],
            age=result.age,
            gender=None if result.gender is None else "male" if result.gender else "female",
        )

    def follow(self, image: Image, face: Face) -> Face | None:
        size = int(np.clip(max(image.shape) * FOLLOW_FACE_PX / face.size, *DETECTOR_RANGE_PX))
        nearest = min(self.detect(image, size, self.min_score), key=face.distance, default=None)
        return nearest if nearest and face.distance(nearest) < MAX_FOLLOW_DISTANCE else None

    def recognizer(self) -> Recognizer | None:
        if (path := self._recognizer_file) is None:
            return None
        model = ArcFaceONNX(str(path), self.runtime.open(path))
        config = RecognizerConfig(
            size=model.input_size[0], mean=model.input_mean, std=model.input_std, threshold=MATCH_COSINE
        )
        return Recognizer(f"{self.name}/{path.stem}", path, model.session, config)


def _bgr(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)


def _model_kind(path: Path) -> str | None:
    """Tells what a pack's file does by its input and outputs, as insightface does. Names are not fixed."""
    try:
        graph = onnx.load(path).graph
        shape = [dimension.dim_value for dimension in graph.input[0].type.tensor_type.shape.dim]
    except Exception as error:  # It may be one of protobuf's errors, or the model may have no input.
        raise ModelError(f"{path} is damaged ({error}). Download the pack again.") from None
    if len(graph.output) > 1:
        return "detector" if len(graph.output) in (9, 15) else None
    kinds = {(192, 192): "landmarks", (96, 96): "attributes", (112, 112): "recognizer"}
    return kinds.get((shape[2], shape[3])) if len(shape) == 4 else None
