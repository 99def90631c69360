"""Crops the faces of one image or frame, in one of the worker processes of `extract`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from talkface.pipelines.arrays import AnyFloats, Floats, Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, ModelError
from talkface.pipelines.faces.drawing import draw_points
from talkface.pipelines.faces.face import Face, rounded
from talkface.pipelines.faces.geometry import crop, transform
from talkface.pipelines.faces.models.loading import load_pack, load_recognizer
from talkface.pipelines.faces.models.pack import FacePack, detect_in_picture
from talkface.pipelines.faceset.head_crop import CropGeometry, components_mask, extended_mask, head_matrix
from talkface.pipelines.faceset.sources import Item
from talkface.pipelines.media.image.io import Picture, open_picture, size_of
from talkface.pipelines.media.image.png import encode_png
from talkface.pipelines.media.orientation import resize_matrix
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.options.faces import ExtractOptions, ModelOptions
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.inference.sessions import Runtime


class CropResult(NamedTuple):
    """What is written for one image or frame."""

    record: dict[str, Any]
    pngs: list[dict[str, bytes]]  # These are each face's files, by their subfolder of the output.
    error: str | None = None  # This says why the file could not be read.


@dataclass(frozen=True)
class Cropper:
    """The function that each worker runs. It is pickled, so it loads the models on first use."""

    options: ExtractOptions
    model_options: ModelOptions
    runtime: Runtime
    context: Context  # It has no progress callback, which could not be pickled.
    keep: list[Floats]  # This and `reject` hold the embeddings of the reference photos.
    reject: list[Floats]
    geometry: CropGeometry

    def __call__(self, item: Item, _: OnProgress) -> CropResult:
        if not isinstance(item.picture, Path):
            image = to_rgb(item.picture)
            return self._crop_faces(item.record, Picture(image, size_of(image)))
        try:
            with open_picture(item.picture, self.context) as picture:
                return self._crop_faces(item.record, picture)
        except InputError as error:
            return CropResult(item.record, [], str(error))

    def align(self, picture: Picture, matrix: AnyFloats, landmarks68: AnyFloats) -> Image:
        """Returns an aligned face. The matrix and points refer to the full picture, even if it is shrunk."""
        size, from_image = self.options.size, matrix @ resize_matrix(size_of(picture.image), picture.size)
        aligned = crop(picture.image, from_image, size, cv2.BORDER_CONSTANT)
        if self.options.draw_landmarks:
            draw_points(aligned, transform(landmarks68, matrix), size / 256)
        return aligned

    def _crop_faces(self, record: dict[str, Any], picture: Picture) -> CropResult:
        pack = load_pack(self.model_options.pack, self.runtime, self.context.models)
        crops = [
            self._crop_face(picture, face.resized(size_of(picture.image), picture.size))
            for face in detect_in_picture(pack, picture, self.options)
            if self._is_wanted(pack, picture.image, face)
        ]
        faces = [entry for entry, _ in crops]
        return CropResult(record | {"size": picture.size, "faces": faces}, [pngs for _, pngs in crops])

    def _is_wanted(self, pack: FacePack, image: Image, face: Face) -> bool:
        """Tells whether the reference photos allow a face. If it matches both kinds, the nearer wins."""
        if not self.keep and not self.reject:
            return True
        recognizer = load_recognizer(self.model_options.recognizer, pack, self.context.models)
        embedding = recognizer.embed(image, face)
        to_keep, to_reject = (
            max((recognizer.similarity(embedding, known) for known in references), default=-float("inf"))
            for references in (self.keep, self.reject)
        )
        if to_reject >= max(recognizer.threshold, to_keep):
            return False
        return not self.keep or to_keep >= recognizer.threshold

    def _crop_face(self, picture: Picture, face: Face) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Returns a face's entry in the alignments, and its files by subfolder."""
        if face.landmarks68 is None or face.pose is None:
            raise ModelError(
                f"The pack {self.model_options.pack} has no 68-point model: use builtin or buffalo_l."
            )
        size = self.options.size
        matrix = head_matrix(face.landmarks68, face.pose, size, self.geometry)
        images = {".": self.align(picture, matrix, face.landmarks68)}
        if self.options.masks:
            points = transform(face.landmarks68, matrix)
            images["masks/components"] = components_mask(points, size)
            images["masks/extended"] = extended_mask(points, size, self.geometry)
        entry = replace(face, landmarks=None).to_dict()
        entry |= {"landmarks68": rounded(face.landmarks68), "matrix": rounded(matrix, 6)}
        return entry, {subfolder: encode_png(image) for subfolder, image in images.items()}
