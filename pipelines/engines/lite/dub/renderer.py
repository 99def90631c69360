"""Gives one frame of footage a new mouth.

1. The target points are the frame's neutral shape plus the speech offsets of the retrieved exemplars,
   corrected to the exact gap and width that are wanted.
2. A thin-plate spline warps the frame's jaw and cheeks to those points.
3. Each exemplar is warped to the same points, and they are averaged by weight.
4. That mouth is matched to the colour of the surrounding skin, and laid over the face with a soft edge.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, smoothstep
from talkface.pipelines.engines.lite.dub.closed_mouth import SUBPIXEL_BITS
from talkface.pipelines.engines.lite.dub.mouth_bank import MOUTH_OUTLINE, Exemplar, SpeakerMouthBank
from talkface.pipelines.engines.lite.dub.neutral_shape import lip_offsets, lower_face_indices
from talkface.pipelines.engines.lite.dub.retrieval import RetrievedMouths
from talkface.pipelines.engines.lite.mouth.thin_plate import ThinPlateGrid
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import transform
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, JAW, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image.alpha import on_white, recolour
from talkface.pipelines.media.image.raster import Box, alpha_blend, blur, push_pull_fill
from talkface.pipelines.media.video.yuv import Frame, to_rgb

# The splines' control points are those that stay still, alternate points of the lips and jaw, and the cheeks.
STILL_POINTS = lower_face_indices(landmarks.LOWER_NOSE + landmarks.CHEEKBONES)
_LIPS = [*INNER_TOP[1::2], *INNER_BOTTOM[1::2], *OUTER_TOP[::2], landmarks.UPPER_LIP_TOP, *OUTER_BOTTOM[1::2]]
_JAW_AND_CHEEKS = JAW[1::2] + landmarks.MID_CHEEKS + landmarks.LOWER_CHEEKS
CONTROLS = STILL_POINTS + lower_face_indices(_LIPS + _JAW_AND_CHEEKS)
LIP_OUTLINE = lower_face_indices(OUTER_TOP + OUTER_BOTTOM[::-1])
# These points of the unposed head surround the lower face. Nothing beyond them is touched.
_LEFT_BOUNDARY_CM = [[-9.5, 0, 2], [-9.5, 6, 2], [-7, 11.5, 0]]
_RIGHT_BOUNDARY_CM = [[7, 11.5, 0], [9.5, 6, 2], [9.5, 0, 2]]
BOUNDARY_CM = np.array([*_LEFT_BOUNDARY_CM, [0, 14, -2], *_RIGHT_BOUNDARY_CM, [0, -0.5, -6]], np.float32)

JAW_GRID_SIZE = (20, 20)  # The jaw's warp is computed at this size and then enlarged.
MOUTH_GRID_SIZE = (36, 36)  # So are the mouth's warps, masks and colour gain, at this size.
MASK_SUPERSAMPLING = 4  # Masks are drawn this many times larger, so that their edges move smoothly.
BOUNDARY_FADE_CM = 0.7  # The jaw's motion fades out over about this distance inside the boundary.
FEATHER_CM = 0.3  # The new mouth's edge is blurred by this much.
LIP_MARGIN_CM = 0.25  # The lips' mask is blurred by this much. to keep them out of the colour matching.
COLOUR_BLUR_CM = 0.9  # Colours are matched only on scales above this.
MAX_COLOUR_GAIN = 1.6
MIN_EXEMPLAR_WEIGHT = 0.03  # An exemplar with less is not worth warping.
OPAQUE_STRENGTH = 0.35  # While the new speech is weaker than this, the old mouth shows through.


def dub_frame(bank: SpeakerMouthBank, image: Frame, retrieved: RetrievedMouths | None) -> list[Layer]:
    """Returns the layers of a dubbed frame. It keeps no state, so threads can dub several at once."""
    if retrieved is None:
        return [Layer(image)]
    head, strength, lips_cm, indices, weights = retrieved
    opacity = min(strength / OPAQUE_STRENGTH, 1)
    exemplar_heads = bank.heads[indices]
    correction = lip_offsets(lips_cm - weights @ exemplar_heads.lips_cm)
    speech_offsets = np.tensordot(weights, exemplar_heads.speech_offsets, 1) + correction
    [filmed], [target] = head.filmed_points(), head.project(head.neutral_shape + speech_offsets)
    target = filmed + opacity * (target - filmed)
    target[STILL_POINTS] = filmed[STILL_POINTS]

    pixels_per_cm = float(np.linalg.norm(head.projection[0, 1]))
    [boundary] = head.project(BOUNDARY_CM)
    face_box = Box.around(boundary).within(Box(0, 0, *image.shape[1::-1]))
    face = _warp_jaw(to_rgb(image, face_box), face_box, filmed, target, boundary, pixels_per_cm)
    mouth_box = Box.around(target[MOUTH_OUTLINE], 2 * FEATHER_CM * pixels_per_cm).within(face_box)
    mouth = _blend_mouths([bank.exemplars[i] for i in indices], weights, target, mouth_box, pixels_per_cm)
    old_mouth = mouth_box.relative_to(face_box).of(face)
    recolour(old_mouth, _composite(on_white(old_mouth), mouth, mouth_box, target, pixels_per_cm, opacity))
    if image.shape[2] == 4:
        # In transparent footage, the old jaw would show through a layer, so the face replaces its pixels.
        dubbed = to_rgb(image).copy()
        face_box.of(dubbed)[:] = face
        return [Layer(dubbed)]
    return [Layer(image), Layer(face, face_box.left, face_box.top)]


def _warp_jaw(
    face: Image, box: Box, filmed: AnyFloats, target: AnyFloats, boundary: AnyFloats, pixels_per_cm: float
) -> Image:
    """Warps `face`, which is the frame's `box`, from the `filmed` points to the `target` ones."""
    centre = np.vstack([target[CONTROLS], boundary]).mean(0)
    splines = ThinPlateGrid(box.grid(JAW_GRID_SIZE), centre, pixels_per_cm)
    [offsets] = splines.displacement(filmed[CONTROLS], target[None, CONTROLS], boundary)
    inside = _soft_mask(boundary, box, JAW_GRID_SIZE, BOUNDARY_FADE_CM * pixels_per_cm)
    offsets *= smoothstep(inside, 0.6, 1)[..., None]
    identity_map = cv2.merge(np.meshgrid(*(np.arange(length, dtype=np.float32) for length in box.size)))
    return _remap(face, cv2.add(cv2.resize(offsets, box.size), identity_map))


