"""Embeddings that tell people apart. A recogniser is an ONNX file and a description of how to feed it."""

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
from talkface.pipelines.errors import ModelError, list_faults
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import crop, fit_similarity
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.inference.sessions import Runtime

Point = tuple[float, float]
ARCFACE = ((38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041))
DESCRIPTION = "recognizer.json"
# One against many may differ by this share of what a pair may. Chosen by benchmarks/search_accuracy.py.
SEARCH_TOLERANCE = 0.84
# The share of pairs of different people that reach each threshold, by that benchmark's fit to dlib's ResNet.
PAIR_FALSE_MATCH_RATE = 6e-5
SEARCH_FALSE_MATCH_RATE = 1e-6
MAX_STRANGERS_NAMED = 1e-3  # This is the share of strangers that a gallery of any size may give a name.


class RecognizerConfig(BaseModel):
    """The contents of recognizer.json."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    size: int = Field(default=112, ge=16, le=1024)
    # Where the five keypoints go, in the input's pixels; by default ArcFace's places, scaled to `size`.
    template: tuple[Point, Point, Point, Point, Point] | None = None
    channels: Literal["rgb", "bgr"] = "rgb"
    mean: float | tuple[float, float, float] = 0  # the input is (pixel from 0 to 255 - mean) / std
    std: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] = 1
    metric: Literal["cosine", "euclidean"] = "cosine"
    threshold: float  # one person at this cosine or more, or at this distance or less


SFACE = RecognizerConfig(threshold=0.363)  # OpenCV's figure, for LFW


class Recognizer:
    def __init__(
        self, name: str, file: Path, session: InferenceSession, description: RecognizerConfig
    ) -> None:
        self.name, self.metric = name, description.metric
        self.threshold = description.threshold if self.metric == "cosine" else 1 - description.threshold
        self.search_threshold = 1 - SEARCH_TOLERANCE * (1 - self.threshold)
        self._file, self._session, self._description = file, session, description
        self._template = np.array(description.template or np.array(ARCFACE) * description.size / 112)
        self._input = session.get_inputs()[0]
        fed = [1, 3, description.size, description.size]
        if len(self._input.shape) != 4 or any(
            isinstance(wanted, int) and wanted != given for wanted, given in zip(self._input.shape, fed)
        ):
            raise ModelError(f"The recogniser {name} takes {self._input.shape}, but its size makes {fed}.")

    @cached_property
    def digest(self) -> str:
        """Equal for recognisers whose embeddings can be compared. Galleries store it: do not change it."""
        how = self._description
        feeding = [how.size, self._template.round(3).tolist(), how.channels, how.metric]
        scaling = [np.broadcast_to(values, 3).astype(float).tolist() for values in (how.mean, how.std)]
        return hashlib.sha256(json.dumps([file_digest(self._file), feeding, scaling]).encode()).hexdigest()

    def gallery_threshold(self, faces: int) -> float:
        """Returns the similarity at which a gallery of this many faces names few enough strangers.

        The model is that different people's similarities are independent and normally distributed. The
        false match rates at `threshold` and `search_threshold` fix the curve, and its tail is extrapolated.
        """
        rate = min(SEARCH_FALSE_MATCH_RATE, MAX_STRANGERS_NAMED / faces)
        pair_z, search_z, gallery_z = (
            -NormalDist().inv_cdf(each) for each in (PAIR_FALSE_MATCH_RATE, SEARCH_FALSE_MATCH_RATE, rate)
        )
        deviation = (self.search_threshold - self.threshold) / (search_z - pair_z)
        return self.search_threshold + deviation * (gallery_z - search_z)

    def embed(self, image: Image, face: Face) -> Floats:
        """A vector; of length one if the metric is the cosine."""
        how = self._description
        square = crop(image, fit_similarity(face.keypoints, self._template), how.size, cv2.BORDER_CONSTANT)
        pixels = ((square if how.channels == "rgb" else square[..., ::-1]) - np.array(how.mean)) / how.std
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)
        vector = self._session.run(None, {self._input.name: planes})[0].ravel()
        return vector / np.linalg.norm(vector) if self.metric == "cosine" else vector

    def similarity(self, a: Floats, b: Floats) -> float:
        """1 for the same picture, and less the less alike: the cosine, or 1 minus the distance."""
        return float(a @ b if self.metric == "cosine" else 1 - np.linalg.norm(a - b))


def load_sface(folder: Path, runtime: Runtime) -> Recognizer:
    file = folder / "face_recognition_sface_2021dec.onnx"
    return Recognizer("sface", file, runtime.open(file), SFACE)


def load_folder(folder: Path, runtime: Runtime) -> Recognizer:
    files, path = list(folder.glob("*.onnx")), folder / DESCRIPTION
    if len(files) != 1 or not path.is_file():
        raise ModelError(
            f"{folder} is not a recogniser: give sface, or a folder with one .onnx and {DESCRIPTION}."
        )
    try:
        description = RecognizerConfig.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        causes = list_faults(error.errors())
        raise ModelError(f"{path} must be UTF-8 JSON that describes the recogniser: {causes}.") from None
    return Recognizer(folder.resolve().name, files[0], runtime.open(files[0]), description)
