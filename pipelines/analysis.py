"""Finds and measures the faces in an image, and tells whether two images show the same person."""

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
from talkface.pipelines.faces.models.loading import load_recognizer, pack_for, recognizer_for
from talkface.pipelines.faces.models.pack import FacePack, detect_in_picture
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import Picture, open_picture, size_of
from talkface.pipelines.options.faces import AnalyzeOptions, CompareOptions, ModelOptions
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.runtime.files import StrPath, optional_path

Source = Path | str | Picture | Image  # This is a file, an open picture, or RGB uint8 [height, width, 3].
# So many pictures of a collection are analysed at once. Each may take 300 MB in the detector.
PICTURES_AT_ONCE = 2


@dataclass(frozen=True)
class Analysis:
    """The faces of one image, as `analyze` returns them."""

    file: str | None  # It is None if the image was an array.
    size: tuple[int, int]  # The coordinates are in this width and height, of the upright picture.
    image: Image = field(repr=False)  # This is the upright picture, shrunk if it is very large.
    faces: list[Face]  # The largest comes first.
    pack: str
    provider: str

    @property
    def name(self) -> str:
        """Returns what messages call the image."""
        return Path(self.file).name if self.file else "the image"

    def to_dict(self) -> dict[str, Any]:
        """Returns the result, ready for JSON."""
        return {
            "file": self.file,
            "size": list(self.size),
            "pack": self.pack,
            "provider": self.provider,
            "faces": [face.to_dict() for face in self.faces],
        }

    def embed(self, face: Face, recognizer: Recognizer) -> Floats:
        """Returns the embedding of one of `faces`."""
        return recognizer.embed(self.image, face.resized(self.size, size_of(self.image)))

    def annotated(self) -> Image:
        """Returns a copy of `image` with the faces drawn on it."""
        return annotate(self.image, [face.resized(self.size, size_of(self.image)) for face in self.faces])


@dataclass(frozen=True)
class Comparison:
    """How alike two faces are, as `compare` returns it."""

    similarity: float  # This is the cosine, or 1 minus the Euclidean distance. Equal pictures give 1.
    threshold: float
    same: bool  # It is true if the similarity reaches the threshold.
    metric: str
    recognizer: str
    faces: tuple[int, int]  # This counts the faces in each image.

    def to_dict(self) -> dict[str, Any]:
        """Returns the result, ready for JSON."""
        return asdict(self)


def analyze(
    image: Source,
    *,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    **options: Any,
) -> Analysis:
    """Finds and measures every face. An image without one gives an empty list, not an error.

    `options` are the fields of `ModelOptions` and `AnalyzeOptions`. Models stay loaded between calls.
    `on_progress` is called only in a crowd, or while other threads' pictures fill the memory for decoding.
    """
    context = Context(limits, optional_path(models), on_progress)
    return analyze_image(image, ModelOptions.take(options), AnalyzeOptions.parse(options), context)


def analyze_image(
    image: Source, model_options: ModelOptions, options: AnalyzeOptions, context: Context
) -> Analysis:
    """Does the work of `analyze`, for callers whose options are already parsed."""
    with _open_source(image, context) as picture:
        pack = load_models(model_options, context.models)
        faces = detect_in_picture(pack, picture, options, context.on_progress)
        if options.embeddings:
            embed = partial(recognizer_for(model_options, context.models).embed, picture.image)
            vectors = pack.runtime.map(embed, faces, context.on_progress)
            faces = [replace(face, embedding=vector) for face, vector in zip(faces, vectors)]
    if not options.landmarks:
        faces = [replace(face, landmarks=None) for face in faces]
    faces = [face.resized(size_of(picture.image), picture.size) for face in faces]
    file = None if picture.path is None else image if isinstance(image, str) else str(picture.path)
    return Analysis(file, picture.size, picture.image, faces, pack.name, pack.runtime.provider)


def load_models(options: ModelOptions, models: Path | None) -> FacePack:
    """Loads and returns the face pack. A recogniser that the options name is loaded too, to validate it."""
    pack = pack_for(options, models)
    if options.recognizer:
        load_recognizer(options.recognizer, pack, models)
    return pack


def compare(
    a: Source,
    b: Source,
    *,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    **options: Any,
) -> Comparison:
    """Tells whether a face in each image, the largest by default, is the same person.

    `options` are the fields of `ModelOptions` and `CompareOptions`. `on_progress` is as in `analyze`.
    """
    model_options, parsed = ModelOptions.take(options), CompareOptions.parse(options)
    context = Context(limits, optional_path(models), on_progress)
    pack = pack_for(model_options, context.models)

    def embed(source: Source, index: int, ordinal: str) -> tuple[Floats, int]:
        """Returns the embedding of one face, and how many faces the image has."""
        with _open_source(source, context) as picture:
            faces = detect_in_picture(pack, picture, parsed, on_progress)
            face = choose_face(faces, index, picture.path.name if picture.path else f"the {ordinal} image")
            return recognizer_for(model_options, context.models).embed(picture.image, face), len(faces)

    first, faces_a = embed(a, parsed.face_a, "first")
    second, faces_b = embed(b, parsed.face_b, "second")
    recognizer = recognizer_for(model_options, context.models)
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
    """Returns face number `index`, or raises a `NoFaceError` that calls the picture `name`."""
    if not faces:
        raise NoFaceError(f"No face was found in {name}: use a picture with a clear view of the face.")
    if index >= len(faces):
        raise NoFaceError(f"There is no face {index} in {name}: it has {len(faces)}, counted from 0.")
    return faces[index]


def _open_source(source: Source, context: Context) -> AbstractContextManager[Picture]:
    """Opens a file, or validates an array."""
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
