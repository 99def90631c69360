"""Lays the exemplars' lips and teeth over the frame's own.

An average of several mouths changes smoothly, but it blurs the teeth into one band. So only the coarse tones
are averaged, and the fine detail comes mostly from the heaviest exemplar. The result is then sharpened until
it has as much detail as the exemplars had before they were warped.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.dub.exemplar import LIP_OUTLINE, measure_detail
from talkface.pipelines.engines.lite.dub.morph import align
from talkface.pipelines.engines.lite.dub.neutral_shape import lower_face_indices
from talkface.pipelines.engines.lite.dub.skin import Lighting
from talkface.pipelines.engines.lite.dub.target import Target, remap
from talkface.pipelines.engines.lite.mouth.thin_plate import ThinPlateGrid
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image.alpha import on_white, recolour
from talkface.pipelines.media.image.raster import Box, alpha_blend

# The spline's control points are alternate points of the lips, and a few around them.
_INNER = [*INNER_TOP[1::2], *INNER_BOTTOM[1::2]]
_OUTER = [*OUTER_TOP[::2], landmarks.UPPER_LIP_TOP, *OUTER_BOTTOM[1::2]]
_AROUND = [landmarks.NOSE_BASE, landmarks.CHIN, *landmarks.MID_CHEEKS, *landmarks.LOWER_CHEEKS]
CONTROLS = lower_face_indices(_INNER + _OUTER + _AROUND)
# Teeth do not stretch with the lips, so the middle of the mouth resists this fraction of a change of width.
_ACROSS_CM = np.abs(canonical_mesh()[_INNER + _OUTER, 0])
RIGIDITY = np.r_[0.8 * smoothstep(_ACROSS_CM, 2.5, 0.8), np.zeros(len(_AROUND))]

GRID_SIZE = (36, 28)  # The warps and the mask are computed at this size, and then enlarged.
OPAQUE_MARGIN_CM = 0.2  # The new lips are opaque this far beyond their edge, so that none of the old shows.
FEATHER_CM = 0.75  # They have faded into the frame's skin at this distance.
MIN_FEATHER_CM = 0.4  # Beside something that is not skin, they fade out by this distance instead.
DETAIL_EXPONENT = 3  # The weights are raised to this power for the fine detail.
SHARP_EXEMPLARS = 2  # Only this many give enough of that detail to be worth the cost of cubic sampling.
DETAIL_CM = 0.35  # Anything smaller than this is fine detail.
MAX_SHARPENING = 1.2  # The unsharp mask's amount is at most this.


def draw_lips(face: Image, face_box: Box, lighting: Lighting, target: Target) -> None:
    """Draws on `face` in place. It is the frame's `face_box`, with the old lips warped to the new outline."""
    box = Box.around(target.points[LIP_OUTLINE], FEATHER_CM * target.pixels_per_cm).within(face_box)
    grid = box.grid(GRID_SIZE)
    lips = _blend(_warp_exemplars(target, grid, box.size), target)
    lips = _restore_detail(lips, box, target)
    gain, agreement = lighting.at(grid)
    lips = cv2.multiply(lips, cv2.resize(gain, box.size), dtype=cv2.CV_8U)
    feather_cm = MIN_FEATHER_CM + (FEATHER_CM - MIN_FEATHER_CM) * agreement
    alpha = smoothstep(target.distance_cm(LIP_OUTLINE, grid), feather_cm, OPAQUE_MARGIN_CM) * target.opacity
    old = box.relative_to(face_box).of(face)
    recolour(old, alpha_blend(on_white(old), lips, cv2.resize(alpha, box.size)))


def _warp_exemplars(target: Target, grid: Floats, size: tuple[int, int]) -> list[Image]:
    """Returns each exemplar's lips at `size`, warped to the target."""
    sources = [
        exemplar.lips.points[CONTROLS] + np.outer(RIGIDITY * stretch_cm[CONTROLS], exemplar.axis)
        for exemplar, stretch_cm in zip(target.exemplars, target.stretch_cm)
    ]
    splines = ThinPlateGrid(grid, target.points[CONTROLS[0]], target.pixels_per_cm)
    [maps] = splines.interpolate(target.points[None, CONTROLS], np.hstack(sources)[None])
    images = [exemplar.lips.image for exemplar in target.exemplars]
    aligned = align(images, np.dsplit(maps, len(images)), target.weights)
    return [
        remap(
            image, cv2.resize(coarse, size), cv2.INTER_CUBIC if index < SHARP_EXEMPLARS else cv2.INTER_LINEAR
        )
        for index, (image, coarse) in enumerate(zip(images, aligned))
    ]


def _blend(mouths: list[Image], target: Target) -> Image:
    coarse, fine = _mean(mouths, target.weights), _mean(mouths, target.weights**DETAIL_EXPONENT)
    side = 2 * round(DETAIL_CM * target.pixels_per_cm / 2) + 1
    return cv2.add(
        fine, cv2.blur(cv2.subtract(coarse, fine, dtype=cv2.CV_16S), (side, side)), dtype=cv2.CV_8U
    )


def _mean(images: list[Image], weights: Floats) -> Image:
    """Returns the weighted mean. The first weight must not be zero."""
    mean = images[0]
    for image, fraction in zip(images[1:], (weights / weights.cumsum())[1:].tolist()):
        mean = cv2.addWeighted(mean, 1 - fraction, image, fraction, 0)
    return mean


def _restore_detail(lips: Image, box: Box, target: Target) -> Image:
    """Applies as much of an unsharp mask as gives the exemplars' own detail back."""
    blurred = cv2.GaussianBlur(lips, (3, 3), 0)
    inner = Box.around(target.points[LIP_OUTLINE]).within(box).relative_to(box)
    wanted = target.weights @ [exemplar.detail for exemplar in target.exemplars]
    present, when_blurred = measure_detail(inner.of(lips)), measure_detail(inner.of(blurred))
    amount = float(np.clip((wanted - present) / (present - when_blurred + 1e-3), 0, MAX_SHARPENING))
    return cv2.addWeighted(lips, 1 + amount, blurred, -amount, 0)
