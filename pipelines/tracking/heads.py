"""Small upright pictures of heads, which tell people apart and serve as their thumbnails."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import canonical_mesh, crop, fit_similarity
from talkface.pipelines.faces.landmarks import NUM_POINTS, NUM_SURFACE_POINTS
from talkface.pipelines.faces.models.mesh import keypoints
from talkface.pipelines.faces.models.recognizer import Recognizer

HEAD_CROP_PIXELS = 160
HEAD_CROP_CM = 26  # The crop's side covers this much of the canonical head.
DESCRIPTOR_PIXELS = 24  # A head is shrunk to this side for its colour descriptor.

_CANONICAL_KEYPOINTS_CM = keypoints(np.pad(canonical_mesh(), ((0, NUM_POINTS - NUM_SURFACE_POINTS), (0, 0))))
_TEMPLATE = _CANONICAL_KEYPOINTS_CM * HEAD_CROP_PIXELS / HEAD_CROP_CM + HEAD_CROP_PIXELS / 2


@dataclass(frozen=True, eq=False)
class HeadCrop:
    image: Image
    keypoints: Floats  # [5, 2], in the crop's pixels.

    def embedding(self, recognizer: Recognizer) -> Floats:
        return recognizer.embed(self.image, Face(np.zeros(4, np.float32), 1, self.keypoints))

    def colour_descriptor(self) -> Floats:
        """Returns a unit vector of the head's colours. Two agree only in much the same pose and light."""
        inner = self.image[: HEAD_CROP_PIXELS * 7 // 8, HEAD_CROP_PIXELS // 5 : -HEAD_CROP_PIXELS // 5]
        size = (DESCRIPTOR_PIXELS, DESCRIPTOR_PIXELS)
        small = cv2.resize(inner, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        centred = (small - small.mean((0, 1))).ravel()
        return centred / (np.linalg.norm(centred) + 1e-6)

    def to_jpeg(self) -> bytes:
        return cv2.imencode(".jpg", self.image[..., ::-1])[1].tobytes()


@dataclass(frozen=True, eq=False)
class CompressedHead:
    """A `HeadCrop` that is kept as a JPEG, because long footage has thousands of tracks."""

    jpeg: bytes
    keypoints: Floats
    _vectors: dict[Recognizer | None, Floats] = field(default_factory=dict)

    def vector(self, recognizer: Recognizer | None) -> Floats:
        """Returns the head's embedding, or its colour descriptor if there is no recogniser."""
        if recognizer not in self._vectors:
            image = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
            head = HeadCrop(image, self.keypoints)
            self._vectors[recognizer] = head.embedding(recognizer) if recognizer else head.colour_descriptor()
        return self._vectors[recognizer]


def crop_head(image: Image, face: Face) -> HeadCrop:
    matrix = fit_similarity(face.keypoints, _TEMPLATE)
    return HeadCrop(crop(image, matrix, HEAD_CROP_PIXELS), cv2.transform(face.keypoints[None], matrix)[0])


def frontality(keypoints: AnyFloats) -> float:
    """Returns 1 if the nose is midway between the eyes, falling to 0 where it is in line with one."""
    left, right, nose = keypoints[:3]
    across = right - left
    nose_position = float((nose - left) @ across / (across @ across + 1e-6))
    return max(0, 1 - 2 * abs(nose_position - 0.5))
