"""Separates the person from the background.

A segmentation network gives a coarse matte. In a band along its edge, alpha is refined by where each pixel's
colour lies between the nearby colours of the person and the background. The background is then inpainted
behind the person, and its colour is taken out of the person's soft edge.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, smoothstep
from talkface.pipelines.engines.lite.portrait.inpainting import inpaint
from talkface.pipelines.faces.geometry import fit_head_transform, head_pose
from talkface.pipelines.matting.coarse import coarse_matte
from talkface.pipelines.media.image import raster
from talkface.pipelines.media.image.raster import LUMA, Box, blur, distance_inside, push_pull_fill

REDUCED_PIXELS_PER_CM = 8  # Whatever varies slowly is computed at this scale.

# These govern the network's matte.
CONTEXT_CM = (7, 11, 7, 0)  # The network needs this much around the face: left, up, right and down.
HAT_GAP_CM = 5  # Gaps in a hat that are narrower than this are closed.
HAT_FADE_CM = (-6, -8)  # That fades in between these heights on the head.
MIN_FACE_COVERAGE = 0.8  # A matte that holds less of the face has found no person.

# These govern the edge. Each range is stretched to an alpha from 0 to 1. They favour the person, because
# hair that is left behind shows most.
NETWORK_RANGE = (0.15, 0.6)
COLOUR_RANGE = (0.05, 0.8)
ALPHA_RANGE = (0.03, 0.9)
BAND_INSIDE_CM = 0.5  # The band in which colour decides alpha starts this far inside the network's edge.
BAND_OUTSIDE_CM = 1.2  # It ends this far outside.
PRIOR_LEVELS = 30  # Two colours that are closer than this tell less than the network does.
EDGE_BLUR_CM = 0.03  # Alpha is blurred by this much.
MIN_EDGE_BLUR_PIXELS = 0.6
INPAINT_ALPHA = 0.1  # The background is inpainted wherever alpha is above this.
INPAINT_MARGIN_CM = 0.3  # It is also inpainted for this distance around.
MAX_UNMIX_LEVELS = 25  # Taking out more of the background would tint the edge where the inpainting is wrong.

# These govern the margin that moves with the person over a plain background.
DETAIL_CM = 0.4  # Detail is whatever a blur of this size removes.
PLAIN_LEVELS = (3, 1.8)  # With the first level of detail, motion shows. With the second, it does not.
STRAY_HAIR_CM = (1.1, 0.7)  # The margin fades in between these distances outside the person.


def separate_person(picture: Image, mesh: AnyFloats, pixels_per_cm: float) -> tuple[Image, Image]:
    """Returns the person, as premultiplied RGBA, and the background. Together they give the picture.

    Where no person is found, as in some drawings, all of it is the person, and so the background bends too.
    """
    matte = _network_matte(picture, mesh, pixels_per_cm)
    face = cv2.fillConvexPoly(np.zeros_like(matte), cv2.convexHull(mesh[:, :2].astype(np.int32)), 1)
    if matte[face > 0].mean() < MIN_FACE_COVERAGE:
        return cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA), picture
    matte = np.maximum(smoothstep(matte, *NETWORK_RANGE), face)

    scale = min(1, REDUCED_PIXELS_PER_CM / pixels_per_cm)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    inside = cv2.resize(matte, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) >= 0.5
    # This is the signed distance from the person's edge, which is negative inside.
    outside_cm = (distance_inside(~inside) - distance_inside(inside)) / (pixels_per_cm * scale)
    alpha = np.maximum(_refine_by_colour(picture, matte, small, outside_cm, pixels_per_cm), face)
    margin = cv2.resize(_stray_hair_margin(small, outside_cm, pixels_per_cm * scale), picture.shape[1::-1])

    # Under the margin's own soft edge the real background stays, or its error would move as a halo.
    beyond_cm = distance_inside((alpha < INPAINT_ALPHA) & (margin < 0.95)) / pixels_per_cm
    inpainted = inpaint(picture, beyond_cm < INPAINT_MARGIN_CM, pixels_per_cm)
    opacity = smoothstep(beyond_cm, INPAINT_MARGIN_CM, INPAINT_MARGIN_CM / 2)
    background = raster.alpha_blend(picture, inpainted, opacity)
    return _unmix(picture, background, np.maximum(alpha, margin)), background


def _network_matte(picture: Image, mesh: AnyFloats, pixels_per_cm: float) -> Floats:
    """Runs the segmentation network, which needs the head upright and some room around it."""
    picture_box, quarter_turns = Box(0, 0, *picture.shape[1::-1]), round(head_pose(mesh)[2] / 90)
    context_box = Box.around(mesh, np.roll(CONTEXT_CM, quarter_turns) * pixels_per_cm)
    left, top, right, bottom = np.maximum(np.subtract(context_box, picture_box) * (-1, -1, 1, 1), 0).tolist()
    padded = cv2.copyMakeBorder(picture, top, bottom, left, right, cv2.BORDER_REPLICATE)
    matte = np.rot90(coarse_matte(np.ascontiguousarray(np.rot90(padded, quarter_turns))), -quarter_turns)
    matte = matte[top : top + picture_box.bottom, left : left + picture_box.right].copy()
    # The network loses parts of a hat, so narrow gaps above the forehead are closed.
    _, rotation, origin = fit_head_transform(mesh)
    x, y = picture_box.axes()
    head_y_cm = ((x - origin[0]) * rotation[0, 1] + (y - origin[1]) * rotation[1, 1]) / pixels_per_cm
    kernel = np.ones((2 * round(HAT_GAP_CM * pixels_per_cm / 2) + 1,) * 2)
    closed = cv2.morphologyEx(matte, cv2.MORPH_CLOSE, kernel)
    return np.maximum(matte, closed * smoothstep(head_y_cm, *HAT_FADE_CM).astype(np.float32))


def _refine_by_colour(
    picture: Image, matte: Floats, small: Floats, outside_cm: Floats, pixels_per_cm: float
) -> AnyFloats:
    """Returns alpha, given the network's `matte`. `small` and `outside_cm` are at the reduced scale."""
    # The colours of the person and of the background are each spread across the band, from their own side.
    person = push_pull_fill(small, smoothstep(outside_cm, -BAND_INSIDE_CM / 2, -BAND_INSIDE_CM))
    behind = push_pull_fill(small, smoothstep(outside_cm, BAND_OUTSIDE_CM / 2, BAND_OUTSIDE_CM))
    size = picture.shape[1::-1]
    person, behind, outside_cm = (cv2.resize(values, size) for values in (person, behind, outside_cm))
    band = (outside_cm > -BAND_INSIDE_CM) & (outside_cm < BAND_OUTSIDE_CM)
    colours = picture[band].astype(np.float32)
    estimate, weight = raster.estimate_alpha(colours, person[band], behind[band], PRIOR_LEVELS)
    band_cm = outside_cm[band]
    weight *= smoothstep(band_cm, -BAND_INSIDE_CM, 0) * smoothstep(band_cm, BAND_OUTSIDE_CM, 0)
    alpha = (outside_cm < 0).astype(np.float32)
    alpha[band] = (weight * smoothstep(estimate, *COLOUR_RANGE) + matte[band]) / (weight + 1)
    return smoothstep(blur(alpha, max(EDGE_BLUR_CM * pixels_per_cm, MIN_EDGE_BLUR_PIXELS)), *ALPHA_RANGE)


