"""Provides a closed mouth for a speaker who never pauses in their footage.

The mesh mistakes a small hole or a line of teeth for part of the lips. So the few frames of running speech
that it measures as closed often are not, and no warp would close them. They are left out of the mouth bank,
which then synthesizes a closed mouth.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, Mask
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStates, lower_face_indices
from talkface.pipelines.faces.landmarks import INNER_TOP, lip_height
from talkface.pipelines.media.image.raster import alpha_blend, blur
from talkface.pipelines.tracking.footage import to_full_mesh

CLOSED_GAP_CM = 0.06  # A smaller gap in the mesh counts as closed.
NEARLY_CLOSED_GAP_CM = 0.25
MAX_THICKENING_CM = 0.3  # Lips that are thicker than usual by more than this are pursed, or hide a gap.
MIN_CLOSED_FRAMES = 3  # With fewer surely closed frames, the speaker is taken never to pause.
RESTING_FRACTION = 0.15  # But if this fraction of the frames is nearly closed, that is how they rest.

LIP_LINE = lower_face_indices(INNER_TOP[2:-2])
LIP_LINE_BAND_CM = 0.8  # A band of this height along a synthesized lip line is softened.
MEDIAN_FILTER_CM = 1.5  # It is blended with a median filter of this size.
MEDIAN_OPACITY = 0.6
SUBPIXEL_BITS = 4  # OpenCV draws shapes at integer coordinates with this many fractional bits.


def falsely_closed(heads: HeadStates) -> Mask:
    """Marks the frames that may only seem closed. If few are surely closed, all that are near it count."""
    gaps = heads.lips_cm[:, 0]
    thickness = lip_height(to_full_mesh(heads.neutral_shape + heads.speech_offsets)) - gaps
    closed, nearly_closed = gaps < CLOSED_GAP_CM, gaps < NEARLY_CLOSED_GAP_CM
    too_thick = thickness > np.median(thickness) + MAX_THICKENING_CM
    if (closed & ~too_thick).sum() < MIN_CLOSED_FRAMES and nearly_closed.mean() < RESTING_FRACTION:
        return nearly_closed
    return closed & too_thick


def soften_lip_line(image: Image, points: Floats, pixels_per_cm: float) -> Image:
    """Removes the shadow and glint of teeth that make synthesized closed lips look parted."""
    line = np.round(points[LIP_LINE] * 2**SUBPIXEL_BITS).astype(np.int32)
    band, band_pixels = np.zeros(image.shape[:2], np.uint8), LIP_LINE_BAND_CM * pixels_per_cm
    cv2.polylines(band, [line], False, 255, max(round(band_pixels), 1), cv2.LINE_AA, SUBPIXEL_BITS)
    filtered = cv2.medianBlur(image, 2 * round(MEDIAN_FILTER_CM * pixels_per_cm / 2) + 1)
    return alpha_blend(image, filtered, blur(band, band_pixels / 6) * np.float32(MEDIAN_OPACITY / 255))
