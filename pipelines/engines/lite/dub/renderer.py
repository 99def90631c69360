"""Gives one frame of footage a new mouth.

1. The target points are the frame's neutral shape plus the speech offsets of the retrieved exemplars,
   corrected to the exact gap and width that are wanted.
2. `skin` warps the frame's own jaw and cheeks to those points, and gives them the exemplars' shading.
3. `lips` warps the exemplars' lips and teeth to the same points, and lays them over the old ones.
"""

import numpy as np

from talkface.pipelines.arrays import AnyFloats
from talkface.pipelines.engines.lite.dub.lips import draw_lips
from talkface.pipelines.engines.lite.dub.mouth_bank import SpeakerMouthBank
from talkface.pipelines.engines.lite.dub.neutral_shape import lip_offsets, lower_face_indices
from talkface.pipelines.engines.lite.dub.retrieval import RetrievedMouths
from talkface.pipelines.engines.lite.dub.skin import STILL_POINTS, draw_skin
from talkface.pipelines.engines.lite.dub.target import Target
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP
from talkface.pipelines.media.video.yuv import Frame, to_rgb

OPAQUE_STRENGTH = 0.35  # While the new speech is weaker than this, the old mouth shows through.
MIN_WEIGHT = 0.04  # An exemplar with less cannot be seen, and is not drawn.
UPPER_EDGE, LOWER_EDGE = lower_face_indices(INNER_TOP), lower_face_indices(INNER_BOTTOM)


def dub_frame(bank: SpeakerMouthBank, image: Frame, retrieved: RetrievedMouths | None) -> list[Layer]:
    """Returns the layers of a dubbed frame. It keeps no state, so threads can dub several at once."""
    if retrieved is None:
        return [Layer(image)]
    target = _plan_target(bank, retrieved)
    face, box, lighting = draw_skin(image, target)
    draw_lips(face, box, lighting, target)
    if image.shape[2] == 4:
        # In transparent footage, the old jaw would show through a layer, so the face replaces its pixels.
        dubbed = to_rgb(image).copy()
        box.of(dubbed)[:] = face
        return [Layer(dubbed)]
    return [Layer(image), Layer(face, box.left, box.top)]


def _plan_target(bank: SpeakerMouthBank, retrieved: RetrievedMouths) -> Target:
    head, strength, lips_cm, indices, weights = retrieved
    indices, weights = indices[weights > MIN_WEIGHT], weights[weights > MIN_WEIGHT]
    weights /= weights.sum()
    opacity = min(strength / OPAQUE_STRENGTH, 1)
    exemplar_offsets = bank.heads.speech_offsets[indices]
    correction = lip_offsets(lips_cm - weights @ bank.heads.lips_cm[indices])
    speech_offsets = np.tensordot(weights, exemplar_offsets, 1) + correction
    [filmed], [points] = (
        head.filmed_points(),
        head.project(_uncross_lips(head.neutral_shape + speech_offsets)),
    )
    points = filmed + opacity * (points - filmed)
    points[STILL_POINTS] = filmed[STILL_POINTS]
    return Target(
        filmed=filmed.astype(np.float32),
        points=points.astype(np.float32),
        pixels_per_cm=float(np.linalg.norm(head.projection[0, 1])),
        exemplars=[bank.exemplars[index] for index in indices],
        weights=weights,
        stretch_cm=(speech_offsets - exemplar_offsets)[..., 0],
        opacity=opacity,
    )


def _uncross_lips(shapes: AnyFloats) -> AnyFloats:
    """Makes pressed lips thinner, in place. If their edges crossed, the line between would ripple."""
    overlap = np.maximum(shapes[:, UPPER_EDGE, 1] - shapes[:, LOWER_EDGE, 1], 0)
    shapes[:, UPPER_EDGE, 1] -= overlap / 2
    shapes[:, LOWER_EDGE, 1] += overlap / 2
    return shapes
