"""A resting mouth for someone who never pauses in their footage.

The mesh takes a small hole or a line of teeth for a part of the lips. So the few frames of running speech
that it calls shut often are not, and no warp would shut them. They are left out, and a shut mouth is drawn.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.dub.neutral_shape import Heads
from talkface.pipelines.faces.landmarks import INNER_TOP, lip_height
from talkface.pipelines.media.image.raster import alpha_blend, blur
from talkface.pipelines.tracking.footage import LOWER_FACE_POINTS, to_full_mesh

SHUT_CM, NEARLY_SHUT_CM = 0.06, 0.25  # of the gap that the mesh reads
FULLER_CM = 0.3  # lips that are this much thicker than usual are pursed, or hide a gap
MIN_SHUT = 3  # frames
PAUSING_SHARE = 0.15  # with more of the frames nearly shut, that is how this person rests
SEAM = [LOWER_FACE_POINTS.index(point) for point in INNER_TOP[2:-2]]
SEAM_BAND_CM, SEAM_MEDIAN_CM, SEAM_SOFTENING = 0.8, 1.5, 0.6


def only_seem_shut(heads: Heads) -> Floats:
    """[n] of bool. Where few frames are surely shut, none that is nearly so is trusted."""
    gaps = heads.lips[:, 0]
    thickness = lip_height(to_full_mesh(heads.silent[..., :2] + heads.speech[..., :2])) - gaps
    shut, nearly = gaps < SHUT_CM, gaps < NEARLY_SHUT_CM
    too_full = thickness > np.median(thickness) + FULLER_CM
    if (shut & ~too_full).sum() < MIN_SHUT and nearly.mean() < PAUSING_SHARE:
        return nearly
    return shut & too_full


def with_soft_seam(image: Image, points: Floats, pixels_per_cm: float) -> Image:
    """Lips that were drawn shut keep a shadow and a glint of teeth, which look like a gap."""
    band, seam = np.zeros(image.shape[:2], np.uint8), np.round(points[SEAM] * 16).astype(np.int32)
    cv2.polylines(band, [seam], False, 255, max(round(SEAM_BAND_CM * pixels_per_cm), 1), cv2.LINE_AA, 4)
    lips = cv2.medianBlur(image, 2 * round(SEAM_MEDIAN_CM * pixels_per_cm / 2) + 1)
    return alpha_blend(
        image, lips, blur(band, SEAM_BAND_CM * pixels_per_cm / 6) * np.float32(SEAM_SOFTENING / 255)
    )
