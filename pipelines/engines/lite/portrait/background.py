"""Parts the person from the background."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.portrait.inpainting import inpaint
from talkface.pipelines.faces.geometry import fit_head_transform, head_pose
from talkface.pipelines.matting.coarse import coarse_matte
from talkface.pipelines.media.image.raster import (
    LUMA,
    Box,
    alpha_blend,
    blur,
    distance_inside,
    estimate_alpha,
    push_pull_fill,
)

SMOOTH_PIXELS_PER_CM = 8  # enough for what varies slowly
CONTEXT_CM = (7, 11, 7, 0)  # around the face, that the network needs: left, up, right, down
HAT_GAP_CM, HAT_FROM_CM = 5, (-6, -8)
FACE_COVERED = 0.8  # a matte that holds less of the face has seen no person
UNSURE_CM = (0.5, 1.2)  # inside and outside the network's edge, where colour decides
PRIOR_LEVELS = 30  # colours closer than this tell less than the network does
# What counts as none and as all of the person. They are generous: hair that is left behind shows most.
NETWORK_RANGE, COLOUR_RANGE, ALPHA_RANGE = (0.15, 0.6), (0.05, 0.8), (0.03, 0.9)
EDGE_BLUR_CM, EDGE_BLUR_PIXELS = 0.03, 0.6  # whichever is larger
INVENTED_FROM_ALPHA, FRINGE_CM = 0.1, 0.3  # the background is invented under so much alpha, and this near it
UNMIX_LEVELS = 25  # the most that is taken out: where the invented background is wrong, more would tint
DETAIL_CM = 0.4
PLAIN_LEVELS = (3, 1.8)  # of detail: from a background that shows its motion to one that does not
STRAY_HAIR_CM = (1.1, 0.7)  # the margin that moves with the person over a plain background


def separate(picture: Image, mesh: Floats, pixels_per_cm: float) -> tuple[Image, Image]:
    """The person as RGBA, its colour multiplied by alpha, and the background. Together they give the picture.

    Where no person is seen, as in some drawings, all of it is the person and the background bends instead.
    """
    rough = _rough_matte(picture, mesh, pixels_per_cm)
    face = cv2.fillConvexPoly(np.zeros_like(rough), cv2.convexHull(mesh[:, :2].astype(np.int32)), 1)
    if rough[face > 0].mean() < FACE_COVERED:
        return cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA), picture
    rough = np.maximum(smoothstep(rough, *NETWORK_RANGE), face)

    scale = min(1, SMOOTH_PIXELS_PER_CM / pixels_per_cm)
    small, small_rough = (
        cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
        for image in (picture, rough)
    )
    outside_cm = (distance_inside(small_rough < 0.5) - distance_inside(small_rough >= 0.5)) / (
        pixels_per_cm * scale
    )

    def enlarged(values: Floats) -> Floats:
        return cv2.resize(values, picture.shape[1::-1])

    margin = _plain_margin(small, outside_cm, pixels_per_cm * scale)
    near = enlarged(push_pull_fill(small, smoothstep(outside_cm, -UNSURE_CM[0] / 2, -UNSURE_CM[0])))
    far = enlarged(push_pull_fill(small, smoothstep(outside_cm, UNSURE_CM[1] / 2, UNSURE_CM[1])))
    alpha = np.maximum(_by_colour(picture, near, far, rough, enlarged(outside_cm), pixels_per_cm), face)
    # Under the margin's own soft edge the real background stays, or its error would move as a halo.
    margin = enlarged(margin)
    beyond_cm = distance_inside((alpha < INVENTED_FROM_ALPHA) & (margin < 0.95)) / pixels_per_cm
    behind = inpaint(picture, beyond_cm < FRINGE_CM, pixels_per_cm)
    background = alpha_blend(picture, behind, smoothstep(beyond_cm, FRINGE_CM, FRINGE_CM / 2))
    alpha = np.maximum(alpha, margin)
    return _unmixed(picture, background, alpha), background


def _unmixed(picture: Image, background: Image, alpha: Floats) -> Image:
    """Premultiplied RGBA, with the background's share taken out of the edge's colours."""
    person, edge = cv2.merge([picture, cv2.convertScaleAbs(alpha, alpha=255)]), (alpha > 0) & (alpha < 1)
    seen, share = picture[edge].astype(np.float32), alpha[edge][:, None]
    change = ((seen - background[edge]) * (1 - share) / share).clip(-UNMIX_LEVELS, UNMIX_LEVELS)
    person[edge, :3] = (seen + change).clip(0, 255).round()
    return cv2.cvtColor(person, cv2.COLOR_RGBA2mRGBA)


def _rough_matte(picture: Image, mesh: Floats, pixels_per_cm: float) -> Floats:
    """The network's, which needs the head upright and some room around it."""
    whole, quarter_turns = Box(0, 0, *picture.shape[1::-1]), round(head_pose(mesh)[2] / 90)
    wanted = Box.around(mesh, np.roll(CONTEXT_CM, quarter_turns) * pixels_per_cm)
    left, top, right, bottom = np.maximum(np.subtract(wanted, whole) * (-1, -1, 1, 1), 0).tolist()
    padded = cv2.copyMakeBorder(picture, top, bottom, left, right, cv2.BORDER_REPLICATE)
    matte = np.rot90(coarse_matte(np.ascontiguousarray(np.rot90(padded, quarter_turns))), -quarter_turns)
    matte = matte[top : top + whole.bottom, left : left + whole.right].copy()
    # It also loses parts of a hat, so narrow gaps above the forehead are closed.
    _, rotation, origin = fit_head_transform(mesh)
    x, y = whole.axes()
    above = smoothstep(
        ((x - origin[0]) * rotation[0, 1] + (y - origin[1]) * rotation[1, 1]) / pixels_per_cm, *HAT_FROM_CM
    )
    closed = cv2.morphologyEx(
        matte, cv2.MORPH_CLOSE, np.ones((2 * round(HAT_GAP_CM * pixels_per_cm / 2) + 1,) * 2)
    )
    return np.maximum(matte, closed * above.astype(np.float32))


