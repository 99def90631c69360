"""Computes the embeddings that tell people apart.

A recogniser is an ONNX file and a configuration that says how its input is prepared.
"""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from statistics import NormalDist
from typing import Literal

import cv2
import numpy as np
from onnxruntime import InferenceSession
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.errors import ModelError, describe_field_errors
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import crop, fit_similarity
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.inference.sessions import Runtime

Point = tuple[float, float]
# These are the positions of the five keypoints in ArcFace's input of 112 pixels.
ARCFACE = ((38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041))
CONFIG_NAME = "recognizer.json"
# A search among many faces accepts this fraction of the distance that a comparison of two accepts.
# The value comes from benchmarks/search_accuracy.py.
SEARCH_TOLERANCE = 0.84
# These fractions of the pairs of different people reach each threshold, by that benchmark's fit to dlib.
PAIR_FALSE_MATCH_RATE = 6e-5
SEARCH_FALSE_MATCH_RATE = 1e-6
MAX_FALSE_IDENTIFICATION_RATE = 1e-3  # A gallery of any size may give a name to this fraction of strangers.


class RecognizerConfig(BaseModel):
    """The contents of recognizer.json, which say how to prepare the input and compare embeddings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    size: int = Field(default=112, ge=16, le=1024)
    # The five keypoints are aligned to these pixels of the input. The default is ARCFACE, scaled to `size`.
    template: tuple[Point, Point, Point, Point, Point] | None = None
    channels: Literal["rgb", "bgr"] = "rgb"
    mean: float | tuple[float, float, float] = 0  # The input is (pixel - mean) / std, for pixels of 0 to 255.
    std: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] = 1
    metric: Literal["cosine", "euclidean"] = "cosine"
    threshold: float  # Two faces match at this cosine or more, or at this distance or less.


SFACE = RecognizerConfig(threshold=0.363)  # This is OpenCV's figure for LFW.


class Recognizer:
    """A face recognition network. Its thresholds are on the scale of `similarity`."""

    def __init__(self, name: str, file: Path, session: InferenceSession, config: RecognizerConfig) -> None:
        self.name, self.metric = name, config.metric
        self.threshold = config.threshold if self.metric == "cosine" else 1 - config.threshold
        self.search_threshold = 1 - SEARCH_TOLERANCE * (1 - self.threshold)
        self._file, self._session, self._config = file, session, config
        self._template = np.array(config.template or np.array(ARCFACE) * config.size / 112)
        self._input = session.get_inputs()[0]
        shape = [1, 3, config.size, config.size]
        if len(self._input.shape) != 4 or any(
            isinstance(length, int) and length != given for length, given in zip(self._input.shape, shape)
        ):
            raise ModelError(f"The recogniser {name} takes {self._input.shape}, but its size makes {shape}.")

    @cached_property
    def digest(self) -> str:
        """Returns a hash that is equal for recognisers whose embeddings can be compared.

        Galleries store it, so the way it is computed must not change.
        """
        config = self._config
        inputs = [config.size, self._template.round(3).tolist(), config.channels, config.metric]
        scaling = [np.broadcast_to(values, 3).astype(float).tolist() for values in (config.mean, config.std)]
        return hashlib.sha256(json.dumps([file_digest(self._file), inputs, scaling]).encode()).hexdigest()

    def gallery_threshold(self, faces: int) -> float:
        """Returns the similarity at which a gallery of this many faces names few enough strangers.

        The model is that different people's similarities are independent and normally distributed. The
        false match rates at `threshold` and `search_threshold` fix the curve, and its tail is extrapolated.
        """
        rate = min(SEARCH_FALSE_MATCH_RATE, MAX_FALSE_IDENTIFICATION_RATE / faces)
        pair_z = -NormalDist().inv_cdf(PAIR_FALSE_MATCH_RATE)
        search_z = -NormalDist().inv_cdf(SEARCH_FALSE_MATCH_RATE)
        gallery_z = -NormalDist().inv_cdf(rate)
        deviation = (self.search_threshold - self.threshold) / (search_z - pair_z)
        return self.search_threshold + deviation * (gallery_z - search_z)

    def embed(self, image: Image, face: Face) -> Floats:
        """Returns the face's embedding, which has unit length if the metric is the cosine."""
        config = self._config
        square = crop(image, fit_similarity(face.keypoints, self._template), config.size, cv2.BORDER_CONSTANT)
        pixels = (
            (square if config.channels == "rgb" else square[..., ::-1]) - np.array(config.mean)
        ) / config.std
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)
        vector = self._session.run(None, {self._input.name: planes})[0].ravel()
        return vector / np.linalg.norm(vector) if self.metric == "cosine" else vector

    def similarity(self, a: Floats, b: Floats) -> float:
        """Returns the cosine of two embeddings, or 1 minus their distance. Equal embeddings give 1."""
        return float(a @ b if self.metric == "cosine" else 1 - np.linalg.norm(a - b))


def load_sface(folder: Path, runtime: Runtime) -> Recognizer:
    """Loads OpenCV's SFace from the folder of its download."""
    file = folder / "face_recognition_sface_2021dec.onnx"
    return Recognizer("sface", file, runtime.open(file), SFACE)


def load_recognizer_folder(folder: Path, runtime: Runtime) -> Recognizer:
    """Loads a recogniser from a folder that holds one .onnx file and recognizer.json."""
    files, path = list(folder.glob("*.onnx")), folder / CONFIG_NAME
    if len(files) != 1 or not path.is_file():
        raise ModelError(
            f"{folder} is not a recogniser: give sface, or a folder with one .onnx and {CONFIG_NAME}."
        )
    try:
        config = RecognizerConfig.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        causes = describe_field_errors(error.errors())
        raise ModelError(f"{path} must be UTF-8 JSON that describes the recogniser: {causes}.") from None
    return Recognizer(folder.resolve().name, files[0], runtime.open(files[0]), config)
