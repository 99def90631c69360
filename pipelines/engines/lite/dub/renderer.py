"""Gives a frame of footage a new mouth: it warps the jaw, and blends in the nearest of the person's own."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.dub.mouth_bank import MOUTH_REGION_POINTS
from talkface.pipelines.engines.lite.dub.neutral_shape import by_lips
from talkface.pipelines.engines.lite.dub.prepared import FootageParts
from talkface.pipelines.engines.lite.dub.retrieval import RetrievedMouths
from talkface.pipelines.engines.lite.mouth.jaw import thin_plate
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.faces.geometry import transform
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, JAW, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image.alpha import on_white, recolour
from talkface.pipelines.media.image.raster import Box, alpha_blend, blur, push_pull_fill
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.tracking.footage import CHEEKBONES, LOWER_FACE_POINTS, NOSE


def _among(points: list[int]) -> list[int]:
    return [LOWER_FACE_POINTS.index(point) for point in dict.fromkeys(points)]


STILL = _among([*NOSE, *CHEEKBONES])
MOVING = _among(
    [
        *INNER_TOP[1::2],
        *INNER_BOTTOM[1::2],
        *OUTER_TOP[::2],
        0,
        *OUTER_BOTTOM[1::2],
        *JAW[1::2],
        205,
        425,
        192,
        416,
    ]
)
LIPS = _among([*OUTER_TOP, *OUTER_BOTTOM[::-1]])
# Around the lower face, in the canonical face's centimetres: nothing beyond it is touched.
RIM_CM = np.array(
    [
        [-9.5, 0, 2],
        [-9.5, 6, 2],
        [-7, 11.5, 0],
        [0, 14, -2],
        [7, 11.5, 0],
        [9.5, 6, 2],
        [9.5, 0, 2],
        [0, -0.5, -6],
    ],
    np.float32,
)
JAW_GRID, MOUTH_GRID = (20, 20), (36, 36)  # the warps are worked out at these sizes and enlarged
RIM_FADE_CM, FEATHER_CM, LIP_MARGIN_CM = 0.7, 0.3, 0.25
MIN_WEIGHT = 0.03  # a mouth with less is not worth its warp
COLOUR_BLUR_CM, MAX_GAIN = 0.9, 1.6
BLEND_STRENGTH = 0.35  # while the new speech is weaker than this, the old pixels show through


def dub_frame(speaker: FootageParts, image: Frame, choice: RetrievedMouths | None) -> list[Layer]:
    """Frames share nothing, so threads can work on several at once."""
    if choice is None:
        return [Layer(image)]
    head, strength, wanted, chosen, weights = choice
    donors = speaker.mouths.heads[chosen]
    speech = np.tensordot(weights, donors.speech, 1) + by_lips(wanted - weights @ donors.lips)
    [filmed], [target] = head.points(), head.place(head.silent + speech)
    target = filmed + min(strength / BLEND_STRENGTH, 1) * (target - filmed)
    target[STILL] = filmed[STILL]

    pixels_per_cm, [rim] = float(np.linalg.norm(head.axes[0, 1])), head.place(RIM_CM)
    box = Box.around(rim).within(Box(0, 0, *image.shape[1::-1]))
    face = _move_jaw(to_rgb(image, box), box, filmed, target, rim, pixels_per_cm)
    muzzle = Box.around(target[MOUTH_REGION_POINTS], 2 * FEATHER_CM * pixels_per_cm).within(box)
    mouth = _blend_mouths(speaker, chosen, weights, target, muzzle, pixels_per_cm)
    under = Box(*np.subtract(muzzle, box[:2] * 2)).of(face)
    recolour(
        under, _join(on_white(under), mouth, muzzle, target, pixels_per_cm, min(strength / BLEND_STRENGTH, 1))
    )
    if image.shape[2] == 4:  # as a layer, the new jaw would let the old one show through
        dubbed = to_rgb(image).copy()
        box.of(dubbed)[:] = face
        return [Layer(dubbed)]
    return [Layer(image), Layer(face, box.left, box.top)]


def _warps(points: Floats, values: Floats, box: Box, size: tuple[int, int], pixels_per_cm: float) -> Floats:
    """[*size[::-1], k]: smooth functions over the box, through `values` [n, k] at `points` [n, 2]."""
    centre = points.mean(0)
    points, grid = (
        (each - centre).astype(np.float32) / np.float32(pixels_per_cm) for each in (points, box.grid(size))
    )
    return thin_plate(points[None], values[None], grid.reshape(-1, 2)).reshape(*size[::-1], -1)


def _move_jaw(
    image: Image, box: Box, filmed: Floats, target: Floats, rim: Floats, pixels_per_cm: float
) -> Image:
    """`image` is what lies in the box."""
    points = np.vstack([target[STILL + MOVING], rim])
    shifts = _warps(
        points, np.vstack([(filmed - target)[STILL + MOVING], 0 * rim]), box, JAW_GRID, pixels_per_cm
    )
    shifts *= smoothstep(_mask(rim, box, JAW_GRID, RIM_FADE_CM * pixels_per_cm), 0.6, 1)[..., None]
    grid = cv2.merge(np.meshgrid(*(np.arange(length, dtype=np.float32) for length in box.size)))
    sources = cv2.add(cv2.resize(shifts, box.size), grid)
    return cv2.remap(image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _blend_mouths(
    speaker: FootageParts, chosen: Floats, weights: Floats, target: Floats, box: Box, pixels_per_cm: float
) -> Image:
    patches = [speaker.mouths.bank.pictures[index] for index in chosen]
    theirs = np.hstack([transform(patch.points[STILL + MOVING], patch.matrix) for patch in patches])
    warps = _warps(target[STILL + MOVING], theirs, box, MOUTH_GRID, pixels_per_cm)
    blend, total = None, 0.0
    for index, (patch, weight) in enumerate(zip(patches, weights.tolist())):
        if weight > MIN_WEIGHT:
            sources = cv2.resize(warps[..., 2 * index : 2 * index + 2], box.size)
            mouth = cv2.remap(patch.image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            total += weight
            blend = (
                mouth
                if blend is None
                else cv2.addWeighted(blend, 1 - weight / total, mouth, weight / total, 0)
            )
    assert blend is not None
    return blend


def _join(face: Image, mouth: Image, box: Box, target: Floats, pixels_per_cm: float, opacity: float) -> Image:
    """The mouth over the face, with its colours matched on the skin around the lips."""
    inside = _mask(target[MOUTH_REGION_POINTS], box, MOUTH_GRID, FEATHER_CM * pixels_per_cm)
    skin = smoothstep(inside, 0.3, 0.7) * smoothstep(
        _mask(target[LIPS], box, MOUTH_GRID, LIP_MARGIN_CM * pixels_per_cm), 0.05, 0
    )
    spread = COLOUR_BLUR_CM * pixels_per_cm * MOUTH_GRID[0] / box.size[0]
    theirs, ours = (
        blur(
            push_pull_fill(cv2.resize(image, MOUTH_GRID, interpolation=cv2.INTER_AREA) + np.float32(4), skin),
            spread,
        )
        for image in (face, mouth)
    )
    gain = cv2.resize((theirs / ours).clip(1 / MAX_GAIN, MAX_GAIN), box.size)
    return alpha_blend(
        face,
        cv2.multiply(mouth, gain, dtype=cv2.CV_8U),
        cv2.resize(smoothstep(inside, 0.3, 0.95) * opacity, box.size),
    )


def _mask(outline: Floats, box: Box, size: tuple[int, int], softness: float) -> Floats:
    """[*size[::-1]]: the blurred inside of an outline. It is drawn finer, so that it moves smoothly."""
    scale = 4 * np.divide(size, box.size)
    corners = np.round(((outline - box[:2] + 0.5) * scale - 0.5) * 16).astype(np.int32)
    fine = cv2.fillPoly(np.zeros((4 * size[1], 4 * size[0]), np.uint8), [corners], 255, cv2.LINE_AA, 4)
    coarse = cv2.resize(fine, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    return cv2.GaussianBlur(
        coarse,
        (0, 0),
        softness * scale[0] / 4,
        sigmaY=softness * scale[1] / 4,
        borderType=cv2.BORDER_CONSTANT,
    )
