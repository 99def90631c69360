"""An image in, its faces out; and whether two images show one person."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, NoFaceError
from talkface.pipelines.faces.drawing import annotate
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.loading import choose_runtime, load_pack, load_recognizer
from talkface.pipelines.faces.models.pack import detect_in_picture
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import Picture, open_picture, size_of
from talkface.pipelines.options.faces import AnalyzeOptions, CompareOptions, ModelOptions
from talkface.pipelines.progress import OnProgress, ignore
from talkface.pipelines.runtime.files import optional_path

Source = Path | str | Picture | Image  # a file, open or not, or RGB uint8 [height, width, 3]


@dataclass(frozen=True)
class Analysis:
    file: str | None  # None for an array
    size: tuple[int, int]  # the width and height of the upright picture, which the coordinates are in
    image: Image = field(repr=False)  # what was searched: that picture, shrunk if it is very large
    faces: list[Face]  # largest first
    pack: str
    provider: str

    @property
    def name(self) -> str:
        """For messages."""
        return Path(self.file).name if self.file else "the image"

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {
            "file": self.file,
            "size": list(self.size),
            "pack": self.pack,
            "provider": self.provider,
            "faces": [face.to_dict() for face in self.faces],
        }

    def embed(self, face: Face, recognizer: Recognizer) -> Floats:
        return recognizer.embed(self.image, face.resized(self.size, size_of(self.image)))

    def annotated(self) -> Image:
        """`image` with the faces drawn on it."""
        return annotate(self.image, [face.resized(self.size, size_of(self.image)) for face in self.faces])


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
    image: Source,
    *,
    models: Path | str | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Analysis:
    """Finds and measures every face. An image without one gives an empty list, not an error.

    `options` are the fields of `ModelOptions` and `AnalyzeOptions`. Models stay loaded between calls.
    `on_progress` is called only in a crowd, or while other threads' pictures fill the memory for decoding.
    """
    chosen = ModelOptions.take(options)
    wanted = AnalyzeOptions.parse(options)
    folder = optional_path(models)
    with _opened(image, Context(limits, on_progress=on_progress)) as picture:
        pack = load_pack(chosen.pack, choose_runtime(chosen), folder)
        if chosen.recognizer or wanted.embeddings:  # a wrong name is an error, whether or not it is used
            recognizer = load_recognizer(chosen.recognizer, pack, folder)
        faces = detect_in_picture(pack, picture, wanted, on_progress)
        if wanted.embeddings:
            embeddings = pack.runtime.map(partial(recognizer.embed, picture.image), faces, on_progress)
            faces = [replace(face, embedding=embedding) for face, embedding in zip(faces, embeddings)]
    if not wanted.landmarks:
        faces = [replace(face, landmarks=None) for face in faces]
    faces = [face.resized(size_of(picture.image), picture.size) for face in faces]
    file = None if picture.path is None else image if isinstance(image, str) else str(picture.path)
    return Analysis(file, picture.size, picture.image, faces, pack.name, pack.runtime.provider)


def compare(
    a: Source,
    b: Source,
    *,
    models: Path | str | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Comparison:
    """Whether a face in each image, the largest by default, is the same person.

    `options` are the fields of `ModelOptions` and `CompareOptions`. `on_progress` is as in `analyze`.
    """
    chosen = ModelOptions.take(options)
    wanted = CompareOptions.parse(options)
    folder = optional_path(models)
    pack = load_pack(chosen.pack, choose_runtime(chosen), folder)

    def embed(source: Source, index: int, which: str) -> tuple[Floats, int]:
        with _opened(source, Context(limits, on_progress=on_progress)) as picture:
            faces = detect_in_picture(pack, picture, wanted, on_progress)
            name = picture.path.name if picture.path else f"the {which} image"
            face = choose_face(faces, index, name)
            return load_recognizer(chosen.recognizer, pack, folder).embed(picture.image, face), len(faces)

    first, faces_a = embed(a, wanted.face_a, "first")
    second, faces_b = embed(b, wanted.face_b, "second")
    recognizer = load_recognizer(chosen.recognizer, pack, folder)
    similarity = recognizer.similarity(first, second)
    return Comparison(
        similarity=similarity,
        threshold=recognizer.threshold,
        same=similarity >= recognizer.threshold,
        metric=recognizer.metric,
        recognizer=recognizer.name,
        faces=(faces_a, faces_b),
    )


def choose_face(faces: list[Face], index: int, name: str) -> Face:
    """`name` is their picture's, for a refusal."""
    if not faces:
        raise NoFaceError(f"No face was found in {name}: use a picture with a clear view of the face.")
    if index >= len(faces):
        raise NoFaceError(f"There is no face {index} in {name}: it has {len(faces)}, counted from 0.")
    return faces[index]


def _opened(source: Source, context: Context) -> AbstractContextManager[Picture]:
    if isinstance(source, Picture):
        return nullcontext(source)
    if isinstance(source, str | PathLike):
        return open_picture(Path(source), context)
    if not isinstance(source, np.ndarray):
        raise InputError(f"An image must be a path or an RGB uint8 array, not {type(source).__name__}.")
    if source.dtype != np.uint8 or source.shape[2:] != (3,) or not source.size:
        raise InputError(
            f"An image must be RGB uint8 [height, width, 3], not {source.dtype} {list(source.shape)}."
        )
    return nullcontext(Picture(np.ascontiguousarray(source), size_of(source)))