def _stray_hair_margin(picture: Floats, outside_cm: Floats, pixels_per_cm: float) -> AnyFloats:
    """Returns the alpha of a margin for stray hairs, where the background is too plain to show motion."""
    clear = smoothstep(outside_cm, *STRAY_HAIR_CM[::-1])
    detail = np.abs(picture @ LUMA - blur(push_pull_fill(picture, clear) @ LUMA, DETAIL_CM * pixels_per_cm))
    nearby_detail = blur(detail * clear, pixels_per_cm) / (blur(clear, pixels_per_cm) + 1e-3)
    return smoothstep(outside_cm, *STRAY_HAIR_CM) * smoothstep(nearby_detail, *PLAIN_LEVELS)


def _unmix(picture: Image, background: Image, alpha: AnyFloats) -> Image:
    """Returns the person as premultiplied RGBA, with the background's colour taken out of the soft edge."""
    person = cv2.merge([picture, cv2.convertScaleAbs(alpha, alpha=255)])
    edge = (alpha > 0) & (alpha < 1)
    mixed, edge_alpha = picture[edge].astype(np.float32), alpha[edge][:, None]
    change = (mixed - background[edge]) * (1 - edge_alpha) / edge_alpha
    person[edge, :3] = (mixed + change.clip(-MAX_UNMIX_LEVELS, MAX_UNMIX_LEVELS)).clip(0, 255).round()
    return cv2.cvtColor(person, cv2.COLOR_RGBA2mRGBA)
