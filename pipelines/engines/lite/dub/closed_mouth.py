"""Finds the frames on which the lips only seem closed.

The mesh mistakes a small hole or a line of teeth for part of the lips. So the few frames of running speech
that it measures as closed often are not, and no warp would close them. They are left out of the mouth bank,
which then synthesizes a closed mouth.
"""

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Mask
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStates
from talkface.pipelines.faces.landmarks import lip_height
from talkface.pipelines.tracking.footage import to_full_mesh

CLOSED_GAP_CM = 0.06  # A smaller gap in the mesh counts as closed.
NEARLY_CLOSED_GAP_CM = 0.25
MAX_THICKENING_CM = 0.3  # Lips that are thicker than usual by more than this are pursed, or hide a gap.
MIN_CLOSED_FRAMES = 3  # With fewer surely closed frames, the speaker is taken never to pause.
RESTING_FRACTION = 0.15  # But if this fraction of the frames is nearly closed, that is how they rest.


def lip_thickening(heads: HeadStates) -> AnyFloats:
    """Returns how much thicker than usual the lips are on each frame, in centimetres."""
    thickness = lip_height(to_full_mesh(heads.neutral_shape + heads.speech_offsets)) - heads.lips_cm[:, 0]
    return thickness - np.median(thickness)


def falsely_closed(heads: HeadStates) -> Mask:
    """Marks the frames that may only seem closed. If few are surely closed, all that are near it count."""
    gaps = heads.lips_cm[:, 0]
    closed, nearly_closed = gaps < CLOSED_GAP_CM, gaps < NEARLY_CLOSED_GAP_CM
    too_thick = lip_thickening(heads) > MAX_THICKENING_CM
    if (closed & ~too_thick).sum() < MIN_CLOSED_FRAMES and nearly_closed.mean() < RESTING_FRACTION:
        return nearly_closed
    return closed & too_thick
