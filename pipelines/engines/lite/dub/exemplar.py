"""One mouth that was cut out of a frame: its lips at full size, and a thumbnail of the skin around them."""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Image
from talkface.pipelines.engines.lite.dub.neutral_shape import lower_face_indices
from talkface.pipelines.faces.landmarks import MOUTH_REGION, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame, to_rgb

LIP_OUTLINE = lower_face_indices(OUTER_TOP + OUTER_BOTTOM[::-1])
SKIN_OUTLINE = lower_face_indices(MOUTH_REGION)
MARGIN_CM = 1.2  # This much of the picture is kept around each outline.
MAX_LIP_PIXELS_PER_CM = 70  # Larger lips are reduced to this.
SKIN_PIXELS_PER_CM = 8  # The thumbnail is this coarse, since it supplies only light and shade.


class Patch(NamedTuple):
    """A part of a frame."""

    image: Image  # RGB.
    points: AnyFloats  # [len(LOWER_FACE_POINTS), 2], in the pixels of `image`.


class Exemplar(NamedTuple):
    lips: Patch
    skin: Patch
    axis: Doubles  # [2]: a centimetre along the head's x axis, in the pixels of `lips`.
    detail: float  # This is `measure_lip_detail` of the lips.


def cut_exemplar(frame: Frame, points: AnyFloats, projection: AnyFloats) -> Exemplar:
    """Cuts out the mouth at `points`. The rows of `projection` [3, 2] are the head's axes in the frame."""
    pixels_per_cm = float(np.linalg.norm(projection[1]))
    lip_scale, skin_scale = (min(1, n / pixels_per_cm) for n in (MAX_LIP_PIXELS_PER_CM, SKIN_PIXELS_PER_CM))
    lips = _cut(frame, points, LIP_OUTLINE, MARGIN_CM * pixels_per_cm, lip_scale)
    skin = _cut(frame, points, SKIN_OUTLINE, MARGIN_CM * pixels_per_cm, skin_scale)
    return Exemplar(lips, skin, projection[0] * lip_scale, measure_lip_detail(lips))


def measure_lip_detail(lips: Patch) -> float:
    """Returns the detail in the box that just holds the lips."""
    box = Box.around(lips.points[LIP_OUTLINE]).within(Box(0, 0, *lips.image.shape[1::-1]))
    return measure_detail(box.of(lips.image))


def measure_detail(image: Image) -> float:
    """Returns the standard deviation of the Laplacian, in grey levels."""
    laplacian = cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    return float(cv2.meanStdDev(laplacian)[1].item())


def _cut(frame: Frame, points: AnyFloats, outline: list[int], margin: float, scale: float) -> Patch:
    box = Box.around(points[outline], margin).within(Box(0, 0, *frame.shape[1::-1]))
    image = cv2.resize(to_rgb(frame, box), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Patch(image, ((points - (box.left, box.top) + 0.5) * scale - 0.5).astype(np.float32))
