"""An image in, its faces out; and whether two images show one person."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.errors import InputError, NoFaceError
from talkface.pipelines.faces.drawing import annotate
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.loading import choose_runtime, load_pack, load_recognizer
from talkface.pipelines.faces.options import AnalyzeOptions, CompareOptions, ModelOptions
from talkface.pipelines.faces.pack import search
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image import read_image

Source = Path | str | Image  # a file, or RGB uint8 [height, width, 3]


@dataclass(frozen=True)
class Analysis:
    file: str | None  # None for an array
    image: Image = field(repr=False)  # upright, as the coordinates are
    faces: list[Face]  # largest first
    pack: str
    provider: str

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {
            "file": self.file,
            "size": list(self.image.shape[1::-1]),
            "pack": self.pack,
            "provider": self.provider,
            "faces": [face.to_dict() for face in self.faces],
        }

    def annotated(self) -> Image:
        """The picture with the faces drawn on it."""
        return annotate(self.image, self.faces)


@dataclass(frozen=True)
class Comparison:
    similarity: float  # 1 for the same picture: the cosine, or 1 minus the Euclidean distance
    threshold: float
    same: bool  # similarity >= threshold
    metric: str
    recognizer: str
    faces: tuple[int, int]  # how many each image has

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return asdict(self)


def analyze(
    image: Source, *, models: Path | None = None, limits: Limits = Limits(), **options: Any
) -> Analysis:
    """Finds and measures every face. An image without one gives an empty list, not an error.

    `options` are the fields of `ModelOptions` and `AnalyzeOptions`. Models stay loaded between calls.
    """
    chosen = ModelOptions.take(options)
    wanted = AnalyzeOptions.parse(options)
    picture = _read(image, limits)
    pack = load_pack(chosen.pack, choose_runtime(chosen), models)
    recognizer = load_recognizer(chosen.recognizer, pack, models) if wanted.embeddings else None
    faces = search(pack, picture, **wanted.searching())
    if recognizer:
        faces = pack.runtime.map(lambda face: replace(face, embedding=recognizer.embed(picture, face)), faces)
    if not wanted.landmarks:
        faces = [replace(face, landmarks=None) for face in faces]
    file = None if isinstance(image, np.ndarray) else str(image)
    return Analysis(file, picture, faces, pack.name, pack.runtime.provider)


def compare(
    a: Source, b: Source, *, models: Path | None = None, limits: Limits = Limits(), **options: Any
) -> Comparison:
    """Whether a face in each image, the largest by default, is the same person.

    `options` are the fields of `ModelOptions` and `CompareOptions`.
    """
    chosen = ModelOptions.take(options)
    wanted = CompareOptions.parse(options)
    pack = load_pack(chosen.pack, choose_runtime(chosen), models)

    def pick(source: Source, index: int, which: str) -> tuple[Image, Face, int]:
        picture = _read(source, limits)
        faces = search(pack, picture, **wanted.searching())
        name = f"the {which} image" if isinstance(source, np.ndarray) else Path(source).name
        if not faces:
            raise NoFaceError(f"No face was found in {name}: use a picture with a clear view of the face.")
        if index >= len(faces):
            raise NoFaceError(f"There is no face {index} in {name}: it has {len(faces)}, counted from 0.")
        return picture, faces[index], len(faces)

    first, second = pick(a, wanted.face_a, "first"), pick(b, wanted.face_b, "second")
    recognizer = load_recognizer(chosen.recognizer, pack, models)
    similarity = recognizer.similarity(recognizer.embed(*first[:2]), recognizer.embed(*second[:2]))
    return Comparison(
        similarity=similarity,
        threshold=recognizer.threshold,
        same=similarity >= recognizer.threshold,
        metric=recognizer.metric,
        recognizer=recognizer.name,
        faces=(first[2], second[2]),
    )


def _read(image: Source, limits: Limits) -> Image:
    if not isinstance(image, np.ndarray):
        return read_image(Path(image), limits)
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise InputError(
            f"An image must be RGB uint8 [height, width, 3], not {image.dtype} {list(image.shape)}."
        )
    return np.ascontiguousarray(image)