def _blend_mouths(
    exemplars: list[Exemplar], weights: Floats, target: AnyFloats, box: Box, pixels_per_cm: float
) -> Image:
    """Returns the weighted mean of the exemplars in `box`, each warped to the `target` points."""
    # The splines share their control points, so one fit gives every exemplar's map, as two channels each.
    sources = np.hstack([transform(exemplar.points[CONTROLS], exemplar.matrix) for exemplar in exemplars])
    splines = ThinPlateGrid(box.grid(MOUTH_GRID_SIZE), target[CONTROLS].mean(0), pixels_per_cm)
    [maps] = splines.interpolate(target[None, CONTROLS], sources[None])
    blend, total = None, 0.0
    for exemplar, weight, coarse_map in zip(exemplars, weights.tolist(), np.dsplit(maps, len(exemplars))):
        if weight > MIN_EXEMPLAR_WEIGHT:
            mouth = _remap(exemplar.image, cv2.resize(coarse_map, box.size))
            total += weight
            fraction = weight / total
            blend = mouth if blend is None else cv2.addWeighted(blend, 1 - fraction, mouth, fraction, 0)
    assert blend is not None  # The weights sum to 1, so the heaviest is always drawn.
    return blend


def _composite(
    face: Image, mouth: Image, box: Box, target: AnyFloats, pixels_per_cm: float, opacity: float
) -> Image:
    """Lays `mouth` over `face`, with a smooth gain that matches their colours on the nearby skin."""
    inside = _soft_mask(target[MOUTH_OUTLINE], box, MOUTH_GRID_SIZE, FEATHER_CM * pixels_per_cm)
    lips = _soft_mask(target[LIP_OUTLINE], box, MOUTH_GRID_SIZE, LIP_MARGIN_CM * pixels_per_cm)
    skin = smoothstep(inside, 0.3, 0.7) * smoothstep(lips, 0.05, 0)
    sigma = COLOUR_BLUR_CM * pixels_per_cm * MOUTH_GRID_SIZE[0] / box.size[0]

    def skin_tone(image: Image) -> Floats:
        # A few levels are added to keep the ratio of two dark colours steady.
        small = cv2.resize(image, MOUTH_GRID_SIZE, interpolation=cv2.INTER_AREA) + np.float32(4)
        return blur(push_pull_fill(small, skin), sigma)

    gain = (skin_tone(face) / skin_tone(mouth)).clip(1 / MAX_COLOUR_GAIN, MAX_COLOUR_GAIN)
    matched = cv2.multiply(mouth, cv2.resize(gain, box.size), dtype=cv2.CV_8U)
    return alpha_blend(face, matched, cv2.resize(smoothstep(inside, 0.3, 0.95) * opacity, box.size))


def _remap(image: Image, sampling_map: Floats) -> Image:
    return cv2.remap(image, sampling_map, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _soft_mask(outline: AnyFloats, box: Box, size: tuple[int, int], sigma: float) -> Floats:
    """Returns the inside of a polygon over `box`, at `size`, blurred by `sigma` of the frame's pixels."""
    scale = np.divide(size, box.size)
    corners = (outline - (box.left, box.top) + 0.5) * (MASK_SUPERSAMPLING * scale) - 0.5
    fine = np.zeros(np.multiply(size[::-1], MASK_SUPERSAMPLING), np.uint8)
    polygon = np.round(corners * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(fine, [polygon], 255, cv2.LINE_AA, SUBPIXEL_BITS)
    mask = cv2.resize(fine, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    sigma_x, sigma_y = sigma * scale
    return cv2.GaussianBlur(mask, (0, 0), sigma_x, sigmaY=sigma_y, borderType=cv2.BORDER_CONSTANT)