def _by_colour(
    picture: Image, near: Floats, behind: Floats, rough: Floats, outside_cm: Floats, pixels_per_cm: float
) -> Floats:
    """Alpha at the edge: where each colour lies between the background's and the person's `near` it."""
    unsure = (-UNSURE_CM[0] < outside_cm) & (outside_cm < UNSURE_CM[1])
    share, evidence = estimate_alpha(picture[unsure], near[unsure], behind[unsure], PRIOR_LEVELS)
    evidence *= smoothstep(outside_cm[unsure], -UNSURE_CM[0], 0) * smoothstep(
        outside_cm[unsure], UNSURE_CM[1], 0
    )
    alpha = (outside_cm < 0).astype(np.float32)
    alpha[unsure] = (evidence * smoothstep(share, *COLOUR_RANGE) + rough[unsure]) / (evidence + 1)
    return smoothstep(blur(alpha, max(EDGE_BLUR_CM * pixels_per_cm, EDGE_BLUR_PIXELS)), *ALPHA_RANGE)


def _plain_margin(picture: Floats, outside_cm: Floats, pixels_per_cm: float) -> Floats:
    """Nobody can see a plain background move, so there a wide margin takes in every stray hair."""
    clear = smoothstep(outside_cm, *STRAY_HAIR_CM[::-1])
    detail = np.abs(picture @ LUMA - blur(push_pull_fill(picture, clear) @ LUMA, DETAIL_CM * pixels_per_cm))
    around = blur(detail * clear, pixels_per_cm) / (blur(clear, pixels_per_cm) + 1e-3)
    return smoothstep(outside_cm, *STRAY_HAIR_CM) * smoothstep(around, *PLAIN_LEVELS)
