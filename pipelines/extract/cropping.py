"""What an extract worker does with one image or frame."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, ModelError
from talkface.pipelines.extract.head_crop import CropGeometry, components_mask, extended_mask, head_matrix
from talkface.pipelines.extract.sources import Item
from talkface.pipelines.faces.drawing import draw_points
from talkface.pipelines.faces.face import Face, rounded
from talkface.pipelines.faces.geometry import crop, transform
from talkface.pipelines.faces.models.loading import load_pack, load_recognizer
from talkface.pipelines.faces.models.pack import FacePack, detect_in_picture
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import Picture, open_picture, size_of
from talkface.pipelines.media.image.png import as_png
from talkface.pipelines.media.orientation import scaling
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.options.faces import ExtractOptions, ModelOptions
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.inference.sessions import Runtime


class CropResult(NamedTuple):
    record: dict[str, Any]
    pngs: list[dict[str, bytes]]  # for each face, by their subfolder of the output
    error: str | None = None  # why the file could not be read


@dataclass(frozen=True)
class Cropper:
    """Pickled to each worker, which loads the models when it first needs them."""

    options: ExtractOptions
    chosen: ModelOptions
    runtime: Runtime
    models: Path | None
    limits: Limits
    keep: list[Floats]  # embeddings of the reference photos
    reject: list[Floats]
    framing: CropGeometry

    def __call__(self, item: Item, _: OnProgress) -> CropResult:
        if not isinstance(item.picture, Path):
            image = to_rgb(item.picture)
            return self._cut_all(item.record, Picture(image, size_of(image)))
        try:
            with open_picture(item.picture, Context(self.limits)) as picture:
                return self._cut_all(item.record, picture)
        except InputError as error:
            return CropResult(item.record, [], str(error))

    def aligned(self, picture: Picture, matrix: Floats, landmarks68: Floats) -> Image:
        """The matrix and the points are of the full picture, though `picture.image` may be shrunk."""
        size, from_image = self.options.size, matrix @ scaling(size_of(picture.image), picture.size)
        aligned = crop(picture.image, from_image, size, cv2.BORDER_CONSTANT)
        if self.options.draw_landmarks:
            draw_points(aligned, transform(landmarks68, matrix), size / 256)
        return aligned

    def _cut_all(self, record: dict[str, Any], picture: Picture) -> CropResult:
        pack = load_pack(self.chosen.pack, self.runtime, self.models)
        cuts = [
            self._cut(picture, face.resized(size_of(picture.image), picture.size))
            for face in detect_in_picture(pack, picture, self.options)
            if self._wanted(pack, picture.image, face)
        ]
        faces = [entry for entry, _ in cuts]
        return CropResult(record | {"size": picture.size, "faces": faces}, [pngs for _, pngs in cuts])

    def _wanted(self, pack: FacePack, image: Image, face: Face) -> bool:
        if not self.keep and not self.reject:
            return True
        recognizer = load_recognizer(self.chosen.recognizer, pack, self.models)
        embedding = recognizer.embed(image, face)
        like_kept, like_rejected = (
            max((recognizer.similarity(embedding, known) for known in references), default=-float("inf"))
            for references in (self.keep, self.reject)
        )
        if like_rejected >= max(recognizer.threshold, like_kept):
            return False
        return not self.keep or like_kept >= recognizer.threshold

    def _cut(self, picture: Picture, face: Face) -> tuple[dict[str, Any], dict[str, bytes]]:
        if face.landmarks68 is None or face.pose is None:
            raise ModelError(f"The pack {self.chosen.pack} has no 68-point model: use builtin or buffalo_l.")
        size = self.options.size
        matrix = head_matrix(face.landmarks68, face.pose, size, self.framing)
        images = {".": self.aligned(picture, matrix, face.landmarks68)}
        if self.options.masks:
            points = transform(face.landmarks68, matrix)
            images["masks/components"] = components_mask(points, size)
            images["masks/extended"] = extended_mask(points, size, self.framing)
        entry = replace(face, landmarks=None).to_dict()
        entry |= {"landmarks68": rounded(face.landmarks68), "matrix": rounded(matrix, 6)}
        return entry, {subfolder: as_png(image) for subfolder, image in images.items()}
