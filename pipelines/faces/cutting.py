"""What an extract worker does with one image or frame."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.errors import InputError, ModelError
from talkface.pipelines.faces.aligning import MASKS, head_matrix
from talkface.pipelines.faces.drawing import draw_points
from talkface.pipelines.faces.face import Face, rounded
from talkface.pipelines.faces.geometry import crop, transform
from talkface.pipelines.faces.loading import load_pack, load_recognizer
from talkface.pipelines.faces.options import ExtractOptions, ModelOptions
from talkface.pipelines.faces.pack import Pack, search
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image import as_png, read_image
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.sessions import Runtime


class Item(NamedTuple):
    record: dict[str, Any]  # the start of its line in the alignments: name, stem…
    picture: Path | Image


class Cut(NamedTuple):
    record: dict[str, Any]
    files: dict[str, bytes]  # by their place in the output folder
    error: str | None = None  # why the file could not be read


@dataclass(frozen=True)
class Cutter:
    """Pickled to each worker, which loads the models when it first needs them."""

    options: ExtractOptions
    chosen: ModelOptions
    runtime: Runtime
    models: Path | None
    limits: Limits
    keep: list[Floats]  # embeddings of the reference photos
    reject: list[Floats]

    def __call__(self, item: Item, _: OnProgress) -> Cut:
        try:
            image = read_image(item.picture, self.limits) if isinstance(item.picture, Path) else item.picture
        except InputError as error:
            return Cut(item.record, {}, str(error))
        pack = load_pack(self.chosen.pack, self.runtime, self.models)
        faces = search(pack, image, **self.options.searching())
        entries = []
        files: dict[str, bytes] = {}
        for index, face in enumerate(face for face in faces if self._wanted(pack, image, face)):
            entry, pictures = self._cut(image, face, f"{item.record['stem']}_{index}.png")
            entries.append(entry)
            files |= {name: as_png(picture) for name, picture in pictures.items()}
        return Cut(item.record | {"size": image.shape[1::-1], "faces": entries}, files)

    def _wanted(self, pack: Pack, image: Image, face: Face) -> bool:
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

    def _cut(self, image: Image, face: Face, name: str) -> tuple[dict[str, Any], dict[str, Image]]:
        if face.landmarks68 is None or face.pose is None:
            raise ModelError(f"The pack {self.chosen.pack} has no 68-point model: use builtin or buffalo_l.")
        size = self.options.size
        matrix = head_matrix(face.landmarks68, face.pose, size)
        aligned, points = crop(image, matrix, size, cv2.BORDER_CONSTANT), transform(face.landmarks68, matrix)
        if self.options.draw_landmarks:
            draw_points(aligned, points, size / 256)
        pictures = {name: aligned}
        if self.options.masks:
            pictures |= {f"masks/{kind}/{name}": mask(points, size) for kind, mask in MASKS.items()}
        entry = {"file": name, **replace(face, landmarks=None).to_dict()}
        return entry | {"landmarks68": rounded(face.landmarks68), "matrix": rounded(matrix, 6)}, pictures
